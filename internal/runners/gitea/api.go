package gitea

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/runners/source"
	"github.com/leasehold-dev/leasehold/lease"
)

// api calls Gitea's REST API for one organisation.
type api struct {
	client source.Client
	// address is the server's, and actions the path under which the organisation's jobs and runners are.
	address, actions string
	tokenFile        string
	// checked is the digest of the last token that passed [api.checkAccess].
	checked atomic.Pointer[lease.Digest]
}

func newAPI(where config.Gitea) *api {
	return &api{address: strings.TrimRight(where.URL, "/"), actions: "/orgs/" + url.PathEscape(where.Org) + "/actions", tokenFile: where.TokenFile}
}

func (a *api) readToken() (string, error) {
	token, err := source.ReadToken(a.tokenFile)
	if err != nil {
		return "", fmt.Errorf("reading gitea.token_file: %w", err)
	}
	return token, nil
}

// call makes a call that has no body. The path starts below /api/v1.
func call[Reply any](ctx context.Context, a *api, method, path string) (reply Reply, err error) {
	token, err := a.readToken()
	if err != nil {
		return reply, err
	}
	reply, err = source.Call[Reply](ctx, &a.client, source.Request{
		Method: method, URL: a.address + "/api/v1" + path, Header: http.Header{"Authorization": {"token " + token}},
	})
	return reply, explain(err, token, apiAdvice)
}

// checkAccess tries, once for each token, the calls that would otherwise fail only when the first job comes or ends.
func (a *api) checkAccess(ctx context.Context) error {
	token, err := a.readToken()
	if err != nil {
		return err
	}
	digest := lease.DigestOf([]byte(token))
	last := a.checked.Load()
	if last != nil && *last == digest {
		return nil
	}
	for _, path := range []string{a.actions + "/jobs?status=queued&page=1&limit=1", "/repos/search?page=1&limit=1"} {
		if _, err := call[struct{}](ctx, a, http.MethodGet, path); err != nil {
			return err
		}
	}
	a.checked.Store(&digest)
	return nil
}

func apiAdvice(status int) string {
	switch {
	case status == http.StatusUnauthorized:
		return "check that gitea.token_file holds an access token that has not been deleted"
	case status == http.StatusForbidden:
		return "check that the token is an owner's of the organisation, with the scopes write:organization and read:repository"
	case status == http.StatusNotFound:
		return "check gitea.url and gitea.org, and that Gitea is 1.25 or later"
	case status/100 == 3:
		return "check that gitea.url is Gitea's ROOT_URL, since no redirect is followed"
	default:
		return ""
	}
}

// explain adds to a refusal what to check, and takes out of it the credential that the call had.
func explain(err error, credential string, advice func(status int) string) error {
	refusal, ok := errors.AsType[*source.StatusError](err)
	if !ok {
		return err
	}
	explained := *refusal
	explained.Message = strings.ReplaceAll(refusal.Message, credential, "[token]")
	if strings.HasPrefix(explained.Message, "<") {
		explained.Message = "" // The start of a web page says nothing.
	}
	words := advice(refusal.Status)
	if words != "" {
		explained.Message = strings.TrimPrefix(explained.Message+"; "+words, "; ")
	}
	return &explained
}

func isNotFound(err error) bool { return source.HasStatus(err, http.StatusNotFound) }
