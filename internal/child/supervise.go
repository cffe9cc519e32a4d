package child

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// killLead is the time that the system gets to carry out a SIGKILL.
	killLead = 100 * time.Millisecond
	// stragglerGrace is how long what a command leaves behind may take over its SIGTERM.
	stragglerGrace = 2 * time.Second
	// pollEvery paces the wait for stragglers. They are not our children, so no event tells of them.
	pollEvery = 20 * time.Millisecond
)

var forwarded = []os.Signal{
	syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2,
	syscall.SIGALRM, syscall.SIGWINCH, syscall.SIGTSTP, syscall.SIGCONT,
}

func catchSignals() chan os.Signal {
	signals := make(chan os.Signal, 4*len(forwarded))
	for _, sig := range forwarded {
		// A signal that is ignored, as under nohup, is left so, and the command inherits that.
		if !signal.Ignored(sig) {
			signal.Notify(signals, sig)
		}
	}
	return signals
}

// supervisor sees a group through to its end. One goroutine owns it.
type supervisor struct {
	group     group
	untie     func()
	terminal  *terminal
	mayResume func() bool
	signals   chan os.Signal
	changes   chan syscall.WaitStatus

	// killAt is zero until the group has been told to end.
	killAt time.Time
	kill   <-chan time.Time
	// askedToSuspend is set from when a SIGTSTP is passed on until the group is next resumed.
	askedToSuspend bool
	// suspended is set from when this process stops itself until the group is next resumed.
	suspended bool
}

func (s *supervisor) run(stops <-chan time.Time) (code int) {
	defer signal.Stop(s.signals)
	defer s.untie()
	var status syscall.WaitStatus
	var poll <-chan time.Time
	for poll == nil || !s.group.finished() {
		select {
		case sig := <-s.signals:
			s.forward(sig.(syscall.Signal))
		case deadline := <-stops:
			s.end(deadline.Add(-killLead))
		case <-s.kill:
			s.group.signal(syscall.SIGKILL)
		case status = <-s.changes:
			if status.Exited() || status.Signaled() {
				s.end(time.Now().Add(stragglerGrace))
				poll = time.Tick(pollEvery)
			} else {
				s.stopped(status.StopSignal())
			}
		case <-poll:
		}
	}
	s.terminal.close(status.Signaled())
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

func (s *supervisor) ending() bool { return s.kill != nil }

func (s *supervisor) end(killAt time.Time) {
	first := !s.ending()
	if first || killAt.Before(s.killAt) {
		s.killAt, s.kill = killAt, time.After(time.Until(killAt))
	}
	if first {
		s.group.signal(syscall.SIGTERM)
		s.resume() // A stopped process cannot act on its SIGTERM.
	}
}

func (s *supervisor) forward(sig syscall.Signal) {
	if sig == syscall.SIGCONT {
		s.resume()
		return
	}
	s.askedToSuspend = s.askedToSuspend || sig == syscall.SIGTSTP
	s.group.signal(sig)
}

// stopped decides what a stop of the command means for this process.
func (s *supervisor) stopped(by syscall.Signal) {
	needsTerminal := by == syscall.SIGTTIN || by == syscall.SIGTTOU
	if needsTerminal {
		s.terminal.wanted = true
	}
	switch {
	case needsTerminal && s.terminal.ours():
		s.resume()
	case s.ending():
		// This process has to stay awake to send the SIGKILL.
	case !underJobControl():
		// No shell would resume this process, so Ctrl-Z does nothing, as for any other program.
		if by == syscall.SIGTSTP {
			s.resume()
		}
	case s.askedToSuspend:
		s.suspend(os.Getpid())
	case needsTerminal || s.terminal.lent():
		// The terminal would have stopped the whole job, and a shell waits until all of it has.
		s.suspend(-syscall.Getpgrp())
	}
}

// suspend uses SIGSTOP, because Go cannot give a SIGTSTP that it has caught its default action back.
func (s *supervisor) suspend(target int) {
	s.suspended = true
	s.terminal.takeBack()
	_ = syscall.Kill(target, syscall.SIGSTOP)
}

func (s *supervisor) resume() {
	s.askedToSuspend = false
	overdue := s.ending() && !time.Now().Before(s.killAt)
	if overdue || s.suspended && s.mayResume != nil && !s.mayResume() {
		s.group.signal(syscall.SIGKILL)
		return
	}
	s.suspended = false
	s.terminal.lend()
	s.group.signal(syscall.SIGCONT)
}

// underJobControl reports whether a shell can have made this process's group. The group that leads
// a session, as under ssh or in a container, has no shell above it.
func underJobControl() bool {
	session, err := unix.Getsid(0)
	return err == nil && session != syscall.Getpgrp()
}
