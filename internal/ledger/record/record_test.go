package record_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/internal/ledger/record"
)

const (
	work = `"platform":"local","tenant":"t","workspace":"w","job":"j","attempt":1,"units":1`
	held = `{"state":"held",` + work + `,"class":"workflow_phase","hints":{"a":[1]},"ttl":"30s","reopen":"proof","holder":"h","holder_sha256":"",` +
		`"arrival":1,"claim":{"slot":0,"generation":2},"launch":{"run":"r","step":"running"},"asked_at":"2030-01-01T00:00:00Z"}`
)

// decodes reports whether data decodes as a T. If it does, encoding it has to give bytes that decode and encode to themselves.
func decodes[T any, V interface {
	*T
	record.Value
}](t *testing.T, data []byte) bool {
	value, err := record.Decode[T, V](data)
	if err != nil {
		return false
	}
	stored := record.Encode(V(value))
	again, err := record.Decode[T, V](stored)
	require.NoError(t, err, "%s", stored)
	require.Equal(t, string(stored), string(record.Encode(V(again))))
	return true
}

var samples = map[string]func(*testing.T, []byte) bool{
	held: decodes[record.Lease],
	`{"state":"claimed","generation":2,"holder":{"lease":"p-0000000000000001",` + work + `}}`: decodes[record.Slot],
	`{"format":1,"commit":"c","by":"r","events":3,"slots":2,"checksum":"7","drift":["k"]}`:    decodes[record.Head],
	`{"commit":"c","at":"2030-01-01T00:00:00Z","events":[{"kind":"queued","waited":"1s"}]}`:   decodes[record.Events],
	`{"format":1,"installation":"i","stage":"s","parts":1,"digest":"d"}`:                      decodes[record.Version],
	`{"lease":"p-0000000000000001"}`:                            decodes[record.Replay],
	`{"state":"named","at":"2030-01-01T00:00:00Z"}`:             decodes[record.Run],
	`{"capacity":2,"circuit":"closed","isolation":{"vm":true}}`: decodes[record.Worker],

	`{"capacity":2,"circuit":"closed","tenant_circuits":[{"tenant":"a","circuit":"open"}]}`: decodes[record.Worker],
}

func TestOnlyWhatTheLedgerWritesDecodes(t *testing.T) {
	for sample, accepts := range samples {
		assert.True(t, accepts(t, []byte(sample)), sample)
		for _, junk := range []string{"", "null", "{}", "[]", sample + "}", sample[:len(sample)-1]} {
			assert.False(t, accepts(t, []byte(junk)), junk)
		}
	}
	for from, to := range map[string]string{
		`"held"`: `"queued"`, `"slot":0`: `"slot":-1`, `"generation":2`: `"generation":-1`, `"30s"`: `"0s"`,
		`"proof"`: `""`, `"units":1`: `"units":0`, `"tenant":"t"`: `"tenant":"a/b"`, `"attempt":1`: `"attempt":0`,
	} {
		assert.False(t, decodes[record.Lease](t, []byte(strings.Replace(held, from, to, 1))), to)
	}
}
