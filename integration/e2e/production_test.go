package e2e

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/coordinator/client"
	"github.com/leasehold-dev/leasehold/internal/clitest"
	"github.com/leasehold-dev/leasehold/internal/contract"
	"github.com/leasehold-dev/leasehold/internal/doctest"
	"github.com/leasehold-dev/leasehold/internal/doctor"
	"github.com/leasehold-dev/leasehold/internal/testbin"
)

// productionShell stands in for the person who types each password, and for a second terminal.
const productionShell = "```sh\n" + `export ETCDCTL_DIAL_TIMEOUT=1m ETCDCTL_COMMAND_TIMEOUT=1m
etcdctl() {
	if [ "$1 $2" = "user add" ]; then command etcdctl "$@" --interactive=false <"$3.pw"; else command etcdctl "$@"; fi
}
replica() {
	mkfifo started
	leasehold "$@" --output json >started 2>replica.log &
	read -r addresses <started || { cat replica.log; false; }
	export LEASEHOLD_SERVER=$(echo "$addresses" | cut -d'"' -f4) LEASEHOLD_CACERT=api.pem
}
` + "```\n"

const useTheReplica = "```sh\n" + `leasehold run --token-file ops.token --pool ci -- true
` + "```\n"

func startEtcdWithTLS(t *testing.T, u *clitest.User, flags ...string) (endpoint string) {
	u.AddEtcdctl()
	certify(t, u, "etcd", "etcd")
	flags = append(flags, "--cert-file="+u.Path("etcd.crt"), "--key-file="+u.Path("etcd.key"), "--bcrypt-cost=4")
	return "https://" + testbin.StartEtcdProcess(t, flags...).Endpoint
}

func TestTheProductionGuideWorksAsWritten(t *testing.T) {
	u := newUser(t)
	endpoint := startEtcdWithTLS(t, u)
	certify(t, u, "api", "api")
	u.Write("api.pem", u.Read("api.crt"))
	for _, name := range []string{"root", "replica", "oncall"} {
		u.Write(name+".pw", "password-of-"+name+"\n")
	}
	u.Write("leasehold.yaml", "pools:\n"+releasePool("ci", 1)+releasePool("gpu", 1)+"identities:\n"+identity(t, u, "ops", "acquire"))

	guide, err := os.ReadFile("../../docs/guides/production.md")
	require.NoError(t, err)
	page := string(guide)
	for written, here := range map[string]string{
		"https://etcd-1:2379,https://etcd-2:2379,https://etcd-3:2379": endpoint,
		"/etc/leasehold/etcd-ca.pem":                                  "etcd.crt",
		"--listen :7480":                                              "--listen 127.0.0.1:0",
		"\nleasehold serve ":                                          "\nreplica serve ",
	} {
		require.Equal(t, 1, strings.Count(page, written), written)
		page = strings.Replace(page, written, here, 1)
	}
	require.NotRegexp(t, `:2379|:7480`, page, "the guide names an address that is not this test's")
	u.Write("production.md", productionShell+page+useTheReplica)
	doctest.RunAs(t, u, u.Path("production.md"))
}

func TestReadinessOnAnEtcdThatKnowsUsersByTheirCertificates(t *testing.T) {
	u := newUser(t)
	certify(t, u, "root", "root")
	certify(t, u, "replica", "replica")
	u.Write("clients.crt", u.Read("root.crt")+u.Read("replica.crt"))
	endpoint := startEtcdWithTLS(t, u, "--client-cert-auth", "--trusted-ca-file="+u.Path("clients.crt"))
	u.Env["ETCDCTL_ENDPOINTS"], u.Env["ETCDCTL_CACERT"], u.Env["ETCDCTL_DIAL_TIMEOUT"] = endpoint, "etcd.crt", "1m"
	u.Write("leasehold.yaml", "pools:\n"+releasePool("ci", 1))
	u.Shell(`export ETCDCTL_CERT=root.crt ETCDCTL_KEY=root.key ETCDCTL_COMMAND_TIMEOUT=1m
		leasehold apply -f leasehold.yaml
		leasehold roles
		etcdctl user add root --no-password
		etcdctl user add replica --no-password
		etcdctl user grant-role replica leasehold-runtime
		etcdctl auth enable`)
	u.Env["ETCDCTL_CERT"], u.Env["ETCDCTL_KEY"] = "replica.crt", "replica.key"

	var printed contract.Readiness
	result := u.Try("doctor", "--output=json")
	require.NoError(t, json.Unmarshal([]byte(result.Stdout), &printed), result)
	api, err := client.New(client.Options{Servers: []string{u.Join(endpoint).URL}})
	require.NoError(t, err)
	served, err := api.Contract(t.Context())
	require.NoError(t, err)
	require.Equal(t, printed.Prerequisites, served.Readiness.Prerequisites)

	met := map[contract.CheckID]bool{}
	for _, p := range printed.Prerequisites {
		met[p.ID] = p.Status == doctor.Met
	}
	for _, id := range []contract.CheckID{doctor.EtcdDurable, doctor.EtcdVersion, doctor.EtcdRoom, doctor.RuntimeConfined, doctor.CannotUnfreeze} {
		assert.True(t, met[id], "%s: %s", id, result)
	}
}
