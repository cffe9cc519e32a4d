package render

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/leasehold-dev/leasehold/lease"
)

func TestABudgetLooksSpentOnlyWhenItIs(t *testing.T) {
	turnsAt := time.Date(2030, time.February, 1, 0, 0, 0, 0, time.UTC)
	for want, use := range map[string]*lease.BudgetUse{
		"4999.99 of 5000 unit-hours (99%) until 2030-02-01": {UnitHours: 5000, Spent: 4999.9999, TurnsAt: turnsAt},
		"5000 of 5000 unit-hours (spent) until 2030-02-01":  {UnitHours: 5000, Spent: 5000, TurnsAt: turnsAt},
		"0.0003 of 0.001 unit-hours (30%) until 2030-02-01": {UnitHours: 0.001, Spent: 0.000305, TurnsAt: turnsAt},
		"": nil,
	} {
		assert.Equal(t, want, budgetText(use))
	}
}
