// Package integration is a test harness made of the real parts, for Leasehold's own tests and for
// those of programs that import it.
//
// It runs an etcd cluster and replicas inside the test's process, and a [Proxy] puts network faults
// between them. Everything listens on loopback, and stops when the test ends.
package integration
