package provision_test

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/coordinator/provision"
	"github.com/leasehold-dev/leasehold/internal/testing/launchtest"
	"github.com/leasehold-dev/leasehold/lease"
)

func TestSecretsAreNeverShown(t *testing.T) {
	secrets := provision.Secrets{"token": provision.NewSecret("hunter2")}
	encoded, err := json.Marshal(secrets)
	require.NoError(t, err)
	require.JSONEq(t, `{"token":"[secret]"}`, string(encoded))
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q"} {
		require.NotContains(t, fmt.Sprintf(verb, provision.Launch{Secrets: secrets}), "hunter2")
		require.NotContains(t, fmt.Sprintf(verb, struct{ unexported provision.Secrets }{secrets}), "hunter2")
	}
}

func TestScrub(t *testing.T) {
	const key = "first-line\n\"second\"-line\n"
	secrets := provision.Secrets{"key": provision.NewSecret(key), "pin": provision.NewSecret("4711\n"), "empty": {}}
	for _, leak := range []string{key, "first-l", `line\n\"second\"`, base64.RawStdEncoding.EncodeToString([]byte(key)), "4711"} {
		err := secrets.Scrub(fmt.Errorf("%w: <%s>", provision.ErrNoCapacity, leak))
		require.EqualError(t, err, "no capacity: <[secret]>")
		require.ErrorIs(t, err, provision.ErrNoCapacity)
		require.NotErrorIs(t, err, provision.ErrRefused)
		require.NoError(t, errors.Unwrap(err))
	}
	text := secrets.Scrub(errors.New("\x1b\xff" + strings.Repeat("é\n", 9000))).Error()
	require.LessOrEqual(t, len(text), 512)
	require.True(t, utf8.ValidString(text))
	require.False(t, strings.ContainsAny(text, "\n\x1b"))
}

func TestValidateRefusesWhatCannotBeAPathOrAToken(t *testing.T) {
	require.NoError(t, launchtest.NewLaunch().Validate())
	for field, spoil := range map[string]func(*provision.Launch){
		"mark":   func(l *provision.Launch) { l.Mark = "" },
		"pool":   func(l *provision.Launch) { l.Pool = ".." },
		"run":    func(l *provision.Launch) { l.Run = lease.RunID(strings.Repeat("r", 65)) },
		"secret": func(l *provision.Launch) { l.Secrets = provision.Secrets{"../x": {}} },
		"param":  func(l *provision.Launch) { l.Params = lease.Values{"x": []byte("{")} },
	} {
		launch := launchtest.NewLaunch()
		spoil(&launch)
		require.ErrorIs(t, launch.Validate(), provision.ErrRefused)
		require.ErrorContains(t, launch.Validate(), field)
	}
}
