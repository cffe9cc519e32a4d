package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/leasehold-dev/leasehold/internal/server/wire"
	"github.com/leasehold-dev/leasehold/lease"
)

const (
	// lastServerTimeout is for the last server that a call tries. There is no other to turn to, so it
	// gets more time than a replica needs to report that it cannot reach etcd.
	lastServerTimeout = 30 * time.Second
	// maxAnswerBytes is more than the largest page of the largest leases.
	maxAnswerBytes  = 1 << 30
	maxProblemBytes = 64 << 10
	// An answer of up to smallAnswerBytes is read into a buffer of exactly its announced size.
	smallAnswerBytes = 64 << 10
)

// call is one request, which may be sent to several servers.
type call struct {
	method string
	// target is the escaped path, and the query.
	target string
	secret lease.Secret
	wait   time.Duration
	body   []byte
	// err is why the call cannot be sent.
	err error
}

// newCall fills each {} of a path with an escaped segment.
func newCall(method, path string, segments ...string) call {
	request := call{method: method, target: path}
	for _, segment := range segments {
		if segment == "" {
			request.err = lease.Invalid("a lease, pool, worker or run is missing")
		}
		if segment == "." || segment == ".." {
			segment = strings.Repeat("%2E", len(segment))
		} else {
			segment = url.PathEscape(segment)
		}
		request.target = strings.Replace(request.target, "{}", segment, 1)
	}
	return request
}

// refuseIf makes the call fail with err, unsent, if err is not nil. The client has to check text itself:
// encoding JSON silently changes text that is not UTF-8, so the server would not see the fault.
func (request call) refuseIf(err error) call {
	if err != nil {
		request.err = err
	}
	return request
}

func (request call) withSecret(secret lease.Secret) call {
	request.secret = secret
	return request
}

// withWait lets the server delay its answer until there is news. It cuts a long wait to the server's limit, since a wait may always return early.
func (request call) withWait(wait time.Duration) call {
	if wait > 0 {
		request.wait = min(wait, lease.MaxWait)
		request.target += "?wait=" + url.QueryEscape(request.wait.String())
	}
	return request
}

// withAfter asks for the page that follows another, given that one's Next. With "" it asks for the first.
func (request call) withAfter(next string) call {
	if next != "" {
		request.target += "?after=" + url.QueryEscape(next)
	}
	return request
}

func withBody[T any](request call, body T) call {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(body); err != nil && request.err == nil {
		request.err = lease.Invalid("the request cannot be written as JSON: %v", err)
	}
	request.body = bytes.TrimSpace(text.Bytes())
	return request
}

// send makes a call and decodes its answer.
func send[T any](ctx context.Context, c *Client, request call) (T, error) {
	var answer T
	if request.err != nil {
		return answer, request.err
	}
	err := c.tryServers(ctx, func(server string, timeout time.Duration) *lease.Error {
		ctx, cancel := context.WithTimeout(ctx, request.wait+timeout)
		defer cancel()
		response, failure := c.open(ctx, server, request, wire.TypeJSON) //nolint:bodyclose // decode closes it.
		if failure != nil {
			return failure
		}
		var decoded T
		if err := decode(response, maxAnswerBytes, &decoded); err != nil {
			return unreachable(server, err)
		}
		info, ok := any(&decoded).(*lease.Info)
		if ok {
			info.Repeated = response.Header.Get(wire.HeaderRepeated) == "true"
		}
		answer = decoded
		return nil
	})
	return answer, err
}

// tryServers tries each server at most once, starting with the preferred one. It stops at a success or
// a refusal, which every server would give alike. If all are unavailable, it returns the most informative failure.
func (c *Client) tryServers(ctx context.Context, try func(server string, timeout time.Duration) *lease.Error) error {
	if ctx.Err() != nil {
		return &lease.Error{Kind: lease.ErrUnavailable, Reason: lease.ReasonUnreachable, Message: "the call was not sent", Cause: context.Cause(ctx)}
	}
	var reported *lease.Error
	first, count := c.preferred.Load(), int64(len(c.servers))
	for n := range count {
		at, timeout := (first+n)%count, c.callTimeout
		if n == count-1 {
			timeout = lastServerTimeout
		}
		failure := try(c.servers[at], timeout)
		switch {
		case failure == nil:
			return nil
		case failure.Kind != lease.ErrUnavailable, errors.Is(ctx.Err(), context.Canceled):
			return failure
		}
		// Prefer the next server before checking the deadline, so that the next call also avoids a server that used up all of this one's time.
		c.preferred.CompareAndSwap(at, (at+1)%count)
		if ctx.Err() != nil {
			return failure
		}
		if reported == nil || informativeness(failure) > informativeness(reported) {
			reported = failure
		}
	}
	return reported
}

// informativeness ranks the failures of several servers. A replica that can never serve the call ranks
// lowest: a holder gives up on that error, although the right replica may only be restarting. Next is a
// server that was not reached, and highest is one that said why it is unavailable.
func informativeness(failure *lease.Error) int {
	switch {
	case failure.Reason == lease.ReasonPoolNotServed, failure.Reason == lease.ReasonConfig, failure.Reason == lease.ReasonStoreRefused:
		return 0
	case failure.Cause != nil:
		return 1
	}
	return 2
}

// open sends a call to one server, and returns its response if that is a success of the wanted type. If the
// server refuses the token and the source has another by then, it sends the call once more.
func (c *Client) open(ctx context.Context, server string, request call, accept string) (*http.Response, *lease.Error) {
	token, failure := c.token(ctx)
	if failure != nil {
		return nil, failure
	}
	response, failure := c.roundTrip(ctx, server, request, accept, token)
	if !isTokenRefusal(failure) {
		return response, failure
	}
	next, sourceFailure := c.token(ctx)
	switch {
	case sourceFailure != nil:
		return nil, sourceFailure
	case next == token:
		return nil, c.tokenRefusal(request, token, failure)
	}
	response, failure = c.roundTrip(ctx, server, request, accept, next)
	if isTokenRefusal(failure) {
		return nil, c.tokenRefusal(request, next, failure)
	}
	return response, failure
}

// isTokenRefusal is false for a wait that ended because its token expired. That is unavailable, and the caller starts the next wait.
func isTokenRefusal(failure *lease.Error) bool {
	return failure != nil && failure.Kind == lease.ErrDenied && failure.Reason == lease.ReasonUnauthenticated
}

func (c *Client) roundTrip(ctx context.Context, server string, request call, accept, token string) (*http.Response, *lease.Error) {
	httpRequest, err := http.NewRequestWithContext(ctx, request.method, server+request.target, bytes.NewReader(request.body))
	if err != nil {
		return nil, unreachable(server, err)
	}
	setHeaders(httpRequest.Header, request, accept, token)
	// The transport, unlike an http.Client, follows no redirect.
	response, err := c.transport.RoundTrip(httpRequest)
	if err != nil {
		return nil, unreachable(server, err)
	}
	if response.StatusCode/100 != 2 || !hasType(response, accept) {
		return nil, refusalOf(server, response)
	}
	return response, nil
}

func setHeaders(header http.Header, request call, accept, token string) {
	// A header with a nil value is not sent. An Idempotency-Key, even a nil one, lets the transport
	// resend the request if the server had just closed the connection.
	header["Idempotency-Key"], header["User-Agent"] = nil, nil
	if token != "" {
		header["Authorization"] = []string{"Bearer " + token}
	}
	if !request.secret.IsZero() {
		header[wire.HeaderSecret] = []string{request.secret.Reveal()}
	}
	if request.body != nil {
		header["Content-Type"] = []string{wire.TypeJSON}
	}
	if accept != wire.TypeJSON {
		header["Accept"] = []string{accept}
	}
}

func hasType(response *http.Response, mediaType string) bool {
	have, _, _ := strings.Cut(response.Header.Get("Content-Type"), ";")
	return have == mediaType
}

// decode reads the body to its end, so that the connection can be used again.
func decode[T any](response *http.Response, limit int64, into *T) error {
	defer func() { _ = response.Body.Close() }()
	var text []byte
	var err error
	size := response.ContentLength
	if size >= 0 && size <= smallAnswerBytes {
		text = make([]byte, size)
		_, err = io.ReadFull(response.Body, text)
	} else {
		text, err = io.ReadAll(io.LimitReader(response.Body, limit))
	}
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

// refusalOf returns the error in a response. If the body is not one of Leasehold's problems, as with a
// proxy's error page, the server counts as unreachable.
func refusalOf(server string, response *http.Response) *lease.Error {
	var problem wire.Problem
	if err := decode(response, maxProblemBytes, &problem); err == nil && problem.Kind != "" && problem.Reason != "" {
		return problem.Err()
	}
	if response.StatusCode/100 == 3 {
		return unreachable(server, fmt.Errorf("it answered with a redirect (%d), which is never followed", response.StatusCode))
	}
	return unreachable(server, fmt.Errorf("it answered %d %s, and not as Leasehold does; check the URL, and whether it should be https",
		response.StatusCode, http.StatusText(response.StatusCode)))
}

func unreachable(server string, cause error) *lease.Error {
	return &lease.Error{Kind: lease.ErrUnavailable, Reason: lease.ReasonUnreachable, Message: "cannot reach Leasehold at " + server, Cause: cause}
}
