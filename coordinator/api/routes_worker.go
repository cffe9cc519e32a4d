package api

import (
	"context"

	"github.com/leasehold-dev/leasehold/coordinator"
	"github.com/leasehold-dev/leasehold/internal/server/access"
	"github.com/leasehold-dev/leasehold/lease"
)

func (s *Server) addWorkerRoutes() {
	add(s, operation{
		route: "PUT /v1/pools/{pool}/workers/{id}", id: "registerWorker", summary: "Register a worker, which counts as a heartbeat",
		refusals: conflicts(lease.ReasonWrongState, lease.ReasonUpgradeRequired),
	}, func(ctx context.Context, x *exchange, in lease.Worker) (lease.WorkerInfo, error) {
		return x.coordinator().RegisterWorker(ctx, x.pool(), x.workerID(), in)
	})
	add(s, operation{route: "DELETE /v1/pools/{pool}/workers/{id}", id: "removeWorker", summary: "Remove a worker"},
		onWorker((*coordinator.Coordinator).RemoveWorker))
	add(s, operation{
		route: "POST /v1/pools/{pool}/workers/{id}/heartbeat", id: "heartbeat", summary: "Keep a worker eligible, and get its leases",
		query: []parameter{waitParameter("How long to wait for its leases to change. A wait also returns within a third of the heartbeat timeout.")},
	}, heartbeat)
	add(s, operation{
		route: "POST /v1/pools/{pool}/workers/{id}/drain", id: "drainWorker", summary: "Give a worker no new leases",
		refusals: conflicts(lease.ReasonUpgradeRequired),
	}, onWorker((*coordinator.Coordinator).DrainWorker))
	add(s, operation{route: "POST /v1/pools/{pool}/workers/{id}/undrain", id: "undrainWorker", summary: "Give a draining worker leases again"},
		onWorker((*coordinator.Coordinator).UndrainWorker))
	add(s, operation{route: "GET /v1/pools/{pool}/workers/{id}", id: "getWorker", summary: "Show a worker"},
		onWorker((*coordinator.Coordinator).Worker))
	add(s, operation{
		route: "GET /v1/pools/{pool}/workers", id: "listWorkers", summary: "List a pool's workers",
		query: afterQuery,
	}, func(ctx context.Context, x *exchange, _ noBody) (lease.WorkerPage, error) {
		return x.coordinator().Workers(ctx, x.pool(), lease.WorkerID(x.query.Get("after")))
	})
}

// workerCall is a coordinator's method that takes only a worker's name.
type workerCall func(*coordinator.Coordinator, context.Context, lease.PoolName, lease.WorkerID) (lease.WorkerInfo, error)

// onWorker returns a handler that makes a call about the worker in the request's path.
func onWorker(call workerCall) func(context.Context, *exchange, noBody) (lease.WorkerInfo, error) {
	return func(ctx context.Context, x *exchange, _ noBody) (lease.WorkerInfo, error) {
		return call(x.coordinator(), ctx, x.pool(), x.workerID())
	}
}

func heartbeat(ctx context.Context, x *exchange, in lease.Heartbeat) (lease.WorkerInfo, error) {
	return awaitChange(ctx, x, access.Wait, func(ctx context.Context) (lease.WorkerInfo, error) {
		return x.coordinator().AwaitWork(ctx, x.pool(), x.workerID(), in, x.wait)
	})
}
