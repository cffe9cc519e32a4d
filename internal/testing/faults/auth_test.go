package faults

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/leasehold-dev/leasehold/internal/etcd/conn"
	"github.com/leasehold-dev/leasehold/internal/etcd/roles"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/testing/clitest"
)

const (
	etcdName = "etcd"
	rootUser = "root"
	// nobody has a certificate and is no user of etcd's, so whoever shows that has to log in.
	nobody = "nobody"
	// authorities is the file with every certificate, each of which is its own authority.
	authorities  = "authorities.crt"
	passwordFile = "password"
	password     = "a password for this run"
)

// credentials is a directory with the certificates and the password of a run.
type credentials struct{ *clitest.User }

func newCredentials(t *testing.T) credentials {
	c := credentials{clitest.NewUser(t)}
	var all strings.Builder
	for _, name := range []string{etcdName, rootUser, nobody, roles.RuntimeName, roles.OperatorName} {
		c.Certify(name, name)
		all.WriteString(c.Read(name + ".crt"))
	}
	c.Write(authorities, all.String())
	c.Write(passwordFile, password)
	return c
}

func (c credentials) cert(name string) string { return c.Path(name + ".crt") }
func (c credentials) key(name string) string  { return c.Path(name + ".key") }

func (c credentials) byCertificate(user string, endpoints ...string) conn.Options {
	return conn.Options{Endpoints: endpoints, CACert: c.cert(etcdName), Cert: c.cert(user), Key: c.key(user)}
}

// byPassword gives a client that has a token, which it has to get again whenever etcd has forgotten it.
func (c credentials) byPassword(user string, endpoints ...string) conn.Options {
	options := c.byCertificate(nobody, endpoints...)
	options.User, options.PasswordFile = user, c.Path(passwordFile)
	// A replica exits if it cannot log in at its start, which may be while etcd still recovers on a busy machine.
	options.DialTimeout = waitTimeout
	return options
}

// rootShell runs commands as etcd's root.
func (c credentials) rootShell(endpoints []string) *clitest.User {
	return c.With("ETCDCTL_ENDPOINTS", strings.Join(endpoints, ",")).With("ETCDCTL_DIAL_TIMEOUT", "1m").
		With("ETCDCTL_CACERT", c.cert(etcdName)).With("ETCDCTL_CERT", c.cert(rootUser)).With("ETCDCTL_KEY", c.key(rootUser))
}

// enableAuth has admin's program set up the roles, gives each a user of its name, and turns authentication on.
func (s *suite) enableAuth(admin *clitest.User) {
	args := []string{"roles"}
	for _, pool := range slices.Sorted(maps.Keys(s.jobs)) {
		args = append(args, "--pools="+string(pool))
	}
	admin.Run(args...)
	root := s.members[0].direct
	ctx, cancel := context.WithTimeout(s.t.Context(), waitTimeout)
	defer cancel()
	for _, user := range []string{rootUser, roles.RuntimeName, roles.OperatorName} {
		_, err := root.UserAdd(ctx, user, password)
		require.NoError(s.t, err)
		_, err = root.UserGrantRole(ctx, user, user)
		require.NoError(s.t, err)
	}
	_, err := root.AuthEnable(ctx)
	require.NoError(s.t, err)
	s.awaitEtcd()
	_, err = dial(s.t, s.credentials.byCertificate(roles.RuntimeName, s.members[0].endpoint)).Put(ctx, string(keys.ConfigVersion), "")
	require.ErrorIs(s.t, err, rpctypes.ErrPermissionDenied, "a replica may write the config")
}
