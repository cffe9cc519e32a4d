package child

import (
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

func groupAttr() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func (group) tie() (untie func()) { return func() {} }

func (g group) onlyZombies() bool {
	const zombie = 5 // SZOMB in sys/proc.h.
	members, err := unix.SysctlKinfoProcSlice("kern.proc.pgrp", int(g))
	return err == nil && !slices.ContainsFunc(members, func(m unix.KinfoProc) bool { return m.Proc.P_stat != zombie })
}
