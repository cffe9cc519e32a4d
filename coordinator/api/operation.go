package api

import (
	"cmp"
	"context"
	"net/http"
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/leasehold-dev/leasehold/internal/server/access"
)

// operation declares a route. The declaration is both what /openapi.json says and what is checked.
type operation struct {
	route       access.Route
	id, summary string
	secret      secretUse
	query       []parameter
	// statuses says what each success means. Nil is 200 alone.
	statuses map[int]string
	// refusals are the route's own. [operation.allRefusals] adds those that it shares with others.
	refusals refusals
}

// secretUse is what a route does with the Lease-Secret header.
type secretUse int

const (
	noSecret secretUse = iota
	// newSecret becomes the lease's.
	newSecret
	// holdersSecret has to be the lease's.
	holdersSecret
)

// noBody is the body type of a route that takes no body.
type noBody struct{}

// add serves an operation whose answer is JSON.
func add[In, Out any](s *Server, op operation, handler func(context.Context, *exchange, In) (Out, error)) {
	register[In, Out](s, op, func(x *exchange, in In) error { return answer(x, in, handler) })
}

// answer runs a handler under the call's deadline, and writes its result as JSON.
func answer[In, Out any](x *exchange, in In, handler func(context.Context, *exchange, In) (Out, error)) error {
	ctx, cancel := context.WithTimeout(x.ctx, x.wait+x.server.timeouts.call)
	defer cancel()
	out, err := handler(ctx, x, in)
	if err != nil {
		return err
	}
	return write(x, typeJSON, &out)
}

// register documents and routes an operation through huma. It does not use huma.Register, which
// decodes each body twice, and whose errors can be reshaped only through a variable of the whole process.
func register[In, Out any](s *Server, op operation, serve func(*exchange, In) error) *huma.Operation {
	s.refusals[op.route] = op.allRefusals()
	described := s.describe(op, reflect.TypeFor[In](), reflect.TypeFor[Out]())
	fields := s.fieldsOf(described)
	handler := s.handle(op.route, func(x *exchange) error {
		var in In
		if err := cmp.Or(x.readParameters(op), readBody(x, fields, &in)); err != nil {
			return err
		}
		// The body may have been slow to arrive, and the identity revoked meanwhile.
		if err := x.permission.Recheck(); err != nil {
			return err
		}
		return serve(x, in)
	})
	s.huma.OpenAPI().AddOperation(described)
	s.huma.Adapter().Handle(described, func(ctx huma.Context) {
		r, w := humago.Unwrap(ctx)
		handler(w, r)
	})
	// A wildcard of http.ServeMux matches every escaped segment but a lone slash, which is a valid name for a run.
	route := string(op.route)
	if strings.Contains(route, "{run}") {
		s.mux.HandleFunc(strings.Replace(route, "{run}", "%2F", 1), func(w http.ResponseWriter, r *http.Request) {
			r.SetPathValue("run", "/")
			handler(w, r)
		})
	}
	return described
}
