package lease_test

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/lease"
)

func TestNoVerbOrEncoderShowsASecret(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		secret := lease.NewSecret()
		held := scriptedDesk{ask: inTurn(is(lease.StateHeld))}.hold(t, lease.WithSecret(secret))
		// fmt calls no method of a field that is not exported.
		hidden := struct{ secret lease.Secret }{secret}
		var shown bytes.Buffer
		for _, value := range []any{secret, &secret, hidden, &hidden, []lease.Secret{secret}, held, lease.Replacement{Secret: secret}, lease.Containment{Secret: secret}} {
			for verb := 'A'; verb <= 'z'; verb++ {
				for _, flag := range []string{"%", "%+", "%#"} {
					fmt.Fprintf(&shown, flag+string(verb), value)
				}
			}
			require.NoError(t, json.NewEncoder(&shown).Encode(value))
			slog.New(slog.NewTextHandler(&shown, nil)).Info("", "value", value)
		}
		for _, form := range []string{secret.Reveal(), hex.EncodeToString([]byte(secret.Reveal()))} {
			assert.False(t, strings.Contains(shown.String(), form), "the secret shows")
		}
	})
}

func TestARefusedSecretIsNotQuoted(t *testing.T) {
	long := strings.Repeat("s", lease.MinSecretChars)
	for _, text := range []string{long[1:], long + " ", long + "\n", long + "é", strings.Repeat(long, 33)} {
		_, err := lease.ParseSecret(text)
		require.ErrorIs(t, err, lease.ErrInvalid)
		assert.NotContains(t, err.Error(), "sss")
	}
	secret, err := lease.ParseSecret(long)
	require.NoError(t, err)
	assert.Equal(t, long, secret.Reveal())
}
