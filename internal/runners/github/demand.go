package github

import "time"

// A count that has fallen for no known reason is believed once it has stayed low for the first of these. Statistics that
// are all zero need the second.
const (
	doubtFor      = 3 * time.Second
	doubtZerosFor = 30 * time.Second
)

// statistics are GitHub's counts for a scale set.
type statistics struct {
	Available int `json:"totalAvailableJobs"`
	// Assigned counts the jobs that wait for a runner, and those that are Running.
	Assigned   int `json:"totalAssignedJobs"`
	Running    int `json:"totalRunningJobs"`
	Registered int `json:"totalRegisteredRunners"`
}

// zeroed statistics are those of a set with nothing to do, but GitHub also sends them by mistake.
func (s statistics) zeroed() bool { return s == statistics{} }

// demand is how many jobs a set is believed to have. It does no I/O.
//
// The number comes from GitHub's statistics, which are sometimes too low. The entries of messages, which each tell of one
// job, give a lower bound. Statistics below that bound are believed only once they have stayed there for a while.
type demand struct {
	jobs int
	// open are the jobs that entries have called assigned or started, and finished counts those that they have called
	// completed. Both begin anew whenever statistics are believed, so a lost entry has no lasting effect.
	open     map[jobKey]bool
	finished int
	// doubtedSince is when statistics began to be too low, or zero.
	doubtedSince time.Time
}

// note takes in the entries of a message that has not come before.
func (d *demand) note(entries []entry) {
	for _, e := range entries {
		switch e.Type {
		case jobAssigned, jobStarted:
			if d.open == nil {
				d.open = map[jobKey]bool{}
			}
			d.open[e.key()], d.doubtedSince = true, time.Time{}
		case jobCompleted:
			delete(d.open, e.key())
			d.finished++
		case jobAvailable:
		}
	}
}

// read takes in statistics. It believes at once a count that has risen, or has fallen by jobs that are known to have finished.
func (d *demand) read(s statistics, now time.Time) {
	if d.doubtedSince.IsZero() {
		d.doubtedSince = now
	}
	believeAfter := doubtFor
	if s.zeroed() {
		believeAfter = doubtZerosFor
	}
	plausible := s.Assigned >= max(d.jobs-d.finished, len(d.open), s.Running)
	if plausible || now.Sub(d.doubtedSince) >= believeAfter {
		*d = demand{jobs: max(s.Assigned, s.Running)}
		return
	}
	least := max(len(d.open), s.Running)
	if least > d.jobs {
		d.jobs, d.finished = least, 0
	}
}

func (d *demand) inDoubt() bool { return !d.doubtedSince.IsZero() }
