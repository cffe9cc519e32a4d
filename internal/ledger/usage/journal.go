package usage

import (
	"slices"
	"time"
)

// maxJournalSize bounds a journal, in commits and pieces together. That is about 10 MB, and is reached only if no
// replica rolls up, or if ten thousand accounts end a lease every second.
const maxJournalSize = 100_000

// Journal is a pool's latest commits that are not yet counted, as a replica watched them. They are in order, and none is
// missing between them. The zero value is empty.
type Journal struct {
	// commits is only appended to, or replaced, so a reader may keep it.
	commits []Commit
	// seen has the time at which each commit was added. The first may have that of an earlier one, which was dropped.
	seen []time.Time
	size int
}

// Add adds the pool's next commit.
func (j *Journal) Add(commit Commit, now time.Time) {
	if n := len(j.commits); n > 0 && j.commits[n-1].Number+1 != commit.Number {
		*j = Journal{}
	}
	j.commits, j.seen = append(j.commits, commit), append(j.seen, now)
	j.size += 1 + len(commit.Pieces)
	if j.size > maxJournalSize {
		oldest := j.seen[0]
		j.drop(len(j.commits) / 2)
		j.seen[0] = oldest
	}
}

// DropThrough drops the commits up to a number.
func (j *Journal) DropThrough(number int64) {
	if n := len(between(j.commits, 0, number+1)); n > 0 {
		j.drop(n)
	}
}

func (j *Journal) drop(n int) {
	for _, commit := range j.commits[:n] {
		j.size -= 1 + len(commit.Pieces)
	}
	j.commits, j.seen = slices.Clone(j.commits[n:]), slices.Clone(j.seen[n:])
}

// Commits returns the commits. They may be kept, and must not be changed.
func (j *Journal) Commits() []Commit { return slices.Clip(j.commits) }

// Lag returns how long the oldest commit has waited to be counted.
func (j *Journal) Lag(now time.Time) time.Duration {
	if len(j.seen) == 0 {
		return 0
	}
	return max(now.Sub(j.seen[0]), 0)
}

// between returns those of a journal's commits that are numbered from one number up to, and not including, another.
// An end of 0 is none.
func between(commits []Commit, from, end int64) []Commit {
	if len(commits) == 0 {
		return nil
	}
	index := func(number int64) int64 { return min(max(number-commits[0].Number, 0), int64(len(commits))) }
	if end == 0 {
		return commits[index(from):]
	}
	return commits[index(from):index(max(from, end))]
}
