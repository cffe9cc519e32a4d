package client

import (
	"context"
	"net/http"
	"time"

	"github.com/leasehold-dev/leasehold/lease"
)

// RegisterWorker adds a worker to a pool, or replaces what it said of itself. It counts as a heartbeat.
func (c *Client) RegisterWorker(ctx context.Context, pool lease.PoolName, id lease.WorkerID, worker lease.Worker) (lease.WorkerInfo, error) {
	request := onWorker(http.MethodPut, pool, id, "").refuseIf(worker.Labels.Check("labels"))
	return send[lease.WorkerInfo](ctx, c, withBody(request, worker))
}

// Heartbeat keeps a worker eligible, and returns it with its leases.
func (c *Client) Heartbeat(ctx context.Context, pool lease.PoolName, id lease.WorkerID, heartbeat lease.Heartbeat) (lease.WorkerInfo, error) {
	return c.AwaitWork(ctx, pool, id, heartbeat, 0)
}

// AwaitWork implements [Registry].
func (c *Client) AwaitWork(ctx context.Context, pool lease.PoolName, id lease.WorkerID, heartbeat lease.Heartbeat, wait time.Duration) (lease.WorkerInfo, error) {
	return send[lease.WorkerInfo](ctx, c, withBody(onWorker(http.MethodPost, pool, id, "/heartbeat").withWait(wait), heartbeat))
}

// RemoveWorker takes a worker out of a pool's registry.
func (c *Client) RemoveWorker(ctx context.Context, pool lease.PoolName, id lease.WorkerID) (lease.WorkerInfo, error) {
	return send[lease.WorkerInfo](ctx, c, onWorker(http.MethodDelete, pool, id, ""))
}

// DrainWorker gives a worker no more leases until it is undrained, even if it registers again. It changes nothing else.
func (c *Client) DrainWorker(ctx context.Context, pool lease.PoolName, id lease.WorkerID) (lease.WorkerInfo, error) {
	return send[lease.WorkerInfo](ctx, c, onWorker(http.MethodPost, pool, id, "/drain"))
}

// UndrainWorker undoes [Client.DrainWorker].
func (c *Client) UndrainWorker(ctx context.Context, pool lease.PoolName, id lease.WorkerID) (lease.WorkerInfo, error) {
	return send[lease.WorkerInfo](ctx, c, onWorker(http.MethodPost, pool, id, "/undrain"))
}

// Worker returns a registered worker, without its leases.
func (c *Client) Worker(ctx context.Context, pool lease.PoolName, id lease.WorkerID) (lease.WorkerInfo, error) {
	return send[lease.WorkerInfo](ctx, c, onWorker(http.MethodGet, pool, id, ""))
}

// Workers returns the page of a pool's workers that follows an id, or the first page if that is empty.
func (c *Client) Workers(ctx context.Context, pool lease.PoolName, after lease.WorkerID) (lease.WorkerPage, error) {
	return send[lease.WorkerPage](ctx, c, onPool(http.MethodGet, pool, "/workers").withAfter(string(after)))
}

func onWorker(method string, pool lease.PoolName, id lease.WorkerID, rest string) call {
	return newCall(method, "/v1/pools/{}/workers/{}"+rest, string(pool), string(id)).
		refuseIf(lease.CheckName("worker", id)).refuseIf(lease.CheckName("pool", pool))
}
