package integration

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/coordinator"
	"github.com/leasehold-dev/leasehold/lease"
	"github.com/leasehold-dev/leasehold/operator"
)

// setUpTimeout is generous, because a test's machine may be very busy.
const setUpTimeout = time.Minute

// Cluster is a real installation inside the test's process. It stops when the test ends.
type Cluster struct {
	Etcd *Etcd
	// Replicas are those that the cluster was started with. Each has its own etcd client.
	Replicas []*coordinator.Coordinator
}

// Start starts a one-member etcd, applies a config and opens some replicas.
func Start(tb testing.TB, cfg config.Config, replicas int, options ...EtcdOption) *Cluster {
	tb.Helper()
	return StartEtcd(tb, 1, options...).Install(tb, cfg, replicas)
}

// Install applies a config to this etcd and opens some replicas.
func (e *Etcd) Install(tb testing.TB, cfg config.Config, replicas int) *Cluster {
	tb.Helper()
	c := &Cluster{Etcd: e}
	c.Apply(tb, cfg)
	for i := range replicas {
		c.Replicas = append(c.Replicas, c.Open(tb, coordinator.Options{Name: lease.Actor(fmt.Sprint("replica-", i))}))
	}
	return c
}

// Open opens one more replica, which is closed when tb ends. It reaches etcd through the given
// endpoints, such as a [Proxy], or else directly.
func (c *Cluster) Open(tb testing.TB, options coordinator.Options, endpoints ...string) *coordinator.Coordinator {
	tb.Helper()
	ctx, cancel := context.WithTimeout(tb.Context(), setUpTimeout)
	defer cancel()
	replica, err := coordinator.Open(ctx, c.Etcd.Client(tb, endpoints...), options)
	if err != nil {
		tb.Fatalf("opening a replica: %v", err)
	}
	tb.Cleanup(func() { _ = replica.Close() })
	return replica
}

// Operator returns an operator, which is closed when tb ends.
func (c *Cluster) Operator(tb testing.TB) *operator.Operator {
	tb.Helper()
	ctx, cancel := context.WithTimeout(tb.Context(), setUpTimeout)
	defer cancel()
	opened, err := operator.Open(ctx, c.Etcd.Client(tb), operator.Options{Name: "test-operator"})
	if err != nil {
		tb.Fatalf("opening an operator: %v", err)
	}
	tb.Cleanup(func() { _ = opened.Close() })
	return opened
}

// Apply stores a config. A replica follows it from its next call on.
func (c *Cluster) Apply(tb testing.TB, cfg config.Config) {
	tb.Helper()
	ctx, cancel := context.WithTimeout(tb.Context(), setUpTimeout)
	defer cancel()
	opened := c.Operator(tb)
	defer opened.Close()
	if _, err := opened.Apply(ctx, cfg, operator.ApplyOptions{}); err != nil {
		tb.Fatalf("applying the config: %v", err)
	}
}
