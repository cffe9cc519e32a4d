package saga

import (
	"context"
	"sync"

	"github.com/leasehold-dev/leasehold/lease"
)

// tenantSemaphore is a semaphore of which one tenant may hold only a share. It is safe for concurrent use.
type tenantSemaphore struct {
	all       chan struct{}
	perTenant int

	// mu guards shares and their users. No other lock is taken under it.
	mu sync.Mutex
	// shares has only the tenants that hold a place or wait for one.
	shares map[lease.Tenant]*share
}

type share struct {
	taken chan struct{}
	users int
}

func newTenantSemaphore(total, perTenant int) *tenantSemaphore {
	return &tenantSemaphore{all: make(chan struct{}, total), perTenant: perTenant, shares: map[lease.Tenant]*share{}}
}

// enter waits for a place, and returns the function that frees it. It gives up when ctx ends or interrupt, which may
// be nil, is signalled.
func (p *tenantSemaphore) enter(ctx context.Context, tenant lease.Tenant, interrupt <-chan struct{}) (leave func(), entered bool) {
	take := func(semaphore chan<- struct{}) bool {
		select {
		case semaphore <- struct{}{}:
			return true
		case <-interrupt:
		case <-ctx.Done():
		}
		return false
	}
	own := p.addUsers(tenant, 1)
	if take(own.taken) {
		if take(p.all) {
			return func() {
				<-p.all
				<-own.taken
				p.addUsers(tenant, -1)
			}, true
		}
		<-own.taken
	}
	p.addUsers(tenant, -1)
	return nil, false
}

func (p *tenantSemaphore) addUsers(tenant lease.Tenant, count int) *share {
	p.mu.Lock()
	defer p.mu.Unlock()
	own := p.shares[tenant]
	if own == nil {
		own = &share{taken: make(chan struct{}, p.perTenant)}
		p.shares[tenant] = own
	}
	own.users += count
	if own.users == 0 {
		delete(p.shares, tenant)
	}
	return own
}

// withLimit runs work while it has a place in a semaphore. It skips the work if ctx ends first.
func withLimit(ctx context.Context, semaphore chan struct{}, work func()) {
	select {
	case semaphore <- struct{}{}:
		defer func() { <-semaphore }()
		work()
	case <-ctx.Done():
	}
}
