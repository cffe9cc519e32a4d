package config_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/lease"
)

func TestABudgetIsReadAndPrintedBack(t *testing.T) {
	for text, want := range map[string]float64{"5000": 5000, "5_000": 5000, "0.5": 0.5, "0.001": 0.001, "0.0001": 0.0001, "1.125": 1.125, "1e9": 1e9} {
		cfg := mustParse(t, withQuotas("{tenant: '*', workspace: w, pools: [a], budget: {unit_hours: "+text+", per: Week}}"))
		require.Equal(t, config.Budget{UnitHours: want, Per: lease.PerWeek}, cfg.Quotas[0].Budget)
		assert.Equal(t, cfg.Digest(), mustParse(t, string(cfg.YAML())).Digest(), text)
	}
	before, after := mustParse(t, withQuotas("{tenant: t}")), mustParse(t, withQuotas("{tenant: t, budget: {unit_hours: 25000000, per: day}}"))
	assert.Equal(t, "~ quota for tenant t: budget.unit_hours (unset) -> 25000000", config.Diff(before, after)[0].String())
}

func TestABadBudgetIsRefusedWithItsCause(t *testing.T) {
	const onlyScope = "quotas[0].budget can be set only on a quota that selects by nothing but tenant, workspace and pools, and this one has a "
	for quota, want := range map[string]string{
		"class: evidence, budget: {unit_hours: 1, per: day}": onlyScope + "class",
		"provider: p, budget: {unit_hours: 1, per: day}":     onlyScope + "provider",
		"runtime: r, budget: {unit_hours: 1, per: day}":      onlyScope + "runtime",
		"key: '*', budget: {unit_hours: 1, per: day}":        onlyScope + "key",
		"budget: {unit_hours: 1, per: 24h}":                  `budget.per "24h" is not one of day, week`,
		"budget: {unit_hours: 1}":                            "budget.per is missing",
		"budget: {per: day}":                                 "budget.unit_hours is missing",
		"budget: {unit_hours: 0, per: day}":                  "cannot be 0: to let nothing start, set active to 0",
		"budget: {unit_hours: -1, per: day}":                 "is -1, and must be from 0.0001 to 1000000000",
		"budget: {unit_hours: 2e9, per: day}":                "is 2000000000, and must be from",
		"budget: {unit_hours: NaN, per: day}":                `"NaN" is not a number`,
		"budget: {unit_hours: 5h, per: day}":                 `"5h" is not a number`,
		"budget: {unit_hours: 5.000, per: day}":              "could be a fraction or thousands",
		"budget: {unit_hours: '5,001', per: day}":            "could be a fraction or thousands",
		"budget: 5000": "quotas[0].budget must be",
	} {
		_, err := parse(withQuotas("{" + quota + "}"))
		assert.ErrorContains(t, err, want, quota)
	}
}
