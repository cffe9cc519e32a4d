package audit

// worker is a registered worker.
type worker struct {
	Capacity int  `json:"capacity"`
	Draining bool `json:"draining"`
}

// checkPlacement checks that a lease which has just got its slot is on a worker that is registered, is not draining, and has room.
func (l *Ledger) checkPlacement(c *commit, placed leaseValue) {
	if l.config.pool(c.name).Placement != "workers" {
		return
	}
	w := c.workers[placed.Worker]
	if !l.check(w != nil && !w.Draining, Placement, "job %s was placed on worker %q, which is draining or not registered", placed.Job, placed.Worker) {
		return
	}
	units := 0
	for _, v := range c.leases {
		if v.Claim != nil && v.Worker == placed.Worker {
			units += v.Units
		}
	}
	l.check(units <= w.Capacity, Placement, "worker %s has %d units, and a capacity of %d", placed.Worker, units, w.Capacity)
	l.useIf(units == w.Capacity, WorkerFull)
}
