package cleaner

import (
	"bufio"
	_ "embed"
	"fmt"
	"io"
	"os/exec"
	"syscall"
	"time"

	"github.com/leasehold-dev/leasehold/internal/util/environ"
)

//go:embed watchdog.sh
var watchdogScript string

// watchdog is a shell that runs [watchdogScript].
type watchdog struct {
	cmd    *exec.Cmd
	input  io.WriteCloser
	output io.Reader
}

func startWatchdog(mark string) (*watchdog, error) {
	cmd := exec.Command("/bin/sh", "-c", watchdogScript, "leasehold-watchdog", mark)
	cmd.Env, cmd.SysProcAttr = environ.With(), &syscall.SysProcAttr{Setpgid: true}
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("its watchdog needs /bin/sh: %w", err)
	}
	return &watchdog{cmd: cmd, input: input, output: output}, nil
}

// fire has the watchdog kill everything now, and reports whether it says that it has.
func (w *watchdog) fire() (killed bool) {
	// Until the watchdog has been waited for, no other group can have its id.
	killGroup := func() { _ = syscall.Kill(-w.cmd.Process.Pid, syscall.SIGKILL) }
	giveUp := time.AfterFunc(killWithin, killGroup)
	_ = w.input.Close()
	line, _ := bufio.NewReader(w.output).ReadString('\n')
	giveUp.Stop()
	killGroup()
	_ = w.cmd.Wait() // It always dies of a signal.
	return line == "killed\n"
}
