package github

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/leasehold-dev/leasehold/internal/runners/source"
	"github.com/leasehold-dev/leasehold/lease"
)

// jobMessages is the only type of message that is known.
const jobMessages = "RunnerScaleSetJobMessages"

// message is what a poll brings. It is the zero value if there was none.
type message struct {
	ID         int64      `json:"messageId"`
	Type       string     `json:"messageType"`
	Statistics statistics `json:"statistics"`
	// Body is a JSON array of entries.
	Body string `json:"body"`
}

// entryType is what has happened to a job.
type entryType string

const (
	jobAvailable entryType = "JobAvailable"
	jobAssigned  entryType = "JobAssigned"
	jobStarted   entryType = "JobStarted"
	jobCompleted entryType = "JobCompleted"
)

// entry is one piece of news about a job.
type entry struct {
	Type       entryType         `json:"messageType"`
	Request    int64             `json:"runnerRequestId"`
	JobID      string            `json:"jobId"`
	Name       string            `json:"jobDisplayName"`
	Owner      string            `json:"ownerName"`
	Repository string            `json:"repositoryName"`
	Run        int64             `json:"workflowRunId"`
	Runner     source.RunnerName `json:"runnerName"`
	Result     string            `json:"result"`
}

// entries returns none for a message of another type, which is thus skipped and cannot block the queue.
func (m message) entries() (entries []entry, err error) {
	if m.Type != jobMessages || m.Body == "" {
		return nil, nil
	}
	if json.Unmarshal([]byte(strings.TrimPrefix(m.Body, "\ufeff")), &entries) != nil {
		return nil, fmt.Errorf("message %d is not the JSON that was expected, and is skipped", m.ID)
	}
	return entries, nil
}

// jobKey tells one of a set's jobs from the others.
type jobKey string

func (e entry) key() jobKey {
	if e.Request != 0 {
		return jobKey(strconv.FormatInt(e.Request, 10))
	}
	return jobKey(e.JobID)
}

// jobsIn returns the jobs that runners have taken or finished.
func (s site) jobsIn(entries []entry) map[source.RunnerName]lease.RunnerJob {
	jobs := map[source.RunnerName]lease.RunnerJob{}
	for _, e := range entries {
		startedAnew := e.Type == jobStarted && jobs[e.Runner].Result == ""
		isNews := startedAnew || e.Type == jobCompleted
		if e.Runner == "" || !isNews {
			continue
		}
		job := lease.RunnerJob{Name: e.Name}
		if e.Owner != "" && e.Repository != "" {
			job.Repository = e.Owner + "/" + e.Repository
		}
		if job.Repository != "" && e.Run != 0 {
			job.URL = fmt.Sprintf("%s/%s/%s/actions/runs/%d", s.web, url.PathEscape(e.Owner), url.PathEscape(e.Repository), e.Run)
		}
		if e.Type == jobCompleted {
			job.Result = resultOf(e.Result)
		}
		jobs[e.Runner] = job
	}
	return jobs
}

// resultOf takes a word that it does not know for a cancellation, which says neither that the job passed nor that it failed.
func resultOf(word string) lease.JobResult {
	switch strings.ToLower(word) {
	case "succeeded", "succeededwithissues":
		return lease.JobSucceeded
	case "failed":
		return lease.JobFailed
	default:
		return lease.JobCancelled
	}
}
