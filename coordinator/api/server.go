// Package api serves a coordinator over HTTP.
//
// It decides nothing itself. A request is checked against the access rule of its route, parsed strictly,
// and passed to the coordinator, which acts as the caller of that identity. Every refusal is
// application/problem+json with a stable reason, and never holds an underlying cause. No route
// unfreezes a pool or changes the config.
//
// The server sets its own deadlines for reading bodies and writing answers. Give it an [http.Server]
// with a ReadHeaderTimeout, and call [Server.Drain] before shutting that down.
package api

import (
	"cmp"
	"context"
	"crypto/tls"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"

	"github.com/leasehold-dev/leasehold/coordinator"
	"github.com/leasehold-dev/leasehold/internal/ledger/unwrap"
	"github.com/leasehold-dev/leasehold/internal/server/access"
	"github.com/leasehold-dev/leasehold/internal/util/safelog"
	"github.com/leasehold-dev/leasehold/lease"
)

// Options is what a server has besides its coordinator. All of it is optional.
type Options struct {
	_ [0]func() // It may gain a list, so == must not compile.

	// Logger gets denials and failures. Nil logs nothing.
	Logger *zap.Logger
	// Metrics serves /metrics, and Workbench serves / and /assets/. With nil, those are not found.
	Metrics   http.Handler
	Workbench http.Handler
	// Version is the program's, for /v1/contract. The default is "devel".
	Version string
	// EtcdTLS lets the readiness report read the metrics of etcd members that use TLS.
	EtcdTLS *tls.Config
}

// Server is the HTTP API of one replica.
type Server struct {
	coordinator *coordinator.Coordinator
	authorizer  *access.Authorizer
	logger      *zap.Logger
	tracer      trace.Tracer
	version     string
	timeouts    timeouts

	mux  *http.ServeMux
	huma huma.API
	// routes lists every registered route, so that a test can check each one's access rule.
	routes []access.Route
	// refusals is what the document lists for each of its routes.
	refusals map[access.Route]refusals
	// document returns the OpenAPI document, once descriptions have been added to it.
	document     func() (*huma.OpenAPI, error)
	descriptions []byte

	draining context.Context
	drain    context.CancelFunc
}

type timeouts struct {
	// read bounds a request's body, and write an answer or one flush of a stream.
	read, write time.Duration
	// call is how long the coordinator may take, beyond a request's wait.
	call time.Duration
	// keepAlive is how often a stream sends a comment, to show that it is still open.
	keepAlive time.Duration
}

// New returns the API of a coordinator, which stays the caller's to close.
func New(c *coordinator.Coordinator, options Options) *Server {
	logger := safelog.Wrap(options.Logger)
	s := &Server{
		coordinator: c, authorizer: access.New(unwrap.Engine(c.Ledger()), logger), logger: logger, version: cmp.Or(options.Version, "devel"),
		tracer: otel.Tracer("github.com/leasehold-dev/leasehold"), mux: http.NewServeMux(),
		refusals: map[access.Route]refusals{}, descriptions: storedDescriptions,
		timeouts: timeouts{read: 10 * time.Second, write: 30 * time.Second, call: 10 * time.Second, keepAlive: 10 * time.Second},
	}
	s.draining, s.drain = context.WithCancel(context.Background())
	s.huma = humago.New(s.mux, huma.Config{OpenAPI: newDocument()})
	s.document = sync.OnceValues(s.describedDocument)
	s.addHolderRoutes()
	s.addStopRoutes()
	s.addJobRoutes()
	s.addRunRoutes()
	s.addWorkerRoutes()
	s.addPoolRoutes()
	s.addReadRoutes()
	s.addRunnerRoutes()
	s.addResourceRoutes()
	s.addUsageRoutes()
	s.addEvents()
	s.addContract(options)
	s.addUnversionedRoutes(options)
	s.finishDocument()
	s.mux.HandleFunc("/", s.noRoute)
	return s
}

// ServeHTTP implements [http.Handler].
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.mux.ServeHTTP(w, r) }

// Drain ends every wait and stream, now and from now on, and makes /readyz fail. Their callers get a
// 503 and turn to another replica. Waiters keep their places, and other requests are still served.
func (s *Server) Drain() { s.drain() }

var errDraining = &lease.Error{Kind: lease.ErrUnavailable, Reason: lease.ReasonUnreachable, Message: "this replica is shutting down"}

// handle puts a route behind its access rule. Every route is served through it.
func (s *Server) handle(route access.Route, serve func(*exchange) error) http.HandlerFunc {
	s.routes = append(s.routes, route)
	return func(w http.ResponseWriter, r *http.Request) {
		x := s.newExchange(w, r, route)
		defer x.endSpan()
		var err error
		x.permission, err = s.authorizer.Authorize(r, route)
		if err == nil {
			err = serve(x)
		}
		if err != nil {
			x.refuse(err)
		}
	}
}

// noRoute answers 405 if the path has a route under another method, and 404 otherwise.
func (s *Server) noRoute(w http.ResponseWriter, r *http.Request) {
	x := s.newExchange(w, r, "no route")
	defer x.endSpan()
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete} {
		_, pattern := s.mux.Handler(&http.Request{Method: method, URL: r.URL})
		if pattern != "/" && pattern != "" {
			allowed = append(allowed, method)
		}
	}
	if len(allowed) == 0 {
		x.refuse(notFound("there is no such route; /openapi.json lists them"))
		return
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	x.refuse(refusalWithStatus(http.StatusMethodNotAllowed, "this route takes %s", strings.Join(allowed, " or ")))
}
