// Command mutate shows that the tests can fail. It removes one safety check after another, through
// go test -overlay so that the source is never touched, and names the test that catches each.
//
//	go run ./internal/mutate ["head guard" ...]
//
// It exits with 1 if a removal goes unnoticed, does not compile or no longer matches the source, or
// if the tests fail with nothing removed.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "mutate:", err)
		os.Exit(1)
	}
}

func run(names []string) error {
	chosen, err := choose(names)
	if err != nil {
		return err
	}
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return fmt.Errorf("find the module: %w", err)
	}
	root, sound, missed := filepath.Dir(strings.TrimSpace(string(module))), map[judge]bool{}, 0
	for _, m := range chosen {
		if !sound[m.judge] {
			if err := m.judge.passes(root); err != nil {
				return err
			}
			sound[m.judge] = true
		}
		caught, err := m.try(root)
		if err != nil {
			missed++
			fmt.Printf("%-20s NOT CAUGHT: %v\n", m.name, err)
			continue
		}
		fmt.Printf("%-20s caught by %s %s: %s\n", m.name, m.judge.pkg, caught.test, caught.message)
	}
	if missed > 0 {
		return fmt.Errorf("%d of %d removals were not caught", missed, len(chosen))
	}
	return nil
}

func choose(names []string) ([]mutation, error) {
	if len(names) == 0 {
		return mutations, nil
	}
	var chosen []mutation
	for _, name := range names {
		at := slices.IndexFunc(mutations, func(m mutation) bool { return m.name == name })
		if at < 0 {
			return nil, fmt.Errorf("there is no mutation %q", name)
		}
		chosen = append(chosen, mutations[at])
	}
	return chosen, nil
}

func (j judge) passes(root string) error {
	failed, err := j.test(root)
	if err == nil && failed != nil {
		err = fmt.Errorf("%s %s fails with nothing removed: %s", j.pkg, failed.test, failed.message)
	}
	return err
}

func (m mutation) try(root string) (*failure, error) {
	text, err := m.edit.apply(root)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "mutate")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	source, overlay := filepath.Join(dir, "mutant.go"), filepath.Join(dir, "overlay.json")
	replace, _ := json.Marshal(map[string]map[string]string{"Replace": {filepath.Join(root, m.edit.path): source}}) // Strings always marshal.
	if err := errors.Join(os.WriteFile(source, []byte(text), 0o600), os.WriteFile(overlay, replace, 0o600)); err != nil {
		return nil, err
	}
	failed, err := m.judge.test(root, "-overlay", overlay)
	if err == nil && failed == nil {
		err = errors.New("the tests pass without it")
	}
	return failed, err
}
