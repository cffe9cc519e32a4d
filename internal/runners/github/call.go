package github

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/leasehold-dev/leasehold/internal/runners/source"
	"github.com/leasehold-dev/leasehold/internal/util/sleep"
)

const (
	apiVersion = "6.0-preview"
	// maxTries is how often one call is sent while its failure may pass.
	maxTries = 3
)

// call is a request to the Actions service.
type call struct {
	method, path string
	query        url.Values
	body         []byte
	// once says that the call is not sent again when its answer is lost.
	once bool
}

// noReply is the answer to a call of which only the status matters.
type noReply struct{}

// list is how the service answers a search.
type list[T any] struct {
	Count *int `json:"count"`
	Value []T  `json:"value"`
}

// send calls the service. If its token is refused, it signs in again.
func send[Reply any](ctx context.Context, s *Source, c call) (reply Reply, err error) {
	var service connection
	for range 2 {
		if service, err = s.connect(ctx, service); err != nil {
			return reply, err
		}
		mayPass := isTransient
		if c.once {
			mayPass = func(error) bool { return false }
		}
		reply, err = exchange[Reply](ctx, s, service.request(c, service.Token), mayPass)
		if !source.HasStatus(err, http.StatusUnauthorized) {
			break
		}
	}
	return reply, err
}

// search returns what the service has found. An answer that is no list does not pass for an empty one.
func search[T any](ctx context.Context, s *Source, path string, query url.Values) ([]T, error) {
	found, err := send[list[T]](ctx, s, call{method: http.MethodGet, path: path, query: query})
	if err == nil && found.Count == nil {
		err = fmt.Errorf("GET %s: the answer is not a list", path)
	}
	return found.Value, err
}

func (c connection) request(to call, token string) source.Request {
	query := url.Values{"api-version": {apiVersion}}
	address, err := url.Parse(c.URL)
	if err != nil {
		address = &url.URL{} // The call then fails.
	}
	maps.Copy(query, address.Query())
	maps.Copy(query, to.query)
	address = address.JoinPath(to.path)
	address.RawQuery = query.Encode()
	return source.Request{Method: to.method, URL: address.String(), Header: authorization("Bearer", token), Body: to.body}
}

func authorization(scheme, token string) http.Header {
	return http.Header{"Authorization": {scheme + " " + token}}
}

// exchange sends a request, and again after a pause for as long as its failure may pass.
func exchange[Reply any](ctx context.Context, s *Source, request source.Request, mayPass func(error) bool) (Reply, error) {
	for try := 1; ; try++ {
		reply, err := source.Call[Reply](ctx, &s.client, request)
		if err != nil && try < maxTries && mayPass(err) && sleep.For(ctx, s.pace.retry<<(try-1)) {
			continue
		}
		refusal, ok := errors.AsType[*source.StatusError](err)
		if ok {
			// A proxy's error page may quote the request.
			_, token, _ := strings.Cut(request.Header.Get("Authorization"), " ")
			if quotesPart(refusal.Message, token) {
				return reply, &source.StatusError{Call: refusal.Call, Status: refusal.Status, Type: refusal.Type}
			}
		}
		return reply, err
	}
}

// quotesPart reports whether a text, which may have been cut short, has the start of a token.
func quotesPart(text, token string) bool {
	const telling = 12
	return token != "" && strings.Contains(text, token[:min(len(token), telling)])
}

// isTransient reports whether a call broke off, or met an error of the server's. One that timed out has waited enough.
func isTransient(err error) bool {
	refusal, ok := errors.AsType[*source.StatusError](err)
	if ok {
		return refusal.Status >= http.StatusInternalServerError
	}
	return !errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, context.Canceled)
}

// isRefusal reports whether the server has understood a call, and will not do it.
func isRefusal(err error) bool {
	refusal, ok := errors.AsType[*source.StatusError](err)
	return ok && refusal.Status/100 == 4 && refusal.Status != http.StatusTooManyRequests && refusal.Status != http.StatusUnauthorized
}

// isException reports whether the service has answered with an exception. Its full name has a namespace and an assembly.
func isException(err error, name string) bool {
	refusal, ok := errors.AsType[*source.StatusError](err)
	return ok && strings.Contains(refusal.Type, name)
}

// isNotFound reports whether the service lacks what a call named. A 404 while signing in says nothing of that.
func isNotFound(err error) bool {
	return source.HasStatus(err, http.StatusNotFound) && !errors.Is(err, errSignIn)
}
