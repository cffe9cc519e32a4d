package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/leasehold-dev/leasehold/internal/util/localhost"
	"github.com/leasehold-dev/leasehold/lease"
)

const (
	actionsURLVariable   = "ACTIONS_ID_TOKEN_REQUEST_URL"
	actionsTokenVariable = "ACTIONS_ID_TOKEN_REQUEST_TOKEN"

	tokenFetchTimeout = 15 * time.Second
	// tokenFetchPause follows a fetch that failed.
	tokenFetchPause = time.Second
)

// GitHubActions returns the source of a GitHub Actions job's own OIDC tokens for an audience. The job needs the
// permission id-token: write. Nothing is fetched before the first call.
//
// The next token is fetched in the background from half of the last one's life, so a short outage of GitHub delays no call.
func GitHubActions(audience string) (TokenSource, error) {
	if err := lease.CheckText("the audience", audience); err != nil {
		return nil, err
	}
	endpoint, credential := os.Getenv(actionsURLVariable), os.Getenv(actionsTokenVariable)
	if endpoint == "" || credential == "" {
		return nil, lease.Invalid("GitHub Actions has not set %s and %s: this has to run in a job that has the permission id-token: write",
			actionsURLVariable, actionsTokenVariable)
	}
	address, err := url.Parse(endpoint)
	if err != nil || !localhost.OrHTTPS(address) {
		return nil, lease.Invalid("%s is not an https URL", actionsURLVariable)
	}
	query := address.Query()
	query.Set("audience", audience)
	address.RawQuery = query.Encode()
	tokens := &tokenCache{fetch: func(ctx context.Context) (string, error) { return fetchActionsToken(ctx, address.String(), credential) }}
	return tokens.token, nil
}

func fetchActionsToken(ctx context.Context, address, credential string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return "", err
	}
	request.Header.Set("Authorization", "Bearer "+credential)
	request.Header.Set("Accept", "application/json")
	// The transport, unlike an http.Client, follows no redirect.
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	response, err := transport.RoundTrip(request) //nolint:bodyclose // decode closes it.
	if err != nil {
		return "", fmt.Errorf("GitHub Actions cannot be reached: %w", err)
	}
	var answer struct {
		Value string `json:"value"`
	}
	err = decode(response, smallAnswerBytes, &answer)
	switch {
	case response.StatusCode != http.StatusOK:
		return "", fmt.Errorf("GitHub Actions answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	case err != nil || answer.Value == "":
		return "", errors.New("GitHub Actions answered without a token")
	}
	return answer.Value, nil
}
