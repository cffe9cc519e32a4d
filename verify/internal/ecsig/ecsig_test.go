package ecsig_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/verify/internal/ecsig"
)

func TestShortHalvesArePaddedAndSignBytesDropped(t *testing.T) {
	signature, err := ecsig.FromDER([]byte{0x30, 8, 2, 1, 5, 2, 3, 0, 0xff, 1}, 2)
	require.NoError(t, err)
	require.Equal(t, []byte{0, 5, 0xff, 1}, signature)
}

func TestOtherDataIsRefused(t *testing.T) {
	for name, der := range map[string][]byte{
		"empty":    nil,
		"zero":     {0x30, 6, 2, 1, 0, 2, 1, 1},
		"negative": {0x30, 6, 2, 1, 0xff, 2, 1, 1},
		"too long": {0x30, 8, 2, 3, 1, 1, 1, 2, 1, 1},
		"trailing": {0x30, 6, 2, 1, 1, 2, 1, 1, 0},
	} {
		_, err := ecsig.FromDER(der, 2)
		require.Error(t, err, name)
	}
}
