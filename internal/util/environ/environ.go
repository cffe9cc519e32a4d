// Package environ builds the environment of the programs that Leasehold starts.
package environ

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
)

// inherited is all that passes from the replica, whose other variables may hold its credentials.
var inherited = []string{"PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ", "TMPDIR"}

// With returns the inherited variables and then those of each layer. Of two entries with one name,
// os/exec uses the later.
func With(layers ...map[string]string) []string {
	env := []string{} // To os/exec, nil would mean the whole environment.
	for _, name := range inherited {
		value, ok := os.LookupEnv(name)
		if ok {
			env = append(env, name+"="+value)
		}
	}
	for _, layer := range layers {
		for _, name := range slices.Sorted(maps.Keys(layer)) {
			env = append(env, name+"="+layer[name])
		}
	}
	return env
}

// Check refuses a command or variables that no process can be given.
func Check(command []string, env map[string]string) error {
	if len(command) == 0 || command[0] == "" {
		return errors.New("command is missing")
	}
	if strings.Contains(strings.Join(command, ""), "\x00") {
		return errors.New("command holds a NUL byte")
	}
	for name, value := range env {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.Contains(value, "\x00") {
			return fmt.Errorf("env entry %.64q is not a valid variable", name)
		}
	}
	return nil
}
