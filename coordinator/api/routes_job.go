package api

import (
	"cmp"
	"context"
	"net/http"
	"strconv"

	"github.com/danielgtaylor/huma/v2"

	"github.com/leasehold-dev/leasehold/lease"
)

func (s *Server) addJobRoutes() {
	add(s, operation{
		route: "GET /v1/leases/{id}/end", id: "awaitEnd", summary: "Wait until a lease's job is over",
		query: []parameter{waitParameter("How long to wait for that.")},
	}, awaitEnd)
	add(s, operation{
		route: "GET /v1/leases/{id}/logs", id: "getLogs", summary: "Show what a launched worker has printed",
		refusals: refusals{http.StatusConflict: {lease.ReasonNoLogs}, http.StatusServiceUnavailable: {lease.ReasonLogsUnavailable}},
		query: []parameter{
			{name: "from", kind: huma.TypeInteger, doc: "The position to start at, in bytes: the next of the page before.", byDefault: 0},
			{name: "worker", kind: huma.TypeString, doc: "The worker of the page before. If the lease has had another since, the answer starts at the beginning of that one's output.", example: exampleWorker},
			{name: "limit", kind: huma.TypeInteger, doc: "The most bytes to read, at most 1048576.", byDefault: lease.DefaultLogBytes},
		},
	}, getLogs)
}

func awaitEnd(ctx context.Context, x *exchange, _ noBody) (lease.Info, error) {
	return x.longPoll(ctx, func(ctx context.Context) (lease.Info, error) {
		return x.coordinator().AwaitEnd(ctx, x.leaseID(), x.wait)
	})
}

func getLogs(ctx context.Context, x *exchange, _ noBody) (lease.LogPage, error) {
	from, err := strconv.ParseInt(cmp.Or(x.query.Get("from"), "0"), 10, 64)
	if err != nil {
		return lease.LogPage{}, badRequest("from %.64q is not a whole number of at most %d", x.query.Get("from"), lease.MaxLogPosition)
	}
	limit, err := strconv.Atoi(cmp.Or(x.query.Get("limit"), "0"))
	if err != nil {
		return lease.LogPage{}, badRequest("limit %.64q is not a whole number of at most %d", x.query.Get("limit"), lease.MaxLogBytes)
	}
	return x.coordinator().Logs(ctx, x.leaseID(), lease.LogQuery{From: from, Worker: lease.WorkerID(x.query.Get("worker")), Limit: limit})
}
