// Package idtoken verifies the signed tokens of OIDC identities, and finds the one identity that a token stands for.
//
// go-oidc discovers an issuer and checks a token. The keys are cached here, because its own cache never drops a
// key, and fetches again for every bad token. Nothing is fetched until a token needs it, and only from an issuer
// that the config names.
//
// No refusal holds text from the token.
package idtoken

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"go.uber.org/zap"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/lease"
)

// clockSkew is how long after its exp a token is still accepted.
const clockSkew = 5 * time.Second

// Caller is who a verified token stands for.
type Caller struct {
	Identity lease.Actor
	// Tenant and Workspace are those of the token's claims, or else the identity's own.
	Tenant    lease.Tenant
	Workspace lease.Workspace
	// ValidUntil is when the token stops being accepted.
	ValidUntil time.Time
}

// Verifier checks tokens against the OIDC identities of one version of the config. It is safe for concurrent use.
type Verifier struct {
	// byIssuer has several entries for an issuer whose identities take their keys from different places. Two
	// Kubernetes clusters, for example, can have the same name as issuers.
	byIssuer map[string][]*signer
	bySource map[keySource]*signer
}

// signer is one source of keys, with the identities that trust it.
type signer struct {
	issuer string
	keys   *keyCache
	rules  []rule
}

// NewVerifier returns the verifier of some identities, and ignores those that do not use OIDC. It takes the cached
// keys over from the old verifier, if there is one, so that an apply neither causes a fetch nor loses keys in an outage.
func NewVerifier(identities []config.Identity, old *Verifier, logger *zap.Logger) *Verifier {
	v := &Verifier{byIssuer: map[string][]*signer{}, bySource: map[keySource]*signer{}}
	for i := range identities {
		identity := &identities[i]
		if identity.OIDC.IsZero() {
			continue
		}
		s := v.signerOf(sourceOf(identity.OIDC), old, logger)
		s.rules = append(s.rules, rule{identity})
	}
	return v
}

func (v *Verifier) signerOf(source keySource, old *Verifier, logger *zap.Logger) *signer {
	s, ok := v.bySource[source]
	if ok {
		return s
	}
	s = &signer{issuer: source.issuer}
	if old != nil && old.bySource[source] != nil {
		s.keys = old.bySource[source].keys
	} else {
		s.keys = source.newCache(logger.With(zap.String("issuer", source.issuer)))
	}
	v.bySource[source] = s
	v.byIssuer[source.issuer] = append(v.byIssuer[source.issuer], s)
	return s
}

// Handles reports whether a bearer token is one for [Verifier.Verify]: it has the form of a JWT, and some identity uses OIDC.
func (v *Verifier) Handles(token string) bool {
	return len(v.bySource) > 0 && strings.Count(token, ".") == 2
}

// Verify returns who a token stands for. Its error is a [*lease.Error]: a denial, or [lease.ErrUnavailable] if the
// answer depends on keys that cannot be had.
func (v *Verifier) Verify(ctx context.Context, text string) (Caller, error) {
	// Until the signature has been verified, the claims only choose the keys to try.
	token, err := parseToken(text)
	if err != nil {
		return Caller{}, err
	}
	issuer, _ := token.claims.text("iss")
	signers := v.byIssuer[issuer]
	if len(signers) == 0 {
		return Caller{}, refuse("no identity trusts the token's issuer")
	}
	var accepted []rule
	var validUntil time.Time
	var refusal error
	for _, s := range signers {
		matching := s.matching(token.claims)
		if len(matching) == 0 {
			continue
		}
		until, err := s.verify(ctx, token)
		switch {
		case err == nil:
			accepted, validUntil = append(accepted, matching...), until
		case errors.Is(err, lease.ErrUnavailable):
			// Even if another identity accepts the token, this one might too.
			return Caller{}, err
		default:
			refusal = mostTelling(refusal, err)
		}
	}
	switch {
	case len(accepted) == 1:
		return accepted[0].caller(token.claims, validUntil)
	case len(accepted) > 1:
		return Caller{}, refuse("the token matches more than one identity; an operator has to make their claims differ")
	case refusal != nil:
		return Caller{}, refusal
	}
	return Caller{}, explainMismatch(ctx, signers, token)
}

// explainMismatch refuses a token that matches no identity. Only the bearer of a genuine token is told so, or
// anybody could find out with forged ones what the config matches.
func explainMismatch(ctx context.Context, signers []*signer, token *parsedToken) error {
	var refusal error
	for _, s := range signers {
		_, err := s.verify(ctx, token)
		if err != nil {
			refusal = mostTelling(refusal, err)
			continue
		}
		hasAudience := slices.ContainsFunc(s.rules, func(r rule) bool { return r.isAudienceOf(token.claims) })
		if !hasAudience {
			return refuse("no identity of the token's issuer has the token's audience")
		}
		return refuse("no identity matches the token's claims")
	}
	return refusal
}

// mostTelling chooses between the refusals of two signers. It prefers any other to a wrong signature, which every signer
// but the token's own reports.
func mostTelling(earlier, later error) error {
	if earlier == nil || errors.Is(earlier, errSignature) {
		return later
	}
	return earlier
}

// matching returns the rules that the claims meet. It stops at two, which is already one too many.
func (s *signer) matching(claims claims) []rule {
	var found []rule
	for i := 0; i < len(s.rules) && len(found) < 2; i++ {
		if s.rules[i].isMetBy(claims) {
			found = append(found, s.rules[i])
		}
	}
	return found
}

var tokenChecks = &oidc.Config{
	SupportedSigningAlgs: []string{oidc.RS256, oidc.ES256, oidc.EdDSA},
	// Each identity has its own audience, which its rule matches.
	SkipClientIDCheck: true,
	Now:               func() time.Time { return time.Now().Add(-clockSkew) },
}

// verify checks a token's signature, issuer and times, and returns when it stops being accepted.
func (s *signer) verify(ctx context.Context, token *parsedToken) (validUntil time.Time, err error) {
	signature := &signatureCheck{keys: s.keys, token: token}
	verified, err := oidc.NewVerifier(s.issuer, signature, tokenChecks).Verify(ctx, token.text)
	expired, isExpired := errors.AsType[*oidc.TokenExpiredError](err)
	switch {
	case err == nil:
		return verified.Expiry.Add(clockSkew), nil
	case signature.err != nil:
		return time.Time{}, signature.err
	case isExpired && expired.Expiry.IsZero():
		return time.Time{}, refuse("the token has no exp claim, and so would never expire")
	case isExpired:
		return time.Time{}, refuse("the token has expired")
	}
	return time.Time{}, refuse("the token is not valid yet, or one of its standard claims has the wrong type")
}

// signatureCheck is the [oidc.KeySet] for one token. It keeps its result, of which go-oidc passes on only the text.
type signatureCheck struct {
	keys  *keyCache
	token *parsedToken
	err   error
}

// VerifySignature implements [oidc.KeySet]. It gives go-oidc only the standard claims, because go-oidc reads names
// in any letter case, and would take a claim "EXP" for the token's exp.
func (c *signatureCheck) VerifySignature(ctx context.Context, _ string) (payload []byte, err error) {
	_, c.err = c.keys.verify(ctx, c.token.signed)
	if c.err != nil {
		return nil, c.err
	}
	return json.Marshal(c.token.claims.standard())
}

var (
	errMalformed = refuse("the token is not a JWT that is signed with RS256, ES256 or EdDSA")
	errSignature = refuse("no current key of the token's issuer verifies its signature")
	errNoKeys    = &lease.Error{
		Kind: lease.ErrUnavailable, Reason: lease.ReasonUnreachable,
		Message: "the keys of the token's issuer cannot be had at the moment; the replica's log has the cause",
	}
)

func refuse(format string, args ...any) error {
	return &lease.Error{Kind: lease.ErrDenied, Reason: lease.ReasonUnauthenticated, Message: fmt.Sprintf(format, args...)}
}
