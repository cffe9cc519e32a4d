package render

import (
	"encoding/csv"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/leasehold-dev/leasehold/lease"
)

const hourLayout = "2006-01-02 15:04"

// Usage adds the period, a row for each of its rows, and their sum.
func Usage(p *Page, query lease.UsageQuery, used lease.Usage) {
	period := used.Since.Format(hourLayout) + " to " + used.Until.Format(hourLayout) + " UTC"
	if len(used.Rows) == 0 {
		p.Linef("Nothing that you may see was used from %s.", period)
		return
	}
	p.Linef("From %s", period)
	p.Gap()
	var header []string
	layout := map[lease.UsageStep]string{lease.StepHour: hourLayout, lease.StepDay: time.DateOnly}[query.Step]
	if layout != "" {
		header = append(header, strings.ToUpper(string(query.Step)))
	}
	for _, dimension := range query.Dimensions() {
		header = append(header, strings.ToUpper(string(dimension)))
	}
	var rows [][]string
	var total lease.UsageRow
	for _, row := range used.Rows {
		names := namesIn(row, query)
		if layout != "" {
			names = slices.Insert(names, 0, row.Start.Format(layout))
		}
		rows = append(rows, append(names, figuresOf(row, inHours)...))
		total.Leases, total.Failed, total.Refused = total.Leases+row.Leases, total.Failed+row.Failed, total.Refused+row.Refused
		total.UnitSeconds, total.WaitedSeconds = total.UnitSeconds+row.UnitSeconds, total.WaitedSeconds+row.WaitedSeconds
	}
	if len(rows) > 1 {
		rows = append(rows, slices.Concat([]string{"(total)"}, make([]string, len(header)-1), figuresOf(total, inHours)))
	}
	p.Table(append(header, "LEASES", "FAILED", "REFUSED", "UNIT-HOURS", "WAITED-HOURS"), rows)
}

// UsageCSV writes the rows under a header, with the names that their fields have in JSON.
func UsageCSV(w io.Writer, query lease.UsageQuery, used lease.Usage) error {
	var header []string
	for _, dimension := range query.Dimensions() {
		header = append(header, string(dimension))
	}
	records := [][]string{append(header, "start", "leases", "failed", "refused", "unit_seconds", "waited_seconds")}
	for _, row := range used.Rows {
		names := namesIn(row, query)
		for i := range names {
			names[i] = asText(names[i])
		}
		records = append(records, slices.Concat(names, []string{row.Start.Format(time.RFC3339)}, figuresOf(row, inSeconds)))
	}
	return csv.NewWriter(w).WriteAll(records)
}

// notText matches what a spreadsheet may take for other than text: whatever starts with no letter, such as -A1, 007
// or 1E5, a truth value, and a date such as Mar-1 or SEPT2.
var notText = regexp.MustCompile(`(?i)^([^a-z]|(true|false)$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-._ ]?\d[-.\d]*$)`)

// asText puts an apostrophe before a name that would not stay text in a spreadsheet. No name has one of its own.
func asText(name string) string {
	if notText.MatchString(name) && name != string(lease.OtherTenants) {
		return "'" + Escape(name)
	}
	return Escape(name)
}

func namesIn(row lease.UsageRow, query lease.UsageQuery) (names []string) {
	all := map[lease.Dimension]string{
		lease.ByTenant: string(row.Tenant), lease.ByWorkspace: string(row.Workspace),
		lease.ByPool: string(row.Pool), lease.ByProvisioner: string(row.Provisioner),
	}
	for _, dimension := range query.Dimensions() {
		names = append(names, all[dimension])
	}
	return names
}

func figuresOf(row lease.UsageRow, duration func(seconds float64) string) []string {
	count := func(n int64) string { return strconv.FormatInt(n, 10) }
	return []string{count(row.Leases), count(row.Failed), count(row.Refused), duration(row.UnitSeconds), duration(row.WaitedSeconds)}
}

func inSeconds(seconds float64) string { return strconv.FormatFloat(seconds, 'f', -1, 64) }

// inHours does not round a little down to nothing.
func inHours(seconds float64) string {
	hours := seconds / time.Hour.Seconds()
	if hours > 0 && hours < 0.01 {
		return "<0.01"
	}
	return strconv.FormatFloat(hours, 'f', 2, 64)
}
