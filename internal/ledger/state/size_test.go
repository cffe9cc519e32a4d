package state_test

import (
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"

	"github.com/leasehold-dev/leasehold/internal/ledger/state"
)

// The next size class has 1,152 bytes, so one more word would cost each lease 128.
func TestALeaseFitsItsSizeClass(t *testing.T) {
	const sizeClass, allocatorHeader = 1024, 8
	assert.LessOrEqual(t, int(unsafe.Sizeof(state.Lease{})), sizeClass-allocatorHeader)
}
