package faults

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/coordinator/client"
	"github.com/leasehold-dev/leasehold/internal/testing/faults/judge"
	"github.com/leasehold-dev/leasehold/internal/util/sleep"
	"github.com/leasehold-dev/leasehold/lease"
)

// agentRole is the agent of a registered worker, whose capacity is one more than its number.
type agentRole struct {
	Site    site
	Servers []string
	Number  int
}

func agentID(n int) lease.WorkerID { return lease.WorkerID(fmt.Sprint("agent-", n)) }

func (a agentRole) run() {
	tasks, id := a.Site.open(tasksFile), agentID(a.Number)
	agent := client.Agent{Pool: placedPool, ID: id, Worker: lease.Worker{Capacity: 1 + a.Number}, Work: func(_ context.Context, task *client.Task) {
		fmt.Fprintln(tasks, task.ID, id)
	}}
	must(agent.Run(context.Background(), newDesk(a.Servers, a.Number, nil).Client))
}

func (s *suite) startAgents() {
	for n := range 2 {
		s.agents = append(s.agents, startRole(s.t, string(s.site), string(agentID(n)), role{Agent: &agentRole{Site: s.site, Servers: s.servers, Number: n}}))
	}
}

func readTasks(t *testing.T, s site) (tasks []judge.Task) {
	text, _ := os.ReadFile(s.path(tasksFile)) // A run that failed early has none.
	for line := range strings.Lines(string(text)) {
		var task judge.Task
		_, err := fmt.Sscan(line, &task.Lease, &task.Worker)
		require.NoError(t, err, line)
		tasks = append(tasks, task)
	}
	return tasks
}

// useWorker holds a lease for long enough that its agent hears of it. The users together want more than the workers have.
func (u *user) useWorker(ctx context.Context) {
	u.hold(ctx, lease.Request{Pool: placedPool, Tenant: "placed", Job: u.job(placedPool), Units: pick(u.rand, 1, 1, 2)}, func(held *lease.Held) {
		sleep.For(held.Context(), between(u.rand, 50*time.Millisecond, 300*time.Millisecond))
	})
}

// drainWorker takes a worker out of service for a moment. If its return is lost, the next call makes up for that.
func (u *user) drainWorker(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 3*callTimeout)
	defer cancel()
	id := agentID(0)
	_, _ = u.desk.DrainWorker(ctx, placedPool, id)
	sleep.For(ctx, 300*time.Millisecond)
	_, _ = u.desk.UndrainWorker(ctx, placedPool, id)
}
