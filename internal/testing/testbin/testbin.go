// Package testbin gives tests the real programs, built from this module at the versions in go.mod.
//
// Programs are built without the race detector and kept in Go's build cache, so test packages and
// runs share them, and a change to the source gives a new one. It needs go on PATH.
package testbin

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"
)

const leaseholdPackage = "github.com/leasehold-dev/leasehold/cmd/leasehold"

// startDir is inside the module. It is read before any test can change directory.
var startDir, _ = os.Getwd()

// startEnv is read before any test can change HOME, which would hide Go's caches.
var startEnv = os.Environ()

var (
	etcd      = sync.OnceValues(func() (string, error) { return build("go.etcd.io/etcd/server/v3") })
	etcdctl   = sync.OnceValues(func() (string, error) { return build("go.etcd.io/etcd/etcdctl/v3") })
	leasehold = sync.OnceValues(func() (string, error) {
		if err := noteSources(); err != nil {
			return "", err
		}
		return build(leaseholdPackage)
	})
)

// Leasehold returns the path of the leasehold program.
func Leasehold(tb testing.TB) string { tb.Helper(); return must(tb, leasehold) }

// Etcd returns the path of the etcd server.
func Etcd(tb testing.TB) string { tb.Helper(); return must(tb, etcd) }

// BuildEtcd is [Etcd] for a program that is not a test.
func BuildEtcd() (string, error) { return etcd() }

// Etcdctl returns the path of etcdctl.
func Etcdctl(tb testing.TB) string { tb.Helper(); return must(tb, etcdctl) }

func must(tb testing.TB, program func() (string, error)) string {
	tb.Helper()
	path, err := program()
	if err != nil {
		tb.Fatal(err)
	}
	return path
}

// build returns the cached executable of a package that go.mod lists as a tool.
func build(pkg string) (string, error) {
	cache, err := goCommand("env", "GOCACHE")
	if err != nil {
		return "", err
	}
	// Test packages run side by side, and would each do the same work.
	lock := flock.New(filepath.Join(cache, "leasehold-testbin.lock"))
	if err := lock.Lock(); err != nil {
		return "", fmt.Errorf("build %s: %w", pkg, err)
	}
	defer lock.Close()
	return goCommand("tool", "-n", pkg)
}

// noteSources reads the module's directories, because go test reuses a result until something that
// the test itself opened changes. It would otherwise pass a test of an older program.
func noteSources() error {
	root, err := moduleRoot()
	if err != nil {
		return err
	}
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != root && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules") {
			return fs.SkipDir
		}
		return nil
	})
}

func moduleRoot() (string, error) {
	gomod, err := goCommand("env", "GOMOD")
	return filepath.Dir(gomod), err
}

func goCommand(args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Stderr = startDir, &stderr
	cmd.Env = append(cmd.Env, startEnv...)
	cmd.Env = append(cmd.Env, "GOFLAGS="+os.Getenv("GOFLAGS")+" -race=false")
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w\n%s", strings.Join(args, " "), err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}
