package main

import (
	"crypto/sha256"
	"debug/buildinfo"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/internal/testing/testenv"
)

// tinyRelease is for this platform only, because each other one would compile Go's runtime again.
func tinyRelease(t *testing.T) release {
	t.Helper()
	root := t.TempDir()
	require.NoError(t, os.CopyFS(root, fstest.MapFS{
		"go.mod":                   {Data: []byte("module tiny\n\ngo 1.26\n")},
		"LICENSE":                  {Data: []byte("the licence")},
		"README.md":                {Data: []byte("the readme")},
		"CHANGELOG.md":             {Data: []byte("the changes")},
		"deploy/runners/gitea.sh":  {Data: []byte("#!/bin/sh\nprintf gitea.sh")},
		"deploy/runners/github.sh": {Data: []byte("#!/bin/sh\nprintf github.sh")},
		"cmd/leasehold/main.go":    {Data: []byte("package main\n\nvar version = \"dev\"\n\nfunc main() { print(version) }\n")},
	}))
	return release{root: root, version: "v1.2.3-rc.1", platforms: []platform{{runtime.GOOS, runtime.GOARCH}}}
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(data)
}

func TestAnArchiveUnpacksRunsAndCanBeBuiltAgain(t *testing.T) {
	r, again := tinyRelease(t), tinyRelease(t)
	require.NoError(t, r.build(io.Discard))
	out, name := filepath.Join(r.root, "dist", r.version), "leasehold_v1.2.3-rc.1_"+runtime.GOOS+"_"+runtime.GOARCH
	sums := read(t, out, "SHA256SUMS")
	require.Equal(t, fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256([]byte(read(t, out, name+".tar.gz"))), name), sums)

	require.NoError(t, exec.Command(testenv.Program(t, "tar"), "-xzf", filepath.Join(out, name+".tar.gz"), "-C", out).Run())
	require.Equal(t, "the licence", read(t, out, name, "LICENSE"))
	require.Equal(t, "the readme", read(t, out, name, "README.md"))
	require.Equal(t, "the changes", read(t, out, name, "CHANGELOG.md"))
	scripts, err := filepath.Glob("../../../deploy/runners/*.sh")
	require.NoError(t, err)
	require.NotEmpty(t, scripts)
	for _, script := range scripts {
		printed, err := exec.Command(filepath.Join(out, name, "deploy/runners", filepath.Base(script))).Output()
		require.NoError(t, err)
		require.Equal(t, filepath.Base(script), string(printed))
	}
	binary := filepath.Join(out, name, "leasehold")
	printed, err := exec.Command(binary).CombinedOutput()
	require.NoError(t, err)
	require.Equal(t, r.version, string(printed))
	info, err := buildinfo.ReadFile(binary)
	require.NoError(t, err)
	require.Contains(t, info.Settings, debug.BuildSetting{Key: "CGO_ENABLED", Value: "0"})

	t.Setenv("GOFLAGS", "-tags=local")
	require.NoError(t, again.build(io.Discard))
	require.Equal(t, sums, read(t, again.root, "dist", r.version, "SHA256SUMS"))
}

func TestAFailedBuildLeavesNoChecksums(t *testing.T) {
	r := tinyRelease(t)
	require.NoError(t, r.build(io.Discard))
	require.NoError(t, os.WriteFile(filepath.Join(r.root, "cmd/leasehold/main.go"), []byte("package main\n\nfunc main() { absent() }\n"), 0o600))
	require.ErrorContains(t, r.build(io.Discard), "undefined: absent")
	require.NoFileExists(t, filepath.Join(r.root, "dist", r.version, "SHA256SUMS"))
}

func TestBadInputWritesNothing(t *testing.T) {
	r := tinyRelease(t)
	for _, version := range []string{"", "1.2.3", "v1.2", "v1.2.3 -X a=b", "v1.2.3-a/../.."} {
		require.ErrorContains(t, release{root: r.root, version: version}.build(io.Discard), "must look like")
	}
	require.NoError(t, os.Remove(filepath.Join(r.root, "README.md")))
	require.ErrorContains(t, r.build(io.Discard), "README.md")
	require.NoDirExists(t, filepath.Join(r.root, "dist"))
}
