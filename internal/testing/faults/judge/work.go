package judge

type slotID struct {
	pool string
	slot int
}

// checkWork checks that no two workers of a slot overlapped, and that no stale write was taken. It needs no clock,
// because workers append to one file.
func (t *trial) checkWork() {
	latest, processes := map[slotID]Work{}, map[string]int{}
	for _, w := range t.Work {
		id := slotID{w.Pool, w.Slot}
		last, used := latest[id]
		follows := !used || w.Lease == last.Lease || w.Generation > last.Generation
		switch {
		case t.Setup.Pools[w.Pool].Proof:
			t.check(follows, Overlap, "%+v was alive after %+v", w, last)
			t.check(processes[w.Lease] == 0 || processes[w.Lease] == w.Process, Overlap, "lease %s had two workers", w.Lease)
			processes[w.Lease] = w.Process
		case w.Fence < last.Fence:
			// This is all that the resource checks.
			t.Summary.StaleWrites++
			continue
		default:
			t.check(follows, Fenced, "%+v was taken after %+v", w, last)
			t.Summary.Writes++
		}
		latest[id] = w
	}
	t.Summary.Workers = len(processes)
}

// checkTasks checks that an agent was given only the leases that are on its worker.
func (t *trial) checkTasks() {
	t.Summary.Tasks = len(t.Tasks)
	for _, task := range t.Tasks {
		facts, _ := t.ledger.LeaseFacts(task.Lease)
		t.check(facts.HeldAt != 0 && facts.Worker == task.Worker, Placed, "%+v, which the ledger has on worker %q", task, facts.Worker)
	}
}

// checkRunners checks the cap against the runners' own records. One that was killed, and so recorded no stop, counts
// until the last step that it did record.
func (t *trial) checkRunners() {
	last := map[int]int{}
	for i, step := range t.Runners {
		last[step.Process] = i
	}
	running := map[int]bool{}
	for i, step := range t.Runners {
		running[step.Process] = true
		t.check(len(running) <= t.Setup.RunnerCap, Capped, "%d runners ran at once, and the cap is %d", len(running), t.Setup.RunnerCap)
		t.Summary.MostRunners = max(t.Summary.MostRunners, len(running))
		if step.Stopped || last[step.Process] == i {
			delete(running, step.Process)
		}
	}
}
