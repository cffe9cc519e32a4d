package faults

import "syscall"

// diesWithParent keeps a test that panics or times out from leaving its processes running.
func diesWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
