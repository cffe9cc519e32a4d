// Package child runs one command, with no shell, in a process group of its own, and knows when that
// whole group is gone.
//
// While the command runs, this process stands in for it. It passes signals on to the group, lends
// it the terminal, and is suspended and resumed with it, so a shell sees one ordinary job. Signals
// and the terminal belong to the whole process: run one command in its lifetime.
//
// On Linux the group is also killed when this process dies, even of SIGKILL. macOS has no such
// means. On both, a process that leaves the group, as a daemon does, is out of reach.
package child

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"
	"time"
)

// Command says what to run.
type Command struct {
	// Args holds the program and its arguments. A name without a slash is looked up on PATH.
	Args []string
	// Env holds NAME=value entries that are added to this process's variables, and override them.
	Env []string
	// Dir is the working directory. Empty means this process's.
	Dir string
	// Stdin, Stdout and Stderr are given to the command as they are. Nil means this process's.
	Stdin, Stdout, Stderr *os.File
	// MayResume is asked before a suspended command goes on. If it says no, the group is killed
	// without running again. A suspended process renews nothing, so this should compare the clock
	// with the lease's deadline. Nil means yes.
	MayResume func() bool
}

// Process is a command that was started. Its methods are safe for concurrent use.
type Process struct {
	stops chan time.Time
	done  chan struct{}
	pid   int
	code  int
}

// Start starts the command. Its error is a [*StartError].
func Start(c Command) (*Process, error) {
	cmd, err := c.prepare()
	if err != nil {
		return nil, startError(cmd.Args[0], err)
	}
	s := &supervisor{
		mayResume: c.MayResume,
		terminal:  openTerminal(cmd.Stdin.(*os.File), cmd.Stdout.(*os.File)),
		signals:   catchSignals(),
		changes:   make(chan syscall.WaitStatus),
	}
	if err := s.start(cmd); err != nil {
		s.terminal.close(false)
		signal.Stop(s.signals)
		return nil, startError(cmd.Args[0], err)
	}
	p := &Process{stops: make(chan time.Time), done: make(chan struct{}), pid: int(s.group)}
	go func() {
		defer close(p.done)
		p.code = s.run(p.stops)
	}()
	return p, nil
}

// Check returns the [*StartError] of a command whose program is missing or not executable. It runs nothing.
func (c Command) Check() error {
	if cmd, err := c.prepare(); err != nil {
		return startError(cmd.Args[0], err)
	}
	return nil
}

// PID returns the command's process id, which is also the id of its group.
func (p *Process) PID() int { return p.pid }

// Done is closed once the whole group is gone.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait waits until the whole group is gone, and returns the command's exit code as a shell would:
// 128+n if signal n ended it. What the command leaves behind in its group gets SIGTERM, and SIGKILL
// two seconds later.
func (p *Process) Wait() int {
	<-p.done
	return p.code
}

// Stop sends the group SIGTERM, and then SIGKILL early enough for it to be gone by killAt. It does
// not wait. A later call can bring the time forward, but not put it off.
func (p *Process) Stop(killAt time.Time) {
	select {
	case p.stops <- killAt:
	case <-p.done:
	}
}

// prepare returns a Cmd even with an error, so that the error can name the program.
func (c Command) prepare() (*exec.Cmd, error) {
	if len(c.Args) == 0 || c.Args[0] == "" {
		return &exec.Cmd{Args: []string{""}}, exec.ErrNotFound
	}
	cmd := &exec.Cmd{
		Args: c.Args, Env: append(os.Environ(), c.Env...), Dir: c.Dir,
		Stdin: cmp.Or(c.Stdin, os.Stdin), Stdout: cmp.Or(c.Stdout, os.Stdout), Stderr: cmp.Or(c.Stderr, os.Stderr),
		SysProcAttr: groupAttr(),
	}
	// A relative directory on PATH is the user's own choice, which a shell follows too.
	path, err := exec.LookPath(c.Args[0])
	if err != nil && !errors.Is(err, exec.ErrDot) {
		return cmd, err
	}
	cmd.Path = path
	if c.Dir == "" {
		return cmd, nil
	}
	if _, err := os.Stat(c.Dir); err != nil {
		return cmd, errors.New("its working directory is unusable: " + err.Error())
	}
	cmd.Path, err = filepath.Abs(path)
	return cmd, err
}

// start forks, and from then on reports each stop of the command, and its end, on s.changes.
func (s *supervisor) start(cmd *exec.Cmd) error {
	started := make(chan error)
	go func() {
		// Linux sends the parent-death signal when the thread that forked ends, so this one must last.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := s.fork(cmd)
		started <- err
		if err == nil {
			watch(cmd.Process, s.changes)
		}
	}()
	return <-started
}

func (s *supervisor) fork(cmd *exec.Cmd) error {
	s.terminal.lendAtStart(cmd.SysProcAttr)
	defer s.terminal.allowBackgroundUse()
	if err := cmd.Start(); err != nil {
		return err
	}
	s.group = group(cmd.Process.Pid)
	s.untie = s.group.tie()
	s.terminal.borrower = s.group
	return nil
}

// watch takes the place of Process.Wait, which does not report stops.
func watch(process *os.Process, changes chan<- syscall.WaitStatus) {
	defer func() { _ = process.Release() }()
	for {
		var status syscall.WaitStatus
		_, err := syscall.Wait4(process.Pid, &status, syscall.WUNTRACED, nil)
		if errors.Is(err, syscall.EINTR) {
			continue
		}
		if err != nil {
			// Something else collected the command. Its result is unknown, and must not read as success.
			status = syscall.WaitStatus(syscall.SIGKILL)
		}
		changes <- status
		if status.Exited() || status.Signaled() {
			return
		}
	}
}
