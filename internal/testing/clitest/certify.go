package clitest

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"

	"github.com/stretchr/testify/require"
)

// Certify writes FILE.crt and FILE.key. The certificate is for name and 127.0.0.1, and is its own authority.
func (u *User) Certify(file, name string) {
	u.tb.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(u.tb, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(u.tb, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(u.tb, err)
	u.Write(file+".crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})))
	u.Write(file+".key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
}
