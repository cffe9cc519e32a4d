package cleaner

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

const (
	// maxOutputBytes is how much of the end of a command's output is kept.
	maxOutputBytes = 800
	// maxWriteDelay is how much later than asked a watchdog's timer may start.
	maxWriteDelay = 100 * time.Millisecond
	// killWithin is how long the processes of a command may take to go.
	killWithin = 10 * time.Second
)

var (
	errTooLate  = errors.New("the deadline has passed")
	errSurvivor = errors.New("a process of clean could not be killed")
)

// process is a command that is killed at a deadline, with all that it started, also if this program is paused or killed.
type process struct {
	watchdog *watchdog
	mark     string
	cmd      *exec.Cmd
	// deadline is the earliest time at which the watchdog may kill the command.
	deadline time.Time
	// exited is closed when the command itself has ended. Only then may exitErr and exitedAt be read.
	exited   chan struct{}
	exitErr  error
	exitedAt time.Time
	// output gets the end of what was written to pipe, once that is closed.
	pipe   *os.File
	output chan string
}

// startProcess starts a command. id is not that of any other.
func startProcess(command, env []string, id string, deadline time.Time) (*process, error) {
	p := &process{mark: "LEASEHOLD_CLEANER=" + id, exited: make(chan struct{}), output: make(chan string, 1), deadline: deadline}
	var err error
	p.watchdog, err = startWatchdog(p.mark)
	if err != nil {
		return nil, err
	}
	err = p.extend(deadline)
	if err == nil {
		err = p.start(command, append(env, p.mark))
	}
	if err != nil {
		p.watchdog.fire()
		return nil, err
	}
	return p, nil
}

func (p *process) start(command, env []string) error {
	read, write, err := os.Pipe()
	if err != nil {
		return err
	}
	defer write.Close()
	p.cmd = exec.Command(command[0], command[1:]...)
	p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = env, write, write
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: p.watchdog.cmd.Process.Pid}
	if err := p.cmd.Start(); err != nil {
		return errors.Join(err, read.Close())
	}
	p.pipe = read
	go func() { p.output <- lastOf(read) }()
	go func() {
		p.exitErr = p.cmd.Wait()
		p.exitedAt = time.Now()
		close(p.exited)
	}()
	return nil
}

// lastOf reads to the end, and returns the last [maxOutputBytes].
func lastOf(r io.Reader) string {
	var last []byte
	chunk := make([]byte, 32<<10)
	for {
		n, err := r.Read(chunk)
		last = append(last, chunk[:n]...)
		last = append(last[:0], last[max(len(last)-maxOutputBytes, 0):]...)
		if err != nil {
			return strings.TrimSpace(string(last))
		}
	}
}

// extend moves the deadline, in two steps. It first tells the watchdog how many seconds it has from now, which starts a
// second timer. If this program was paused just before that write, the new timer runs out too late. So it checks the clock
// again, and only then confirms, which stops the earlier timer.
func (p *process) extend(deadline time.Time) error {
	now := time.Now()
	if !now.Before(p.deadline) || !now.Before(deadline) {
		return errTooLate
	}
	seconds := (deadline.Sub(now) + time.Millisecond).Seconds()
	if _, err := fmt.Fprintf(p.watchdog.input, "%.3f\n", seconds); err != nil {
		return err
	}
	if time.Since(now) > maxWriteDelay || !time.Now().Before(p.deadline) {
		return errTooLate
	}
	if _, err := fmt.Fprintln(p.watchdog.input, "confirm"); err != nil {
		return err
	}
	p.deadline = deadline
	return nil
}

// mayHaveRunOut reports whether the watchdog may have had a part in the exit of a command that has exited.
func (p *process) mayHaveRunOut() bool { return !p.exitedAt.Before(p.deadline) }

// kill ends the command and all that it started, waits until they are gone, and returns the end of their output.
func (p *process) kill() (output string, err error) {
	_ = p.cmd.Process.Kill() // It comes first, or a script could see its child end and go on to its next step.
	if !p.watchdog.fire() {
		// The command can kill its own group, and the watchdog with it.
		second, startErr := startWatchdog(p.mark)
		if startErr != nil || !second.fire() {
			err = errSurvivor
		}
	}
	// A process that has left the group and dropped its variables may still have the pipe open.
	_ = p.pipe.SetReadDeadline(time.Now().Add(time.Second))
	output = <-p.output
	_ = p.pipe.Close()
	return output, err
}
