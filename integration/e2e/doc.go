// Package e2e tests the leasehold program from outside: real processes, real etcd, real signatures.
package e2e
