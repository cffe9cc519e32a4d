package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
)

// failure is the first test that failed, and the first thing that it said.
type failure struct{ test, message string }

// test returns nil if the tests pass, and an error if they could not be run.
func (j judge) test(root string, flags ...string) (*failure, error) {
	// A removal can leave code unreachable, which vet would refuse.
	command := exec.Command("go", append([]string{"test", j.pkg, "-json", "-vet=off", "-count=1", "-run", j.run}, flags...)...)
	var stderr bytes.Buffer
	command.Dir, command.Stderr = root, &stderr
	output, err := command.Output()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		return nil, err
	}
	failed, err := verdict(output)
	if err != nil {
		return nil, fmt.Errorf("%w\n%s", err, &stderr)
	}
	return failed, nil
}

// noise is what go test and testify print before a failure's own words.
var noise = regexp.MustCompile(`^\s*(=== .*|--- .*|Error Trace:.*|/.*|\S+_test\.go:\d+:|Error:)?\s*`)

// verdict reads the output of go test -json. Only a test that fails counts, and not a build.
func verdict(output []byte) (*failure, error) {
	var build strings.Builder
	said, passed, clean := map[string]string{}, 0, false
	for line := range bytes.Lines(output) {
		var event struct{ Action, Test, Output string }
		if json.Unmarshal(line, &event) != nil {
			continue
		}
		switch {
		case event.Action == "build-output":
			build.WriteString(event.Output)
		case event.Action == "build-fail":
			return nil, fmt.Errorf("it does not compile:\n%s", &build)
		case event.Action == "output":
			said[event.Test] = cmp.Or(said[event.Test], strings.TrimSpace(noise.ReplaceAllString(event.Output, "")))
		case event.Action == "fail" && event.Test != "":
			return &failure{event.Test, said[event.Test]}, nil
		case event.Action == "pass" && event.Test != "":
			passed++
		case event.Action == "pass":
			clean = true
		}
	}
	if !clean || passed == 0 {
		return nil, errors.New("no test ran to its end")
	}
	return nil, nil
}
