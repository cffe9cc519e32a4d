package api

import (
	"encoding/json"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/leasehold-dev/leasehold/internal/server/access"
	"github.com/leasehold-dev/leasehold/lease"
)

// health is the answer of a probe that passes.
type health struct {
	Status string `json:"status"`
	Detail string `json:"detail,omitempty"`
}

// addUnversionedRoutes adds what lies outside /v1. These routes ignore their query, as probes and browsers expect.
func (s *Server) addUnversionedRoutes(options Options) {
	add := func(route access.Route, serve func(*exchange) error) {
		s.mux.HandleFunc(string(route), s.handle(route, serve))
	}
	add("GET /livez", func(x *exchange) error { return write(x, typeJSON, &health{Status: "ok"}) })
	add("GET /readyz", s.ready)
	add("GET /metrics", serveHandler(options.Metrics))
	add("GET /{$}", serveHandler(options.Workbench))
	add("GET /assets/{file...}", serveHandler(options.Workbench))

	document := sync.OnceValues(func() (json.RawMessage, error) {
		described, err := s.document()
		if err != nil {
			return nil, err
		}
		return json.Marshal(described)
	})
	add("GET /openapi.json", func(x *exchange) error {
		text, err := document()
		if err != nil {
			return err
		}
		return write(x, typeJSON, &text)
	})
	add("GET /schemas/{name}", s.schema)
}

// ready serves /readyz. It shows nothing of the ledger or of etcd's address, because anyone may ask.
func (s *Server) ready(x *exchange) error {
	if s.draining.Err() != nil {
		return errDraining
	}
	if err := s.coordinator.Ready(); err != nil {
		return notReady(refusalOf(err).Reason)
	}
	shortage := s.coordinator.Shortage()
	switch {
	case shortage == nil:
		return write(x, typeJSON, &health{Status: "ok"})
	case shortage.State == lease.StoreNearlyFull:
		// This is still a 200. All replicas share the store, so on a failure a load balancer would drop
		// them all, and no holder could renew.
		return write(x, typeJSON, &health{Status: string(shortage.State), Detail: shortage.Message})
	default:
		return &lease.Error{Kind: lease.ErrUnavailable, Reason: lease.ReasonStoreFull, Message: shortage.Message}
	}
}

// serveHandler serves a route with one of the optional handlers of [Options].
func serveHandler(handler http.Handler) func(*exchange) error {
	return func(x *exchange) error {
		if handler == nil {
			return notFound("this server does not serve that")
		}
		x.setWriteDeadline(time.Now().Add(x.server.timeouts.write))
		handler.ServeHTTP(x.w, x.r)
		return nil
	}
}

var schemaReference = regexp.MustCompile(`"` + schemaPrefix + `(\w+)"`)

// schema serves one schema of the document by itself, with references that lead to the others.
func (s *Server) schema(x *exchange) error {
	document, err := s.document()
	if err != nil {
		return err
	}
	schema := document.Components.Schemas.Map()[strings.TrimSuffix(x.r.PathValue("name"), ".json")]
	if schema == nil {
		return notFound("there is no such schema; /openapi.json lists them")
	}
	text, err := json.Marshal(schema)
	if err != nil {
		return err
	}
	return write(x, typeJSON, new(json.RawMessage(schemaReference.ReplaceAll(text, []byte(`"/schemas/${1}.json"`)))))
}
