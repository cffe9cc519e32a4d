package child

import (
	"bytes"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

func groupAttr() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// tie has the kernel kill the whole group when this process dies, where Pdeathsig reaches only the
// command itself. Each end of a pipe is set to send the group SIGKILL when the other closes, and
// only this process holds them. If that cannot be set up, Pdeathsig remains.
func (g group) tie() (untie func()) {
	var ends [2]int
	if unix.Pipe2(ends[:], unix.O_CLOEXEC) != nil {
		return func() {}
	}
	for _, end := range ends {
		_, _ = unix.FcntlInt(uintptr(end), unix.F_SETOWN, -int(g))
		_, _ = unix.FcntlInt(uintptr(end), unix.F_SETSIG, int(unix.SIGKILL))
		_, _ = unix.FcntlInt(uintptr(end), unix.F_SETFL, unix.O_ASYNC)
	}
	// The kernel remembers the group itself, not its number, so this cannot hit a later one.
	return func() {
		_ = unix.Close(ends[0])
		_ = unix.Close(ends[1])
	}
}

// onlyZombies is false when it sees no member at all, since /proc may hide other users' processes.
func (g group) onlyZombies() bool {
	// These are positions in /proc/PID/stat, counted from after the program's name.
	const state, pgrp, threads = 0, 2, 17
	entries, _ := os.ReadDir("/proc")
	id, seen := strconv.Itoa(int(g)), false
	for _, entry := range entries {
		if _, err := strconv.Atoi(entry.Name()); err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		if len(fields) <= threads || fields[pgrp] != id {
			continue
		}
		// A process whose first thread has exited shows as a zombie while the others run on.
		if fields[state] != "Z" || fields[threads] != "1" && fields[threads] != "0" {
			return false
		}
		seen = true
	}
	return seen
}
