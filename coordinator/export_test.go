package coordinator

import "time"

// WithFirstWait lets a test give Acquire a first wait that a busy machine cannot outlast.
func (c *Coordinator) WithFirstWait(wait time.Duration) *Coordinator {
	patient := *c
	patient.firstWait = wait
	return &patient
}
