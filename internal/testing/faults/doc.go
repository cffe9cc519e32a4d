// Package faults holds the fault suite: three etcd members, three replicas and many clients, as
// real processes on loopback, under every fault that can be made there. It has nothing to import.
//
// The suite is one test. It is short by default, and flags make it long:
//
//	go test ./internal/testing/faults -run TestUnderFaults -v -timeout 60m -stop-after 45m -released -seed 3 -faults 1000 -operations 100000 -crowd 50 -recover-within 5s -timeout-within 2s
//
// The seed fixes the faults, their targets and their lengths, but not the timing of the processes.
// So a run that fails keeps its history, and -history judges that again. Package judge has the checks.
package faults
