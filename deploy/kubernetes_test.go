package deploy_test

import (
	"path"
	"strconv"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/config"
)

// manifest holds the documents of the file by their kind.
type manifest map[string]string

func readManifest(t *testing.T) manifest {
	t.Helper()
	m := manifest{}
	for document := range strings.SplitSeq(read(t, "kubernetes/leasehold.yaml"), "\n---\n") {
		m[at[string](t, document, "$.kind")] = document
	}
	return m
}

func at[T any](t *testing.T, document, where string) (value T) {
	t.Helper()
	query, err := yaml.PathString(where)
	require.NoError(t, err)
	require.NoError(t, query.Read(strings.NewReader(document), &value), where)
	return value
}

const (
	pod       = "$.spec.template.spec"
	container = pod + ".containers[0]"
)

// flags returns the container's flags, which the manifest writes as name=value.
func flags(t *testing.T, document string) map[string]string {
	all := map[string]string{}
	for _, arg := range at[[]string](t, document, container+".args")[1:] {
		name, value, _ := strings.Cut(arg, "=")
		all[name] = value
	}
	return all
}

func TestTheJobAppliesAValidConfigWithIdentities(t *testing.T) {
	m := readManifest(t)
	require.Equal(t, at[string](t, m["ConfigMap"], "$.metadata.name"), at[string](t, m["Job"], pod+".volumes[0].configMap.name"))
	name := path.Base(flags(t, m["Job"])["-f"])
	files := at[map[string]string](t, m["ConfigMap"], "$.data")
	cfg, err := config.Parse([]byte(files[name]), name, t.TempDir())
	require.NoError(t, err)
	require.NotEmpty(t, cfg.Identities, "without them a replica listens only on loopback")
	require.Equal(t, flags(t, m["Job"])["--endpoints"], flags(t, m["Deployment"])["--endpoints"])
	require.Equal(t, at[string](t, m["Job"], container+".image"), at[string](t, m["Deployment"], container+".image"))
}

func TestEveryFileThatAFlagNamesIsMounted(t *testing.T) {
	m := readManifest(t)
	for _, document := range []string{m["Job"], m["Deployment"]} {
		require.ElementsMatch(t, at[[]string](t, document, pod+".volumes[*].name"), at[[]string](t, document, container+".volumeMounts[*].name"))
		for flag, value := range flags(t, document) {
			if path.IsAbs(value) {
				require.Contains(t, at[[]string](t, document, container+".volumeMounts[*].mountPath"), path.Dir(value), flag)
			}
		}
	}
}

func TestReplicasLackTheOperatorsCredentials(t *testing.T) {
	m := readManifest(t)
	operator := at[string](t, m["Job"], pod+".volumes[1].secret.secretName")
	require.NotContains(t, m["Deployment"], operator)
}

func TestTrafficAndProbesReachOnlyTheReplicas(t *testing.T) {
	m := readManifest(t)
	replicas := m["Deployment"]
	labels := at[map[string]string](t, replicas, "$.spec.template.metadata.labels")
	require.Equal(t, labels, at[map[string]string](t, replicas, "$.spec.selector.matchLabels"))
	require.Equal(t, labels, at[map[string]string](t, m["Service"], "$.spec.selector"))
	require.Equal(t, labels, at[map[string]string](t, m["PodDisruptionBudget"], "$.spec.selector.matchLabels"))
	require.NotSubset(t, at[map[string]string](t, m["Job"], "$.spec.template.metadata.labels"), labels)

	port := at[string](t, replicas, container+".ports[0].name")
	require.Equal(t, "0.0.0.0:"+strconv.Itoa(at[int](t, replicas, container+".ports[0].containerPort")), flags(t, replicas)["--listen"])
	require.Equal(t, port, at[string](t, m["Service"], "$.spec.ports[0].targetPort"))
	require.Contains(t, flags(t, replicas), "--tls-cert")
	for probe, route := range map[string]string{"startupProbe": "/livez", "livenessProbe": "/livez", "readinessProbe": "/readyz"} {
		require.Equal(t, map[string]string{"path": route, "port": port, "scheme": "HTTPS"}, at[map[string]string](t, replicas, container+"."+probe+".httpGet"))
	}
}
