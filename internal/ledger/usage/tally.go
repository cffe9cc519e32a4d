package usage

import (
	"iter"

	"github.com/leasehold-dev/leasehold/internal/ledger/record"
)

// Tally adds up pieces of the same account and period. Most leases begin and end within an hour, so it stays small.
type Tally map[tallyKey]record.Amounts

type tallyKey struct {
	Account
	Period
}

// Add adds a piece.
func (t Tally) Add(p Piece) {
	key := tallyKey{p.Account, p.Period}
	t[key] = t[key].Plus(p.Hourly)
}

// AddEnded adds what an ended lease used.
func (t Tally) AddEnded(l *record.Lease) {
	for piece := range Of(l, l.EndedAt) {
		t.Add(piece)
	}
}

// Pieces returns the sums, in no order.
func (t Tally) Pieces() iter.Seq[Piece] {
	return func(yield func(Piece) bool) {
		for key, hourly := range t {
			if !yield(Piece{key.Account, key.Period, hourly}) {
				return
			}
		}
	}
}
