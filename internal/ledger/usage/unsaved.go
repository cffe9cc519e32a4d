package usage

import (
	"slices"
	"sync"
	"time"

	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/lease"
)

// The bounds of [Unsaved], in pieces. Beyond that of a tenant in a pool, its workspaces are no longer told apart.
// Beyond the other, what needs a new piece is dropped.
const maxUnsavedOfTenant, maxUnsaved = 256, 50_000

// Unsaved is usage that the ledger does not show, and that only this replica knows of until it has added it to the totals.
// That is refused asks, and the leases that a full etcd made it sweep before they were counted. It is safe for
// concurrent use, and the zero value is empty.
type Unsaved struct {
	mu    sync.Mutex
	pools map[lease.PoolName]*unsavedPool
	size  int
}

type unsavedPool struct {
	tally Tally
	// sizes counts the pieces of each tenant.
	sizes map[lease.Tenant]int
}

// AddRefusal counts an ask that was refused.
func (u *Unsaved) AddRefusal(pool lease.PoolName, scope lease.Scope, now time.Time) {
	u.Add(pool, Piece{Account{Tenant: scope.Tenant, Workspace: scope.Workspace}, hourAt(now), record.Amounts{Refused: 1}})
}

// Add adds pieces.
func (u *Unsaved) Add(pool lease.PoolName, pieces ...Piece) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, piece := range pieces {
		u.add(u.poolNamed(pool), piece)
	}
}

func (u *Unsaved) poolNamed(name lease.PoolName) *unsavedPool {
	if u.pools == nil {
		u.pools = map[lease.PoolName]*unsavedPool{}
	}
	if u.pools[name] == nil {
		u.pools[name] = &unsavedPool{Tally{}, map[lease.Tenant]int{}}
	}
	return u.pools[name]
}

func (u *Unsaved) add(pool *unsavedPool, piece Piece) {
	isNew := func() bool {
		_, known := pool.tally[tallyKey{piece.Account, piece.Period}]
		return !known
	}
	if isNew() && pool.sizes[piece.Tenant] >= maxUnsavedOfTenant {
		piece.Workspace = lease.OtherWorkspaces
	}
	if isNew() {
		if u.size >= maxUnsaved {
			return
		}
		u.size++
		pool.sizes[piece.Tenant]++
	}
	pool.tally.Add(piece)
}

// Has reports whether there is anything of a pool.
func (u *Unsaved) Has(pool lease.PoolName) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.pools[pool] != nil
}

// Of returns a pool's pieces.
func (u *Unsaved) Of(pool lease.PoolName) []Piece {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.piecesOf(pool)
}

// Take returns a pool's pieces, and forgets them.
func (u *Unsaved) Take(pool lease.PoolName) []Piece {
	u.mu.Lock()
	defer u.mu.Unlock()
	pieces := u.piecesOf(pool)
	delete(u.pools, pool)
	u.size -= len(pieces)
	return pieces
}

func (u *Unsaved) piecesOf(pool lease.PoolName) []Piece {
	if u.pools[pool] == nil {
		return nil
	}
	return slices.Collect(u.pools[pool].tally.Pieces())
}
