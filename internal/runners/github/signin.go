package github

import (
	"context"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/runners/source"
	"github.com/leasehold-dev/leasehold/internal/util/textfile"
	"github.com/leasehold-dev/leasehold/lease"
)

const (
	maxKeyBytes = 64 << 10
	// renewBefore is how long before its expiry the service's token is replaced.
	renewBefore = time.Minute
	// assumedLife is that of a token whose expiry cannot be read, or has passed by this host's clock.
	assumedLife = 5 * time.Minute
	// An App's JWT is dated back, in case GitHub's clock is behind. GitHub takes none that lasts over 10 minutes.
	appTokenAge, appTokenLife = time.Minute, 9 * time.Minute
)

var errSignIn = errors.New("signing in")

// connection is the address of the Actions service, and the token to call it with.
type connection struct {
	URL   string `json:"url"`
	Token string `json:"token"`
}

// signIn is what came of the last try to sign in. It stands until a time, unless the credential's file changes.
type signIn struct {
	credential lease.Digest
	until      time.Time
	service    connection
	failure    error
}

type tokenReply struct {
	Token string `json:"token"`
}

// connect returns a connection other than the one that was refused. Calls share one sign-in, and for a moment its failure,
// so that a burst of them does not look like an attack to GitHub.
func (s *Source) connect(ctx context.Context, refused connection) (connection, error) {
	credential, err := s.readCredential()
	if err != nil {
		return connection{}, fmt.Errorf("%w: %w", errSignIn, err)
	}
	select {
	case s.signingIn <- struct{}{}:
		defer func() { <-s.signingIn }()
	case <-ctx.Done():
		return connection{}, ctx.Err()
	}
	last, digest := s.signIn, lease.DigestOf([]byte(credential))
	wasRefused := last.failure == nil && last.service == refused
	if last.credential == digest && time.Now().Before(last.until) && !wasRefused {
		return last.service, last.failure
	}
	service, err := s.signInWith(ctx, credential)
	switch {
	case err == nil:
		s.signIn = signIn{credential: digest, until: renewalOf(service.Token, time.Now()), service: service}
	case ctx.Err() == nil:
		s.signIn = signIn{credential: digest, until: time.Now().Add(s.pace.retry), failure: fmt.Errorf("%w: %w", errSignIn, err)}
	default:
		return connection{}, fmt.Errorf("%w: %w", errSignIn, err)
	}
	return s.signIn.service, s.signIn.failure
}

// SignIn implements [source.Source]. Other calls keep their connection, so a failure here disturbs none of them.
func (s *Source) SignIn(ctx context.Context) error {
	credential, err := s.readCredential()
	if err == nil {
		_, err = s.signInWith(ctx, credential)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", errSignIn, err)
	}
	return nil
}

func (s *Source) usesApp() bool { return s.set.GitHub.App != config.GitHubApp{} }

func (s *Source) readCredential() (string, error) {
	if s.usesApp() {
		return textfile.ReadText(s.set.GitHub.App.KeyFile, maxKeyBytes)
	}
	return source.ReadToken(s.set.GitHub.TokenFile)
}

// signInWith exchanges a token, or an App's key, for a registration token, and that for a connection.
func (s *Source) signInWith(ctx context.Context, credential string) (service connection, err error) {
	token, holder := credential, "the token"
	if s.usesApp() {
		holder = "the App"
		if token, err = s.installationToken(ctx, credential); err != nil {
			return connection{}, err
		}
	}
	registration, err := s.fetchToken(ctx, s.site.owner+"/actions/runners/registration-token", token)
	switch {
	case source.HasStatus(err, http.StatusUnauthorized):
		return connection{}, fmt.Errorf("%w; check that %s is right, and has neither expired nor been revoked", err, holder)
	case isRefusal(err):
		return connection{}, fmt.Errorf("%w; check github.url, and that %s has %s", err, holder, s.site.needs)
	case err != nil:
		return connection{}, err
	}
	// A new registration token may be refused until it has reached all of GitHub's servers.
	mayPass := func(err error) bool {
		return isTransient(err) || source.HasStatus(err, http.StatusUnauthorized) || source.HasStatus(err, http.StatusForbidden)
	}
	service, err = exchange[connection](ctx, s, source.Request{
		Method: http.MethodPost, URL: s.site.api + "/actions/runner-registration", Header: authorization("RemoteAuth", registration),
		Body: source.JSON(map[string]string{"url": s.set.URL(), "runner_event": "register"}),
	}, mayPass)
	switch {
	case isRefusal(err):
		return connection{}, fmt.Errorf("%w; check that Actions and self-hosted runners are enabled for %s", err, s.set.URL())
	case err == nil && (service.URL == "" || service.Token == ""):
		return connection{}, errors.New("GitHub has not named its Actions service; check github.url")
	}
	return service, err
}

func (s *Source) fetchToken(ctx context.Context, path, bearer string) (string, error) {
	request := source.Request{Method: http.MethodPost, URL: s.site.api + path, Header: authorization("Bearer", bearer)}
	request.Header.Set("Accept", "application/vnd.github+json")
	reply, err := exchange[tokenReply](ctx, s, request, isTransient)
	if err == nil && reply.Token == "" {
		err = fmt.Errorf("POST %s: the answer has no token; check github.url", path)
	}
	return reply.Token, err
}

func (s *Source) installationToken(ctx context.Context, keyText string) (string, error) {
	app := s.set.GitHub.App
	assertion, err := appToken(app.ClientID, keyText, time.Now())
	if err != nil {
		return "", fmt.Errorf("%s: %w", app.KeyFile, err)
	}
	token, err := s.fetchToken(ctx, fmt.Sprintf("/app/installations/%d/access_tokens", app.Installation), assertion)
	switch {
	case source.HasStatus(err, http.StatusUnauthorized):
		return "", fmt.Errorf("%w; check app.client_id, that app.key_file is a key of that App, and this host's clock", err)
	case isRefusal(err):
		return "", fmt.Errorf("%w; check app.installation, and that the App is still installed there", err)
	}
	return token, err
}

// appToken returns the JWT by which an App proves who it is.
func appToken(clientID, keyText string, now time.Time) (string, error) {
	key, err := parseKey(keyText)
	if err != nil {
		return "", err
	}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: key}, new(jose.SignerOptions).WithType("JWT"))
	if err != nil {
		return "", err
	}
	issued := now.Add(-appTokenAge)
	claims := jwt.Claims{Issuer: clientID, IssuedAt: jwt.NewNumericDate(issued), Expiry: jwt.NewNumericDate(issued.Add(appTokenLife))}
	return jwt.Signed(signer).Claims(claims).Serialize()
}

func parseKey(text string) (*rsa.PrivateKey, error) {
	block, _ := pem.Decode([]byte(text))
	if block != nil {
		if key, err := x509.ParsePKCS1PrivateKey(block.Bytes); err == nil {
			return key, nil
		}
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes) // It is nil after an error.
		if key, isRSA := parsed.(*rsa.PrivateKey); isRSA {
			return key, nil
		}
	}
	return nil, errors.New("it holds no RSA private key in PEM without a passphrase, such as the .pem file that GitHub makes for an App")
}

// renewalOf returns when to replace a token that was issued now.
func renewalOf(token string, now time.Time) time.Time {
	life := assumedLife
	var claims jwt.Claims
	parsed, err := jwt.ParseSigned(token, []jose.SignatureAlgorithm{jose.RS256, jose.ES256, jose.HS256})
	if err == nil && parsed.UnsafeClaimsWithoutVerification(&claims) == nil && claims.Expiry.Time().After(now) {
		life = claims.Expiry.Time().Sub(now)
	}
	return now.Add(max(life-renewBefore, life/2))
}
