package render_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/internal/cli/render"
	"github.com/leasehold-dev/leasehold/lease"
)

var march = time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC)

func TestNamesStayTextInCSV(t *testing.T) {
	for name, cell := range map[lease.Tenant]string{
		"acme": "acme", "marketing": "marketing", "team-7": "team-7", "(other)": "(other)", "": "",
		"-A1": "'-A1", "-2-3": "'-2-3", "007": "'007", "1E5": "'1E5", ".5": "'.5", "2026-03-01": "'2026-03-01",
		"TRUE": "'TRUE", "Mar-1": "'Mar-1", "SEPT2": "'SEPT2", "=1,2": `"'=1,2"`, "@x": "'@x", "+1": "'+1",
	} {
		var out strings.Builder
		row := lease.UsageRow{Tenant: name, Start: march, Leases: 3, Failed: 2, Refused: 1, UnitSeconds: 1e9, WaitedSeconds: 0.25}
		require.NoError(t, render.UsageCSV(&out, lease.UsageQuery{By: []lease.Dimension{lease.ByTenant}}, lease.Usage{Rows: []lease.UsageRow{row}}))
		assert.Equal(t, "tenant,start,leases,failed,refused,unit_seconds,waited_seconds\n"+cell+",2026-03-01T00:00:00Z,3,2,1,1000000000,0.25\n", out.String())
	}
}

func TestTheTableOfUsageHasItsPeriodAndItsSum(t *testing.T) {
	var p render.Page
	render.Usage(&p, lease.UsageQuery{Step: lease.StepDay}, lease.Usage{Since: march, Until: march.AddDate(0, 0, 2), Rows: []lease.UsageRow{
		{Tenant: "acme", Pool: "ci", Start: march, Leases: 4, Failed: 1, UnitSeconds: 5400, WaitedSeconds: 2},
		{Tenant: "globex", Pool: "ci", Start: march.AddDate(0, 0, 1), Leases: 1, Refused: 7, UnitSeconds: 900},
	}})
	assert.Equal(t, `From 2026-03-01 00:00 to 2026-03-03 00:00 UTC

DAY         TENANT  POOL  LEASES  FAILED  REFUSED  UNIT-HOURS  WAITED-HOURS
2026-03-01  acme    ci    4       1       0        1.50        <0.01
2026-03-02  globex  ci    1       0       7        0.25        0.00
(total)     -       -     5       1       7        1.75        <0.01
`, p.String())
}
