package client

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4/jwt"
)

// tokenCache keeps a signed token, and fetches the next before it expires. It runs one fetch at a time.
type tokenCache struct {
	fetch func(context.Context) (string, error)

	mu      sync.Mutex
	current string
	// usableUntil leaves a request time to arrive before the token expires.
	usableUntil time.Time
	nextFetch   time.Time
	// err is why the last fetch failed.
	err error
	// fetched is closed when the fetch that is under way ends. It is nil if there is none.
	fetched chan struct{}
}

func (c *tokenCache) token(ctx context.Context) (string, error) {
	fetched := c.fetchIfDue()
	if fetched != nil {
		select {
		case <-fetched:
		case <-ctx.Done():
			return "", context.Cause(ctx)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err != nil && !c.isUsable() {
		return "", c.err
	}
	return c.current, nil
}

func (c *tokenCache) isUsable() bool { return time.Now().Before(c.usableUntil) }

// fetchIfDue starts a fetch if it is time for one. It returns the fetch to wait for, or nil if there is no need or no fetch.
func (c *tokenCache) fetchIfDue() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fetched == nil && !time.Now().Before(c.nextFetch) {
		c.fetched = make(chan struct{})
		go c.runFetch()
	}
	if c.isUsable() {
		return nil
	}
	return c.fetched
}

func (c *tokenCache) runFetch() {
	ctx, cancel := context.WithTimeout(context.Background(), tokenFetchTimeout)
	defer cancel()
	started := time.Now()
	token, err := c.fetch(ctx)
	var life time.Duration
	if err == nil {
		life, err = lifeOf(token)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.fetched)
	c.fetched, c.err = nil, err
	if err != nil {
		c.nextFetch = time.Now().Add(tokenFetchPause)
		return
	}
	c.current, c.nextFetch, c.usableUntil = token, started.Add(life/2), started.Add(life*9/10)
}

// lifeOf returns how long a token that was just issued lasts. It goes by the token's own iat and exp, so that a
// wrong clock on this machine does not matter. An issuer may backdate iat, so a shorter time by this clock wins.
func lifeOf(token string) (time.Duration, error) {
	var claims jwt.Claims
	parsed, err := parseJWT(token)
	if err == nil {
		err = parsed.UnsafeClaimsWithoutVerification(&claims)
	}
	if err != nil || claims.Expiry == nil {
		return 0, errors.New("the token that was fetched is not a JWT with an expiry")
	}
	expiry := claims.Expiry.Time()
	life, left := expiry.Sub(claims.IssuedAt.Time()), time.Until(expiry)
	if left > 0 {
		life = min(life, left)
	}
	return min(max(life, time.Second), time.Hour), nil
}
