package usage

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/lease"
)

// The bounds on what is stored for one hour of one pool.
const (
	// MaxTenants is how many tenants get totals of their own. Later ones are added to those of [lease.OtherTenants].
	MaxTenants = 2000
	// MaxTotalsBytes is the size from which a tenant's totals take no new workspace. Later ones are added to the row
	// of [lease.OtherWorkspaces].
	MaxTotalsBytes = 16 << 10
	// rowBytes is the usual size of a row without its names.
	rowBytes = 64
)

// The most that one roll-up writes, so that other calls fit its commit too.
const (
	MaxWrites     = 256
	maxWriteBytes = 256 << 10
)

// Place names the totals of one tenant in one hour. Places sort by hour, and then by tenant.
type Place struct {
	Hour   Hour
	Tenant lease.Tenant
}

// cut returns a piece without its hours that come before the place.
func (p Place) cut(piece Piece) Piece {
	first := p.Hour
	if piece.Tenant < p.Tenant {
		first++
	}
	piece.From = max(piece.From, first)
	return piece
}

// Cut returns what is left of some pieces from the place on.
func (p Place) Cut(pieces []Piece) (left []Piece) {
	for _, piece := range pieces {
		piece = p.cut(piece)
		if piece.Hours() > 0 {
			left = append(left, piece)
		}
	}
	return left
}

// addition is what has to be added to the totals at a place.
type addition struct {
	Place
	rows []record.TotalsRow
}

// firstAdditions returns what some pieces add to the first count places that they reach, in order.
func firstAdditions(pieces []Piece, count int) (additions []addition) {
	for len(pieces) > 0 && len(additions) < count {
		hour := slices.MinFunc(pieces, func(a, b Piece) int { return cmp.Compare(a.From, b.From) }).From
		rows := map[lease.Tenant][]record.TotalsRow{}
		for _, p := range pieces {
			if p.From == hour {
				rows[p.Tenant] = append(rows[p.Tenant], record.TotalsRow{Workspace: p.Workspace, Provisioner: p.Provisioner, Amounts: p.Hourly})
			}
		}
		for _, tenant := range slices.Sorted(maps.Keys(rows)) {
			slices.SortFunc(rows[tenant], compareRows)
			additions = append(additions, addition{Place{hour, tenant}, rows[tenant]})
		}
		pieces = Place{Hour: hour + 1}.Cut(pieces)
	}
	return additions[:min(len(additions), count)]
}

func compareRows(a, b record.TotalsRow) int {
	return cmp.Or(cmp.Compare(a.Workspace, b.Workspace), cmp.Compare(a.Provisioner, b.Provisioner))
}

// Step is as much of an update of a pool's totals as fits one roll-up.
type Step struct {
	Writes []store.Write
	// Next is the place to go on from, or nil if nothing is left.
	Next *Place
}

// Update is some pieces to add to a pool's totals.
type Update struct {
	Pool   lease.PoolName
	Pieces []Piece
}

// FirstSteps reads the totals that it needs in one call, and returns the first step of each update. A step is right for
// as long as its pool's cursor stays as it was before that call.
func FirstSteps(ctx context.Context, from store.Lister, updates []Update) ([]Step, error) {
	drafts := make([]*draft, len(updates))
	var queries []store.Query
	for i, update := range updates {
		drafts[i] = newDraft(update)
		queries = append(queries, drafts[i].queries...)
	}
	replies, err := list(ctx, from, queries)
	if err != nil {
		return nil, err
	}
	steps := make([]Step, len(updates))
	for i, d := range drafts {
		d.load(replies[:len(d.queries)])
		steps[i], replies = d.step(), replies[len(d.queries):]
	}
	return steps, nil
}

// draft is some of a pool's totals, as they are stored and as they are to be.
type draft struct {
	pool      lease.PoolName
	additions []addition
	// queries counts the totals of each of hours, and then reads those that the additions may go to.
	hours   []Hour
	queries []store.Query

	stored  map[keys.Key][]byte
	changed map[keys.Key]*record.Totals
	// tenants counts the totals of each hour, and bytes is about the size of those that changed.
	tenants map[Hour]int
	bytes   int
}

func newDraft(update Update) *draft {
	d := &draft{
		pool: update.Pool, additions: firstAdditions(update.Pieces, MaxWrites+1),
		stored: map[keys.Key][]byte{}, changed: map[keys.Key]*record.Totals{}, tenants: map[Hour]int{},
	}
	var values []store.Query
	for i, a := range d.additions {
		if i == 0 || d.additions[i-1].Hour != a.Hour {
			d.hours = append(d.hours, a.Hour)
			d.queries = append(d.queries, store.Query{Range: keys.TotalsBetween(d.pool, a.Hour.Start(), (a.Hour + 1).Start()), Limit: 1, KeysOnly: true})
			values = append(values, store.Query{Range: keys.Only(d.key(Place{a.Hour, lease.OtherTenants}))})
		}
		values = append(values, store.Query{Range: keys.Only(d.key(a.Place))})
	}
	d.queries = append(d.queries, values...)
	return d
}

// load takes the replies to the draft's queries.
func (d *draft) load(replies []store.Reply) {
	for i, hour := range d.hours {
		d.tenants[hour] = replies[i].Count
	}
	for _, reply := range replies[len(d.hours):] {
		for _, entry := range reply.Entries {
			d.stored[entry.Key] = entry.Value
		}
	}
}

func (d *draft) step() (step Step) {
	for i, a := range d.additions {
		if i == MaxWrites || d.bytes >= maxWriteBytes {
			step.Next = &a.Place
			break
		}
		d.add(a)
	}
	for _, key := range slices.Sorted(maps.Keys(d.changed)) {
		step.Writes = append(step.Writes, store.Write{Key: key, Value: record.Encode(d.changed[key])})
	}
	return step
}

func (d *draft) key(place Place) keys.Key {
	return keys.Totals(d.pool, place.Hour.Start(), place.Tenant)
}

func (d *draft) add(a addition) {
	_, known := d.stored[d.key(a.Place)]
	if !known && d.tenants[a.Hour] >= MaxTenants {
		a.Tenant = lease.OtherTenants
	} else if !known {
		d.tenants[a.Hour]++
	}
	key := d.key(a.Place)
	totals := d.changed[key]
	if totals == nil {
		totals = decodeTotals(d.stored[key])
		d.changed[key] = totals
	}
	size := 0
	for _, row := range totals.Rows {
		size += sizeOf(row)
	}
	for _, row := range a.rows {
		at, found := slices.BinarySearchFunc(totals.Rows, row, compareRows)
		if !found && (size >= MaxTotalsBytes || a.Tenant == lease.OtherTenants) {
			row.Workspace = lease.OtherWorkspaces
			at, found = slices.BinarySearchFunc(totals.Rows, row, compareRows)
		}
		if found {
			totals.Rows[at].Amounts = totals.Rows[at].Plus(row.Amounts)
		} else {
			totals.Rows, size = slices.Insert(totals.Rows, at, row), size+sizeOf(row)
		}
	}
	d.bytes += len(key) + size
}

func sizeOf(row record.TotalsRow) int { return rowBytes + len(row.Workspace) + len(row.Provisioner) }

// decodeTotals returns empty totals for a value that is missing or does not parse.
func decodeTotals(data []byte) *record.Totals {
	totals, err := record.Decode[record.Totals](data)
	if err != nil {
		return &record.Totals{}
	}
	return totals
}
