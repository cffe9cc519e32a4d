package mirror

import (
	"slices"
	"sync"

	"github.com/leasehold-dev/leasehold/internal/record"
	"github.com/leasehold-dev/leasehold/lease"
)

const maxTurns = 64

// turns is the replicas that have asked to commit and have not since. Every mirror sees the requests
// in the same order, so they agree on who is next without a leader.
type turns struct {
	mu   sync.Mutex
	line []*record.Turn
}

func (t *turns) join(value []byte) {
	turn, err := record.Decode[record.Turn](value)
	if err != nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if at := slices.IndexFunc(t.line, func(other *record.Turn) bool { return other.Replica == turn.Replica }); at >= 0 {
		t.line[at] = turn
	} else if len(t.line) < maxTurns {
		t.line = append(t.line, turn)
	}
}

func (t *turns) leave(replica lease.Actor) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.line = slices.DeleteFunc(t.line, func(turn *record.Turn) bool { return turn.Replica == replica })
}

// Turns returns the replicas that wait to commit, in their order.
func (m *Mirror) Turns() []*record.Turn {
	m.turns.mu.Lock()
	defer m.turns.mu.Unlock()
	return slices.Clone(m.turns.line)
}

// Skip forgets a replica that has let its turn pass.
func (m *Mirror) Skip(turn *record.Turn) { m.turns.leave(turn.Replica) }
