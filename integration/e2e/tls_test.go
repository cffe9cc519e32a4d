package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/internal/clitest"
	"github.com/leasehold-dev/leasehold/lease"
)

// certify writes FILE.crt and FILE.key. The certificate is its own authority.
func certify(t *testing.T, u *clitest.User, file, name string) {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	u.Write(file+".crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})))
	u.Write(file+".key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
}

func TestTheAPIOverTLSTakesTokensAndCertificates(t *testing.T) {
	u := newUser(t)
	certify(t, u, "api", "api")
	certify(t, u, "robot", "robot")
	certify(t, u, "stranger", "robot")
	u.Write("first.crt", u.Read("api.crt"))
	identities := "identities:\n" + identity(t, u, "ops", "read") + "  - {name: robot, cert_name: robot, grants: [acquire]}\n"
	server := serveConfig(u, releasePool("default", 1)+identities, "--tls-cert=api.crt", "--tls-key=api.key", "--client-ca=robot.crt")
	require.True(t, strings.HasPrefix(server.URL, "https://"), server.URL)
	refused(t, u.Try("status", "--token-file=ops.token"), 69, "LEASEHOLD_CACERT")

	u = u.With("LEASEHOLD_CACERT", "first.crt")
	refused(t, u.Try("status"), 77, "LEASEHOLD_TOKEN")
	refused(t, u.Try("status", "--client-cert=stranger.crt", "--client-key=stranger.key"), 69, "cannot reach")
	u.Run("run", "--client-cert=robot.crt", "--client-key=robot.key", "true")
	ops := u.With("LEASEHOLD_TOKEN", u.Read("ops.token"))
	ended := leasesIn(t, ops, lease.StateEnded)
	require.Len(t, ended, 1)
	assert.EqualValues(t, "robot", ended[0].Holder)
	refused(t, ops.Try("run", "true"), 77, "no_grant")

	certify(t, u, "api", "api")
	clitest.Until(t, "the renewed certificate is served", func() bool { return ops.Try("status", "--cacert=api.crt").Code == 0 })
	assert.NotContains(t, server.Stderr(), strings.TrimSpace(u.Read("ops.token")))
}
