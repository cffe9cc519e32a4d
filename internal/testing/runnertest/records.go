package runnertest

import (
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/internal/testing/clitest"
	"github.com/leasehold-dev/leasehold/lease"
)

// RecordsVariable tells a stand-in runner the directory of its [Records]. Without it the runner records nothing.
const RecordsVariable = "RUNNERTEST_RECORDS"

// The files in that directory. Appends to one file are ordered, so no clock is involved.
const (
	logFile     = "log"
	allowedFile = "allowed"
)

// Step is a moment in a runner's life.
type Step string

// The steps, in their order. A runner that gets no job lacks the second.
const (
	Started Step = "started"
	TookJob Step = "took-job"
	Stopped Step = "stopped"
)

// Record is a runner's own note of a step.
type Record struct {
	Step   Step
	Pid    int
	Tenant lease.Tenant
}

// Records are what the stand-in runners of one test write, through [Run] and [Work].
type Records struct {
	// Dir is the value of [RecordsVariable].
	Dir string
	tb  testing.TB
	// allowed is how many jobs may finish.
	allowed int
}

// NewRecords returns empty records, which allow every job to finish. Runners that are left when the test ends are killed.
func NewRecords(tb testing.TB) *Records {
	tb.Helper()
	r := &Records{Dir: tb.TempDir(), tb: tb}
	require.NoError(tb, os.WriteFile(filepath.Join(r.Dir, logFile), nil, 0o600))
	r.AllowAllJobs()
	tb.Cleanup(func() {
		for _, pid := range r.unstopped() {
			_ = syscall.Kill(pid, syscall.SIGKILL) // It may just have ended.
		}
	})
	return r
}

// AllowJobs lets only the first n jobs finish. Later ones run on until more are allowed.
func (r *Records) AllowJobs(n int) {
	r.tb.Helper()
	r.allowed = n
	next := filepath.Join(r.Dir, allowedFile+".next")
	require.NoError(r.tb, os.WriteFile(next, []byte(strconv.Itoa(n)), 0o600))
	require.NoError(r.tb, os.Rename(next, filepath.Join(r.Dir, allowedFile)))
}

// AllowAllJobs lifts the limit of [Records.AllowJobs].
func (r *Records) AllowAllJobs() { r.tb.Helper(); r.AllowJobs(math.MaxInt) }

// All returns the records so far, in their order.
func (r *Records) All() []Record {
	r.tb.Helper()
	records, err := readRecords(r.Dir)
	require.NoError(r.tb, err)
	return records
}

func readRecords(dir string) (records []Record, err error) {
	text, err := os.ReadFile(filepath.Join(dir, logFile))
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(string(text)) {
		if !strings.HasSuffix(line, "\n") {
			break // It is being written.
		}
		var record Record
		if _, err := fmt.Sscan(line, &record.Step, &record.Pid, &record.Tenant); err != nil {
			return nil, fmt.Errorf("the record %q: %w", line, err)
		}
		records = append(records, record)
	}
	return records, nil
}

func only(step Step, records []Record) []Record {
	return slices.DeleteFunc(records, func(record Record) bool { return record.Step != step })
}

// Count returns how many runners have reached a step.
func (r *Records) Count(step Step) int { r.tb.Helper(); return len(only(step, r.All())) }

// AwaitCount waits until at least n runners have reached a step.
func (r *Records) AwaitCount(step Step, n int) {
	r.tb.Helper()
	clitest.Until(r.tb, fmt.Sprintf("%d runners have recorded %s", n, step), func() bool { return r.Count(step) >= n })
}

// MostAtOnce returns the most runners that had started and not stopped.
func (r *Records) MostAtOnce() (most int) {
	r.tb.Helper()
	running := 0
	for _, record := range r.All() {
		switch record.Step {
		case Started:
			running++
		case Stopped:
			running--
		}
		most = max(most, running)
	}
	return most
}

// CheckProgress checks that several tenants ran jobs, and that none which had jobs to come saw the others
// start more than maxPassed in a row.
func (r *Records) CheckProgress(maxPassed int) {
	r.tb.Helper()
	var order []lease.Tenant
	for _, job := range only(TookJob, r.All()) {
		order = append(order, job.Tenant)
	}
	next := map[lease.Tenant]int{}
	for i, tenant := range order {
		assert.LessOrEqual(r.tb, i-next[tenant], maxPassed, "the jobs that passed %s before job %d of %v", tenant, i, order)
		next[tenant] = i + 1
	}
	assert.Greater(r.tb, len(next), 1, "the tenants that ran jobs")
}

// unstopped returns the pids of the runners that have not recorded their stop.
func (r *Records) unstopped() []int {
	pids := map[int]bool{}
	for _, record := range r.All() {
		pids[record.Pid] = true
		if record.Step == Stopped {
			delete(pids, record.Pid)
		}
	}
	return slices.Sorted(maps.Keys(pids))
}
