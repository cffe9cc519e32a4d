// Package oidc tests signing in with an issuer's tokens, on the real program. Every issuer runs on loopback.
package oidc
