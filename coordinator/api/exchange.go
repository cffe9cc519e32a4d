package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/leasehold-dev/leasehold/coordinator"
	"github.com/leasehold-dev/leasehold/internal/server/access"
	"github.com/leasehold-dev/leasehold/internal/server/wire"
	"github.com/leasehold-dev/leasehold/lease"
)

// exchange is one request and its answer.
type exchange struct {
	server     *Server
	w          http.ResponseWriter
	r          *http.Request
	route      access.Route
	ctx        context.Context
	span       trace.Span
	permission access.Permission

	// query, secret and wait are set only if the route takes them.
	query  url.Values
	secret lease.Secret
	wait   time.Duration

	// status is that of the answer, and reason is set if that is a refusal.
	status int
	reason lease.Reason
}

var serverSpan = []trace.SpanStartOption{trace.WithSpanKind(trace.SpanKindServer)}

func (s *Server) newExchange(w http.ResponseWriter, r *http.Request, route access.Route) *exchange {
	x := &exchange{server: s, w: w, r: r, route: route, ctx: r.Context(), status: http.StatusOK}
	if r.Header["Traceparent"] != nil {
		x.ctx = otel.GetTextMapPropagator().Extract(x.ctx, propagation.HeaderCarrier(r.Header))
	}
	x.ctx, x.span = s.tracer.Start(x.ctx, string(route), serverSpan...)
	// Package http reads the body of a refused request too, so the deadline comes before any check.
	if r.ContentLength != 0 {
		x.setReadDeadline(time.Now().Add(s.timeouts.read))
	}
	return x
}

// endSpan ends the request's trace span. No attribute holds text that the caller wrote.
func (x *exchange) endSpan() {
	if x.span.IsRecording() {
		x.span.SetAttributes(attribute.Int("http.response.status_code", x.status), attribute.String("leasehold.identity", string(x.permission.Caller.Name)))
		if x.reason != "" {
			x.span.SetAttributes(attribute.String("leasehold.reason", string(x.reason)))
		}
		if x.status >= http.StatusInternalServerError {
			x.span.SetStatus(codes.Error, string(x.reason))
		}
	}
	x.span.End()
}

// setReadDeadline and setWriteDeadline do nothing for a writer that has no connection.
func (x *exchange) setReadDeadline(deadline time.Time) {
	_ = http.NewResponseController(x.w).SetReadDeadline(deadline)
}

func (x *exchange) setWriteDeadline(deadline time.Time) {
	_ = http.NewResponseController(x.w).SetWriteDeadline(deadline)
}

// coordinator returns the coordinator, confined to what the caller may reach.
func (x *exchange) coordinator() *coordinator.Coordinator {
	return x.server.coordinator.As(x.permission.Caller)
}

// keepOpen counts the request as a wait or a stream until done is called. The returned context ends
// early if the server drains or the identity is revoked.
func (x *exchange) keepOpen(ctx context.Context, kind access.LongRequest) (open context.Context, done func(), err error) {
	open, end, err := x.permission.KeepOpen(ctx, kind)
	if err != nil {
		return nil, nil, err
	}
	stop := context.AfterFunc(x.server.draining, func() { end(errDraining) })
	return open, func() {
		stop()
		end(nil)
	}, nil
}

// awaitChange runs a call that waits for as long as the request asks, and counts it against the identity's limit for that
// kind of wait. If the server cuts the wait short, the caller is told why, whatever the call returned.
func awaitChange[T any](ctx context.Context, x *exchange, kind access.LongRequest, call func(context.Context) (T, error)) (T, error) {
	if x.wait == 0 {
		return call(ctx)
	}
	var none T
	ctx, done, err := x.keepOpen(ctx, kind)
	if err != nil {
		return none, err
	}
	defer done()
	result, err := call(ctx)
	cause := serverCancelCause(ctx)
	if cause != nil {
		return none, cause
	}
	return result, err
}

// serverCancelCause returns the refusal with which the server ended a context, on draining or on
// revoking its identity. It returns nil if the context has not ended, or ended for another reason.
func serverCancelCause(ctx context.Context) error {
	cause, ok := errors.AsType[*lease.Error](context.Cause(ctx))
	if ok {
		return cause
	}
	return nil
}

// Header values are shared between answers, to spare the busiest routes their allocation.
var (
	typeJSON    = []string{wire.TypeJSON}
	typeProblem = []string{wire.TypeProblem}
	noStore     = []string{"no-store"}
	noSniff     = []string{"nosniff"}
)

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// putBuffer returns a buffer to the pool. One that grew for a large page is left to the garbage collector.
func putBuffer(buffer *bytes.Buffer) {
	if buffer.Cap() <= 2*lease.MaxBodyBytes {
		buffer.Reset()
		buffers.Put(buffer)
	}
}

func (x *exchange) setType(mediaType []string) {
	header := x.w.Header()
	header["Content-Type"], header["Cache-Control"], header["X-Content-Type-Options"] = mediaType, noStore, noSniff
}

// write sends a body with the exchange's status. An error means that nothing was sent.
func write[T any](x *exchange, mediaType []string, body *T) error {
	text := buffers.Get().(*bytes.Buffer)
	defer putBuffer(text)
	encoder := json.NewEncoder(text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(body); err != nil {
		return err
	}
	x.setType(mediaType)
	x.w.Header()["Content-Length"] = []string{strconv.Itoa(text.Len())}
	x.setWriteDeadline(time.Now().Add(x.server.timeouts.write))
	x.w.WriteHeader(x.status)
	_, _ = x.w.Write(text.Bytes()) // This fails only if the caller has gone or stopped reading.
	return nil
}
