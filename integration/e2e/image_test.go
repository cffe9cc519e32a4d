package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// This builds no image. It shows that the command in the Dockerfile serves, given the files that it asks for.
func TestTheImagesCommandServes(t *testing.T) {
	u := newUser(t)
	dockerfile, err := os.ReadFile("../../deploy/docker/Dockerfile")
	require.NoError(t, err)
	command := regexp.MustCompile(`(?m)^CMD (.*)$`).FindStringSubmatch(strings.ReplaceAll(string(dockerfile), "\\\n", ""))
	require.NotNil(t, command)
	args := decode[[]string](t, strings.ReplaceAll(command[1], "=/", "="+u.Dir+"/"))
	require.Equal(t, "serve", args[0])
	require.Contains(t, args, "--listen=0.0.0.0:7480")
	require.Contains(t, string(dockerfile), "\nEXPOSE 7480\n")

	certify(t, u, "etc/leasehold/tls", "api")
	u.Write("etc/leasehold/leasehold.yaml", "pools:\n"+releasePool("default", 1)+"identities:\n"+identity(t, u, "ci", "acquire"))
	server := u.Serve(append(args[1:], "--listen=127.0.0.1:0")...)
	assert.Equal(t, "ran\n", u.Run("run", "--cacert=etc/leasehold/tls.crt", "--token-file=ci.token", "echo", "ran"))
	assert.Contains(t, server.DataDir, "/var/lib/leasehold/", "the data is on the image's volume")
}
