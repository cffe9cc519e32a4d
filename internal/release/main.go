// Command release builds the release archives. It needs only Go. From the root of the checkout:
//
//	go run ./internal/release v1.2.3
//
// It writes to dist/v1.2.3 one archive for each platform, and their checksums in the format of
// sha256sum. The same source and the same Go give the same bytes.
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

const program = "leasehold"

type platform struct{ os, arch string }

var platforms = []platform{{"linux", "amd64"}, {"linux", "arm64"}, {"darwin", "amd64"}, {"darwin", "arm64"}}

var documents = []string{"LICENSE", "README.md"}

var versionPattern = regexp.MustCompile(`^v\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$`)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: go run ./internal/release VERSION")
		os.Exit(2)
	}
	if err := (release{root: ".", version: os.Args[1], platforms: platforms}).build(os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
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
	docs, err := r.readDocuments()
	if err != nil {
		return err
	}
	out := filepath.Join(r.root, "dist", r.version)
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	sumsPath := filepath.Join(out, "SHA256SUMS")
	if err := os.RemoveAll(sumsPath); err != nil {
		return err
	}
	var sums bytes.Buffer
	for _, p := range r.platforms {
		name := fmt.Sprintf("%s_%s_%s_%s", program, r.version, p.os, p.arch)
		binary, err := r.compile(p)
		if err != nil {
			return err
		}
		data, err := archive(name, append([]entry{{program, 0o755, binary}}, docs...))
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

func (r release) readDocuments() ([]entry, error) {
	var docs []entry
	for _, name := range documents {
		data, err := os.ReadFile(filepath.Join(r.root, name))
		if err != nil {
			return nil, fmt.Errorf("%w; run this from the root of the checkout", err)
		}
		docs = append(docs, entry{name, 0o644, data})
	}
	return docs, nil
}

func (r release) compile(p platform) ([]byte, error) {
	dir, err := os.MkdirTemp("", program+"-release")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	path := filepath.Join(dir, program)
	cmd := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w -X main.version="+r.version, "-o", path, "./cmd/"+program)
	cmd.Dir = r.root
	// The builder's own settings must not reach a release. Go takes an empty GOFLAGS as unset, and
	// would then read the user's stored one.
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+p.os, "GOARCH="+p.arch,
		"GOAMD64=v1", "GOARM64=v8.0", "GOWORK=off", "GOFLAGS=-mod=readonly")
	if output, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("build for %s/%s: %w\n%s", p.os, p.arch, err, output)
	}
	return os.ReadFile(path)
}
