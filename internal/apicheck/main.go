// Command apicheck reports incompatible changes to the module's Go API. From the root of the checkout:
//
//	go run ./internal/apicheck fixtures/go-api.txt          # checks
//	go run ./internal/apicheck -write fixtures/go-api.txt   # stores today's API as the baseline
//
// The baseline is text, with one promise a line, so that a review can read a change to it. A change
// is incompatible if it takes a line away. That is a little stricter than the compiler: moving a type
// behind an alias, for one, changes the lines that mention it. An API that exposes an internal or
// unexported type is refused.
package main

import (
	"bytes"
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
)

func main() {
	write := flag.Bool("write", false, "store today's API as the baseline")
	flag.Parse()
	if flag.NArg() != 1 {
		fmt.Fprintln(os.Stderr, "usage: go run ./internal/apicheck [-write] BASELINE")
		os.Exit(2)
	}
	if err := run(flag.Arg(0), *write); err != nil {
		fmt.Fprintln(os.Stderr, "apicheck:", err)
		os.Exit(1)
	}
}

func run(path string, write bool) error {
	now, err := load(".")
	if err != nil {
		return err
	}
	if write {
		return os.WriteFile(path, []byte(strings.Join(now, "\n")+"\n"), 0o644)
	}
	stored, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	baseline := lines(stored)
	if len(baseline) == 0 {
		return fmt.Errorf("%s is empty; store a baseline with -write", path)
	}
	if broken := without(baseline, now); len(broken) > 0 {
		return fmt.Errorf("incompatible change: %s promises these, which are gone or different:\n\t%s", path, strings.Join(broken, "\n\t"))
	}
	fmt.Printf("All %d promises of the Go API are kept; %d more are not in the baseline.\n", len(baseline), len(without(now, baseline)))
	return nil
}

func lines(text []byte) []string {
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
}

func without(all, others []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(line string) bool { return slices.Contains(others, line) })
}

// load returns the sorted API of the module in dir, as the compiler sees it.
func load(dir string) ([]string, error) {
	module, err := goList(dir, "-m")
	if err != nil {
		return nil, err
	}
	public, err := goList(dir, "-f", `{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}}{{end}}`, "./...")
	if err != nil {
		return nil, err
	}
	public = slices.DeleteFunc(public, isInternal)
	compiled, err := goList(dir, append([]string{"-export", "-f", "{{.Export}}"}, public...)...)
	if err != nil {
		return nil, err
	}
	packages := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(compiled[slices.Index(public, path)])
	})
	a := newAPI(module[0])
	for _, path := range public {
		pkg, err := packages.Import(path)
		if err != nil {
			return nil, err
		}
		a.addPackage(pkg)
	}
	if a.hidden != nil {
		return nil, fmt.Errorf("the API exposes types that its users cannot name: %s", strings.Join(a.hidden, ", "))
	}
	slices.Sort(a.lines)
	return slices.Compact(a.lines), nil
}

func isInternal(path string) bool { return strings.Contains(path+"/", "/internal/") }

func goList(dir string, args ...string) ([]string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command("go", append([]string{"list"}, args...)...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %w\n%s", err, &stderr)
	}
	return lines(out), nil
}
