package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/leasehold-dev/leasehold/coordinator/client"
	"github.com/leasehold-dev/leasehold/internal/cli/render"
	"github.com/leasehold-dev/leasehold/internal/util/enum"
	"github.com/leasehold-dev/leasehold/internal/util/sleep"
	"github.com/leasehold-dev/leasehold/lease"
)

// workerVerb is what the workers command does to one worker.
type workerVerb string

const verbDrain workerVerb = "drain"

var workerVerbs = map[workerVerb]func(*client.Client, context.Context, lease.PoolName, lease.WorkerID) (lease.WorkerInfo, error){
	"show":    (*client.Client).Worker,
	verbDrain: (*client.Client).DrainWorker,
	"undrain": (*client.Client).UndrainWorker,
	"remove":  (*client.Client).RemoveWorker,
}

// drainPoll is the time between looks at a worker whose leases have yet to end.
const drainPoll = 500 * time.Millisecond

func newWorkersCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "workers [show|drain|undrain|remove WORKER]",
		Short: "List the registered workers, or show, drain or remove one",
		Long: `List the registered workers, or show, drain, undrain or remove one. --pool is needed only if several
pools have a worker of that name, or without the read grant.

drain gives a worker no new leases, and changes nothing else. Those that it has run on. It stays
draining until undrain, also if it registers again. Both need the manage grant.

remove forgets a worker, with its drain and its circuits, and needs the worker grant. An agent that is
still running registers again.`,
		Example: `  leasehold workers
  leasehold workers drain agent-7 --wait
  leasehold workers undrain agent-7 --pool agents`,
		Args:      argsNamed("[VERB]", "[WORKER]"),
		ValidArgs: namesOfVerbs(),
	}
	pool := cmd.Flags().String("pool", "", "`name` of the pool")
	wait := cmd.Flags().Bool("wait", false, "with drain, return only when the worker has no leases")
	server, output := addServerFlags(cmd), addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c := workersCommand{cmd: cmd, server: server, output: *output, pool: lease.PoolName(*pool)}
		switch {
		case *wait && (len(args) == 0 || workerVerb(args[0]) != verbDrain):
			return usagef("--wait goes with drain")
		case len(args) == 0:
			return c.list()
		case workerVerbs[workerVerb(args[0])] == nil:
			return usagef("%.64q is not one of %s", args[0], enum.List(namesOfVerbs()))
		case len(args) == 1:
			return usagef("WORKER is missing")
		}
		return c.act(workerVerb(args[0]), lease.WorkerID(args[1]), *wait)
	}
	return cmd
}

func namesOfVerbs() (names []string) {
	for _, verb := range slices.Sorted(maps.Keys(workerVerbs)) {
		names = append(names, string(verb))
	}
	return names
}

// workersCommand is one use of the workers command.
type workersCommand struct {
	cmd    *cobra.Command
	server *serverFlags
	output format
	// pool is empty if none was named.
	pool lease.PoolName
}

// pools returns the pool that was named, or else each that places leases on workers.
func (c workersCommand) pools(ctx context.Context, api *client.Client) (names []lease.PoolName, _ error) {
	if c.pool != "" {
		return []lease.PoolName{c.pool}, nil
	}
	pools, err := api.Pools(ctx)
	for _, pool := range pools {
		if pool.Placed {
			names = append(names, pool.Name)
		}
	}
	return names, err
}

func (c workersCommand) list() error {
	pools, err := query(c.cmd, c.server, c.pools)
	if err != nil {
		return err
	}
	api, err := c.server.connect(c.cmd)
	if err != nil {
		return err
	}
	all := lease.WorkerPage{Workers: []lease.WorkerInfo{}}
	for _, pool := range pools {
		for after, more := lease.WorkerID(""), true; more; more = after != "" {
			page, err := api.Workers(c.cmd.Context(), pool, after)
			if err != nil {
				return err
			}
			all.Workers, after = append(all.Workers, page.Workers...), page.Next
		}
	}
	return printResult(c.cmd, c.output, all, func(p *render.Page, all lease.WorkerPage) { render.Workers(p, all.Workers) })
}

func (c workersCommand) act(verb workerVerb, id lease.WorkerID, wait bool) error {
	worker, err := query(c.cmd, c.server, func(ctx context.Context, api *client.Client) (lease.WorkerInfo, error) {
		pool, err := c.poolOf(ctx, api, id)
		if err != nil {
			return lease.WorkerInfo{}, err
		}
		return workerVerbs[verb](api, ctx, pool, id)
	})
	if err == nil && wait {
		worker, err = c.awaitIdle(worker)
	}
	if err != nil {
		return err
	}
	return printResult(c.cmd, c.output, worker, func(p *render.Page, worker lease.WorkerInfo) {
		if verb == "remove" {
			p.Linef("Removed worker %s from pool %s.", worker.ID, worker.Pool)
		} else {
			render.Worker(p, worker)
		}
	})
}

// poolOf returns the pool that was named, or else the only one that has a worker.
func (c workersCommand) poolOf(ctx context.Context, api *client.Client, id lease.WorkerID) (lease.PoolName, error) {
	if c.pool != "" {
		return c.pool, nil
	}
	pools, err := c.pools(ctx, api)
	if lease.ReasonOf(err) == lease.ReasonNoGrant {
		return "", withAdvice(err, "Name the worker's pool with --pool.")
	} else if err != nil {
		return "", err
	}
	var found []lease.PoolName
	for _, pool := range pools {
		_, err := api.Worker(ctx, pool, id)
		if err == nil {
			found = append(found, pool)
		} else if !errors.Is(err, lease.ErrNotFound) {
			return "", err
		}
	}
	return onlyPool(found, "worker", string(id))
}

// awaitIdle returns a draining worker once it has no leases. It goes on trying while no server answers.
func (c workersCommand) awaitIdle(worker lease.WorkerInfo) (lease.WorkerInfo, error) {
	api, err := c.server.connect(c.cmd)
	if err != nil {
		return worker, err
	}
	ctx := c.cmd.Context()
	defer showProgress(c.cmd, "waiting for the worker's leases to end")()
	for worker.Used > 0 && worker.Draining {
		if !sleep.For(ctx, drainPoll) {
			return worker, context.Cause(ctx)
		}
		latest, err := api.Worker(ctx, worker.Pool, worker.ID)
		if err == nil {
			worker = latest
		} else if !errors.Is(err, lease.ErrUnavailable) {
			return worker, err
		}
	}
	if !worker.Draining {
		return worker, fmt.Errorf("worker %s was undrained meanwhile", worker.ID)
	}
	return worker, nil
}
