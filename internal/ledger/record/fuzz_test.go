package record_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
)

// decoders has one for each type that is the whole value of a key.
var decoders = map[string]func(*testing.T, []byte) bool{
	"Events": decodes[record.Events], "Head": decodes[record.Head], "Lease": decodes[record.Lease], "Replay": decodes[record.Replay],
	"RosterEntry": decodes[record.RosterEntry], "Run": decodes[record.Run], "RunnerSet": decodes[record.RunnerSet], "Slot": decodes[record.Slot],
	"Totals": decodes[record.Totals], "Turn": decodes[record.Turn], "UsageCursor": decodes[record.UsageCursor],
	"BudgetMark": decodes[record.BudgetMark], "Version": decodes[record.Version], "Worker": decodes[record.Worker],
	"Attempt": decodesAsAttempt,
}

// decodesAsAttempt is [decodes] for the one value that is read together with its key.
func decodesAsAttempt(t *testing.T, data []byte) bool {
	const key = keys.Pools + "p/attempts/job#1/acme/web"
	attempt, err := record.DecodeAttempt(key, data)
	if err == nil {
		_, err := record.DecodeAttempt(key, record.Encode(attempt))
		require.NoError(t, err)
	}
	return err == nil
}

// seeds returns the values of the stored fixtures, and the samples.
func seeds(tb testing.TB) (values [][]byte) {
	files, err := filepath.Glob("../../../fixtures/store-v*/keys.json")
	require.NoError(tb, err)
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(tb, err)
		var entries []struct{ Value json.RawMessage }
		require.NoError(tb, json.Unmarshal(text, &entries))
		for _, entry := range entries {
			values = append(values, entry.Value)
		}
	}
	for sample := range samples {
		values = append(values, []byte(sample))
	}
	return append(values, []byte(`{"replica":"r","pools":["p"],"needs":"5ms"}`))
}

// FuzzDecode reads any bytes as each kind of stored value.
func FuzzDecode(f *testing.F) {
	for _, value := range seeds(f) {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, decodes := range decoders {
			decodes(t, data)
		}
	})
}

func TestEveryStoredTypeIsFuzzedFromAValidSeed(t *testing.T) {
	files, err := filepath.Glob("*.go")
	require.NoError(t, err)
	partOfAnother := map[string]bool{"Stop": true, "Resource": true}
	values, checks := seeds(t), 0
	for _, file := range files {
		source, err := os.ReadFile(file)
		require.NoError(t, err)
		for _, match := range regexp.MustCompile(`(?m)^func \(\w+ \*(\w+)\) check\(\)`).FindAllSubmatch(source, -1) {
			name := string(match[1])
			checks++
			if partOfAnother[name] || !assert.Contains(t, decoders, name) {
				continue
			}
			seeded := false
			for _, value := range values {
				seeded = seeded || decoders[name](t, value)
			}
			assert.True(t, seeded, "no seed is a %s", name)
		}
	}
	assert.GreaterOrEqual(t, checks, len(decoders))
}
