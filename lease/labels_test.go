package lease_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/leasehold-dev/leasehold/lease"
)

func TestEveryLabelHasToMatch(t *testing.T) {
	t.Parallel()
	phone := lease.Labels{"model": "pixel", "os": "15"}
	assert.True(t, lease.Labels(nil).Match(phone))
	assert.True(t, lease.Labels(nil).Match(nil))
	assert.True(t, lease.Labels{"os": "15"}.Match(phone))
	assert.True(t, phone.Match(phone))
	assert.False(t, lease.Labels{"model": "pixel", "os": "14"}.Match(phone))
	assert.False(t, lease.Labels{"model": "Pixel"}.Match(phone))
	assert.False(t, lease.Labels{"sim": "yes"}.Match(phone))
	assert.False(t, phone.Match(nil))
}

func TestDifferentLabelsHaveDifferentText(t *testing.T) {
	t.Parallel()
	assert.Equal(t, "a=1,b=2", lease.Labels{"b": "2", "a": "1"}.String())
	assert.Equal(t, `a="1,b=2"`, lease.Labels{"a": "1,b=2"}.String())
}
