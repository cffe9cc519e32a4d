package runners

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/coordinator/provision"
	ec2provision "github.com/leasehold-dev/leasehold/coordinator/provision/ec2"
	"github.com/leasehold-dev/leasehold/internal/runners/gitea"
	"github.com/leasehold-dev/leasehold/internal/testing/clitest"
	"github.com/leasehold-dev/leasehold/internal/testing/giteatest"
	"github.com/leasehold-dev/leasehold/internal/testing/launchtest"
	"github.com/leasehold-dev/leasehold/internal/testing/mototest"
	"github.com/leasehold-dev/leasehold/lease"
)

// giteaGuest is a directory that stands for a worker's machine. Its poweroff only leaves the file "off".
type giteaGuest struct {
	*clitest.User
	t *testing.T
}

func newGiteaGuest(t *testing.T) giteaGuest {
	g := giteaGuest{clitest.NewUser(t), t}
	g.Env["PATH"] = g.Path("bin") + ":/usr/bin:/bin"
	delete(g.Env, "HOME") // cloud-init sets none.
	g.install("bin/poweroff", "#!/bin/sh\n: >"+g.Path("off")+"\n")
	return g
}

func (g giteaGuest) install(name, script string) {
	g.Write(name, script)
	require.NoError(g.t, os.Chmod(g.Path(name), 0o700))
}

// runPart runs a part of the user data from where cloud-init keeps it, with the machine's paths moved into the directory.
func (g giteaGuest) runPart(script string) clitest.Result {
	moved := strings.NewReplacer("/run/leasehold", g.Path("run"), "/var/lib/cloud", g.Path("cloud"), "/dev/console", g.Path("console"))
	const name = "cloud/instance/scripts/part-001"
	g.Write(name, moved.Replace(script))
	return g.Launch(g.Command("sh", g.Path(name))).Wait()
}

func giteaScriptText(t *testing.T) string {
	text, err := os.ReadFile(giteaScript(t))
	require.NoError(t, err)
	return string(text)
}

// giteaUserData has the real provisioner launch an instance in moto, and returns the scripts in its user data.
func giteaUserData(t *testing.T, moto string, secret provision.Secret) []string {
	template := mototest.Template{UserData: giteaScriptText(t)}.Create(t, moto)
	provisioner, err := ec2provision.NewWithSDK(mototest.Config(moto), config.Provisioner{Type: config.EC2, Region: mototest.Region, LaunchTemplate: template})
	require.NoError(t, err)
	launch := launchtest.NewLaunch()
	launch.Secrets = provision.Secrets{lease.RunnerSecret: secret}
	seen, err := provisioner.Launch(t.Context(), launch)
	require.NoError(t, err)
	stored, err := ec2.NewFromConfig(mototest.Config(moto)).DescribeInstanceAttribute(t.Context(), &ec2.DescribeInstanceAttributeInput{
		InstanceId: new(string(seen.Worker)), Attribute: types.InstanceAttributeNameUserData,
	})
	require.NoError(t, err)
	userData, err := base64.StdEncoding.DecodeString(*stored.UserData.Value)
	require.NoError(t, err)
	return userDataScripts(t, userData)
}

func TestTheGiteaScriptRunsAJobAsUserData(t *testing.T) {
	server := giteatest.Shared(t)
	t.Parallel()
	moto, org, guest := mototest.Start(t), server.NewOrg(t, "acme"), newGiteaGuest(t)
	guest.Env["PATH"] = giteatest.InstallStandIn(t, guest.Env["PATH"])
	org.Push("site", giteatest.Step{Job: "build", RunsOn: []string{"linux"}, Run: "test ! -e " + guest.Path("off") + "; echo built"})
	_, secret, err := gitea.New(config.RunnerSet{Labels: []lease.RunnerLabel{"linux"}, Gitea: org.Config()}).Register(t.Context(), "acme-1")
	require.NoError(t, err)

	for _, script := range giteaUserData(t, moto, secret) {
		result := guest.runPart(script)
		require.Zero(t, result.Code, result.String())
	}
	assert.Len(t, org.Jobs("success"), 1)
	assert.Equal(t, "built\n", guest.Read("console"))
	assert.FileExists(t, guest.Path("off"))
}

func TestTheGiteaScriptPowersOffWhateverFails(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ secret, runner, console string }{
		"no secret":          {"", "", "there is no secret"},
		"no runner":          {"{}", "", "act_runner is not installed"},
		"a runner that dies": {"{}", "echo dying; kill -KILL $$", "dying"},
	} {
		t.Run(name, func(t *testing.T) {
			guest := newGiteaGuest(t)
			guest.Write("run/secrets/runner", c.secret)
			if c.runner != "" {
				guest.install("bin/act_runner", "#!/bin/sh\n"+c.runner)
			}
			assert.NotZero(t, guest.runPart(giteaScriptText(t)).Code)
			assert.Contains(t, guest.Read("console"), c.console)
			assert.FileExists(t, guest.Path("off"))
		})
	}
}

func TestTheGiteaScriptPowersOffOnlyAsUserData(t *testing.T) {
	t.Parallel()
	guest := newGiteaGuest(t)
	byHand := guest.Launch(guest.Command(giteaScript(t))).Wait()
	assert.Equal(t, 1, byHand.Code)
	assert.Contains(t, byHand.Stderr, "LEASEHOLD_SECRETS is not set")

	guest.Write("secrets/runner", "the credential")
	guest.install("bin/gitea-runner", "#!/bin/sh\nprintf '<%s>' \"$@\"; cat .runner; exit 7\n")
	guest.Env["LEASEHOLD_SECRETS"], guest.Env["ACT_RUNNER_CONFIG"] = guest.Path("secrets"), "/my config"
	launched := guest.Launch(guest.Command(giteaScript(t))).Wait()
	assert.Equal(t, clitest.Result{Code: 7, Stdout: "<daemon><--once><--config></my config>the credential"}, launched)
	copies, err := filepath.Glob(filepath.Join(guest.Env["TMPDIR"], "*"))
	require.NoError(t, err)
	require.Len(t, copies, 1)
	home, err := os.Stat(copies[0])
	require.NoError(t, err)
	assert.EqualValues(t, 0o700, home.Mode().Perm())
	assert.NoFileExists(t, guest.Path("off"))
}
