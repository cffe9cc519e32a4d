// Command release builds the release archives. It needs only Go. From the root of the checkout:
//
//	go run ./internal/tools/release v1.2.3
//
// It writes to dist/v1.2.3 one archive for each platform, and their checksums in the format of
// sha256sum. The same source and the same Go give the same bytes.
//
// Each archive has the licences of what its program links, in THIRD_PARTY_NOTICES. This prints that
// file alone, for an image:
//
//	go run ./internal/tools/release notices linux amd64
package main

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
)

const (
	program     = "leasehold"
	mainPackage = "./cmd/" + program
)

type platform struct{ os, arch string }

func (p platform) String() string { return p.os + "/" + p.arch }

var platforms = []platform{{"linux", "amd64"}, {"linux", "arm64"}, {"darwin", "amd64"}, {"darwin", "arm64"}}

// shipped has the files of the checkout that each archive holds, under the same paths.
var shipped = []struct {
	path string
	mode int64
}{
	{"LICENSE", 0o644},
	{"README.md", 0o644},
	{"CHANGELOG.md", 0o644},
	{"deploy/runners/gitea.sh", 0o755},
	{"deploy/runners/github.sh", 0o755},
}

var versionPattern = regexp.MustCompile(`^v\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$`)

func main() {
	var err error
	switch args := os.Args[1:]; {
	case len(args) == 3 && args[0] == "notices":
		err = printNotices(platform{args[1], args[2]})
	case len(args) == 1 && args[0] != "notices":
		err = release{root: ".", version: args[0], platforms: platforms}.build(os.Stdout)
	default:
		fmt.Fprintln(os.Stderr, "usage: go run ./internal/tools/release VERSION\n       go run ./internal/tools/release notices GOOS GOARCH")
		os.Exit(2)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func printNotices(p platform) error {
	notices, err := release{root: "."}.notices(p)
	if err == nil {
		_, err = os.Stdout.Write(notices)
	}
	return err
}

type release struct {
	root      string
	version   string
	platforms []platform
}

// build writes the checksums last, so a directory that has them is a whole release.
func (r release) build(progress io.Writer) error {
	if !versionPattern.MatchString(r.version) {
		return fmt.Errorf("version %q must look like v1.2.3 or v1.2.3-rc.1", r.version)
	}
	files, err := r.readShipped()
	if err != nil {
		return err
	}
	out := filepath.Join(r.root, "dist", r.version)
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	sumsPath := filepath.Join(out, "SHA256SUMS")
	if err := os.Remove(sumsPath); err != nil && !os.IsNotExist(err) {
		return err
	}
	var sums bytes.Buffer
	for _, p := range r.platforms {
		name := fmt.Sprintf("%s_%s_%s_%s", program, r.version, p.os, p.arch)
		notices, err := r.notices(p)
		if err != nil {
			return err
		}
		binary, err := r.compile(p)
		if err != nil {
			return err
		}
		data, err := archive(name, append([]entry{{program, 0o755, binary}, {noticesName, 0o644, notices}}, files...))
		if err != nil {
			return err
		}
		path := filepath.Join(out, name+".tar.gz")
		if err := os.WriteFile(path, data, 0o644); err != nil {
			return err
		}
		fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(data), filepath.Base(path))
		fmt.Fprintln(progress, path)
	}
	return os.WriteFile(sumsPath, sums.Bytes(), 0o644)
}

func (r release) readShipped() ([]entry, error) {
	var files []entry
	for _, file := range shipped {
		data, err := os.ReadFile(filepath.Join(r.root, file.path))
		if err != nil {
			return nil, fmt.Errorf("%w; run this from the root of the checkout", err)
		}
		files = append(files, entry{file.path, file.mode, data})
	}
	return files, nil
}

func (r release) compile(p platform) ([]byte, error) {
	dir, err := os.MkdirTemp("", program+"-release")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	path := filepath.Join(dir, program)
	if _, err := r.goFor(p, "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w -X main.version="+r.version, "-o", path, mainPackage); err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

// goFor runs the go command for a platform, and returns what it prints.
func (r release) goFor(p platform, args ...string) ([]byte, error) {
	var complaints bytes.Buffer
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Stderr = r.root, &complaints
	// The builder's own settings must not reach a release. Go takes an empty GOFLAGS as unset, and
	// would then read the user's stored one.
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+p.os, "GOARCH="+p.arch,
		"GOAMD64=v1", "GOARM64=v8.0", "GOWORK=off", "GOFLAGS=-mod=readonly")
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go %s for %s: %w\n%s", args[0], p, err, &complaints)
	}
	return output, nil
}
