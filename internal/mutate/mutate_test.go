package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachMutationStillMatchesTheSourceOnce(t *testing.T) {
	for _, m := range mutations {
		_, err := m.edit.apply("../..")
		assert.NoError(t, err, m.name)
	}
}

func TestAPatternThatIsMissingOrRepeatedIsRefused(t *testing.T) {
	for _, from := range []string{"no such text", "\n"} {
		_, err := edit{"go.mod", from, ""}.apply("../..")
		assert.ErrorContains(t, err, "needs it once")
	}
}

func TestOnlyAFailingTestCountsAsACatch(t *testing.T) {
	failed, err := verdict([]byte(`{"Action":"output","Test":"T","Output":"=== RUN   T\n"}
{"Action":"output","Test":"T","Output":"    a_test.go:1: seed 3 broke a rule\n"}
{"Action":"fail","Test":"T"}`))
	require.NoError(t, err)
	assert.Equal(t, &failure{"T", "seed 3 broke a rule"}, failed)

	failed, err = verdict([]byte(`{"Action":"pass","Test":"T"}` + "\n" + `{"Action":"pass"}`))
	require.NoError(t, err)
	assert.Nil(t, failed)

	for _, output := range []string{`{"Action":"build-fail"}`, `{"Action":"fail"}`, `{"Action":"pass"}`, ""} {
		_, err := verdict([]byte(output))
		assert.Error(t, err, output)
	}
}
