package state

import (
	"bytes"
	"errors"

	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/lease"
)

// Change is a key that was listed or watched, with its name and value parsed.
type Change struct {
	store.Entry
	keys.Parsed
	value value
	// err is set if the value does not parse.
	err error
}

// value is the parsed value of a live key, a head or an ended lease. At most one field is set.
type value struct {
	head   *record.Head
	slot   *record.Slot
	lease  *record.Lease
	worker *record.Worker
	ended  *record.Lease
}

// Parse prepares entries for [State.Load] or [State.Apply]. It needs no state, so it can run outside
// any lock. own, if not nil, is a proposal of this replica, whose values need not be parsed again.
func Parse(entries []store.Entry, own *Proposal) []Change {
	changes := make([]Change, len(entries))
	for i, entry := range entries {
		c := &changes[i]
		c.Entry, c.Parsed = entry, keys.Parse(entry.Key)
		hasParsedForm := c.Kind.Live() || c.Kind == keys.KindHead || c.Kind == keys.KindEnded || c.Kind == keys.KindAttempt
		if !entry.Exists() || !hasParsedForm {
			continue
		}
		written := own.written(entry.Key)
		alreadyParsed := written != nil && written.value != (value{}) && bytes.Equal(written.Value, entry.Value)
		if alreadyParsed {
			c.value = written.value
		} else {
			c.err = c.decode()
		}
	}
	return changes
}

func (c *Change) decode() (err error) {
	switch c.Kind {
	case keys.KindHead:
		c.value.head, err = record.Decode[record.Head](c.Value)
	case keys.KindSlot:
		c.value.slot, err = decodeSlot(c.Parsed, c.Value)
	case keys.KindLease:
		c.value.lease, err = decodeLease(c.Parsed, c.Value)
	case keys.KindWorker:
		if err := lease.CheckName("worker", c.Name); err != nil {
			return err
		}
		c.value.worker, err = record.Decode[record.Worker](c.Value)
	case keys.KindEnded, keys.KindAttempt:
		// The record of a plan is of the second kind too, and holds no lease.
		_, c.value.ended = record.DecodeEnded(c.Key, c.Value)
	default:
	}
	return err
}

func decodeSlot(key keys.Parsed, data []byte) (*record.Slot, error) {
	n, ok := key.SlotNumber()
	if !ok {
		return nil, errors.New("it is not a slot's number")
	}
	slot, err := record.Decode[record.Slot](data)
	if err != nil || slot.Holder == nil || !slot.Holder.Whole() {
		return slot, err
	}
	holder := slot.Holder
	if holder.ID.Pool() != key.Pool || holder.Claim.Slot != n || holder.Claim.Generation != slot.Generation {
		return nil, errors.New("its holder belongs to another slot or generation")
	}
	holder.Share()
	return slot, nil
}

func decodeLease(key keys.Parsed, data []byte) (*record.Lease, error) {
	id := lease.ID(key.Name)
	if id.Pool() != key.Pool {
		return nil, errors.New("it is not the id of a lease in this pool")
	}
	r, err := record.Decode[record.Lease](data)
	switch {
	case err != nil:
		return nil, err
	case r.State == lease.StateEnded:
		return nil, errors.New("it has ended")
	case layoutOf(id).inSlot(r):
		return nil, errors.New("it belongs in its slot")
	}
	r.Share()
	return r, nil
}
