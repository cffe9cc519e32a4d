package keys

import (
	"strconv"
	"strings"

	"github.com/leasehold-dev/leasehold/lease"
)

// Kind is what a key holds.
type Kind uint8

// The kinds of key. KindOther is one that replicas have no use for.
const (
	KindOther Kind = iota
	KindConfig
	KindHead
	KindFreeze
	KindPermit
	KindSlot
	KindLease
	KindWorker
	KindEnded
	KindReplay
	KindRun
	KindEvents
	KindAttempt
	KindCarried
	KindBudgetMark
	KindUsage
)

// Live reports whether this is a slot, a live lease or a worker: the kinds that a pool's checksum covers.
func (k Kind) Live() bool { return k == KindSlot || k == KindLease || k == KindWorker }

// Parsed is a key taken apart. Name is what follows the kind's prefix.
type Parsed struct {
	Kind Kind
	Pool lease.PoolName
	Name string
}

// Parse takes a key apart.
func Parse(key Key) Parsed {
	rest, ok := strings.CutPrefix(string(key), string(Root))
	if !ok {
		return Parsed{}
	}
	top, rest, _ := strings.Cut(rest, "/")
	switch {
	case top == "pools":
		pool, rest, _ := strings.Cut(rest, "/")
		folder, name, nested := strings.Cut(rest, "/")
		return inPool(poolKind(folder, nested), pool, name)
	case top == "heads":
		return inPool(KindHead, rest, "")
	case top == "config" && rest != "":
		return Parsed{Kind: KindConfig}
	case key == Turn:
		return Parsed{}
	case key == Head(All):
		return Parsed{Kind: KindHead}
	case key == Freeze(All):
		return Parsed{Kind: KindFreeze}
	case key == Permit(All):
		return Parsed{Kind: KindPermit}
	case top == "permits" && strings.HasPrefix(rest, "pools/"):
		return inPool(KindPermit, strings.TrimPrefix(rest, "pools/"), "")
	case strings.HasPrefix(string(key), string(BudgetMarks)):
		return Parsed{Kind: KindBudgetMark, Name: string(key[len(BudgetMarks):])}
	case top == "events":
		return Parsed{Kind: KindEvents, Name: rest}
	}
	return Parsed{}
}

// inPool returns a key of [KindOther] if the pool's name is not a valid one.
func inPool(kind Kind, pool, name string) Parsed {
	if kind == KindOther || lease.CheckName("pool", pool) != nil {
		return Parsed{}
	}
	return Parsed{Kind: kind, Pool: lease.PoolName(pool), Name: name}
}

// poolKind returns the kind of a key under a pool's prefix. nested says that a slash follows the folder's name.
func poolKind(folder string, nested bool) Kind {
	if !nested {
		if folder == "freeze" {
			return KindFreeze
		}
		return KindOther
	}
	switch folder {
	case "slots":
		return KindSlot
	case "leases":
		return KindLease
	case "workers":
		return KindWorker
	case "ended":
		return KindEnded
	case "replay":
		return KindReplay
	case "attempts":
		return KindAttempt
	case "carried":
		return KindCarried
	case "metered":
		return KindUsage
	case "runs":
		return KindRun
	case "events":
		return KindEvents
	}
	return KindOther
}

// SlotNumber returns the number in a slot's key, and false if the ledger would not have written it.
func (p Parsed) SlotNumber() (int, bool) {
	n, err := strconv.Atoi(p.Name)
	return n, err == nil && n >= 0 && n < lease.MaxSlots && strconv.Itoa(n) == p.Name
}

// Sequence returns the number in an events key, or 0.
func (p Parsed) Sequence() int64 {
	n, err := strconv.ParseInt(p.Name, 10, 64)
	if err != nil {
		return 0
	}
	return max(n, 0)
}

// Attempt returns the parts of a key that [Attempt] made. Of any other key, some of them are empty.
func (p Parsed) Attempt() (tenant lease.Tenant, workspace lease.Workspace, job string, attempt int) {
	rest, workspaceName := cutLast(p.Name, "/")
	rest, tenantName := cutLast(rest, "/")
	job, number := cutLast(rest, "#")
	attempt, _ = strconv.Atoi(number) // It gives 0, which is no attempt, for what is not a number.
	return lease.Tenant(tenantName), lease.Workspace(workspaceName), job, attempt
}

// cutLast cuts a text around its last separator. Without one, all of the text comes after.
func cutLast(text, separator string) (before, after string) {
	at := strings.LastIndex(text, separator)
	return text[:max(at, 0)], text[at+1:]
}
