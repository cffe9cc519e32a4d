package config

// OnFailure is what a pool does when the fate of one known worker is in doubt. Doubt about how many workers
// exist freezes the pool in either case.
type OnFailure string

// The choices on a failure.
const (
	// FreezeOnFailure freezes the whole pool.
	FreezeOnFailure OnFailure = "freeze"
	// QuarantineOnFailure closes only that worker's slot, until there is proof that the worker is gone.
	QuarantineOnFailure OnFailure = "quarantine"
)

// WhenFrozen is what a pool does with a new request while it, or every pool, is frozen.
type WhenFrozen string

// The choices when frozen.
const (
	RejectWhenFrozen WhenFrozen = "reject"
	QueueWhenFrozen  WhenFrozen = "queue"
)

func (OnFailure) choices() []OnFailure   { return []OnFailure{FreezeOnFailure, QuarantineOnFailure} }
func (WhenFrozen) choices() []WhenFrozen { return []WhenFrozen{RejectWhenFrozen, QueueWhenFrozen} }

// omitFreezingDefaults empties OnFailure and WhenFrozen where they state the default. Writing a default out then
// changes no digest, and needs no newer format of the store.
func (p *Pool) omitFreezingDefaults() {
	if p.OnFailure == FreezeOnFailure {
		p.OnFailure = ""
	}
	if p.WhenFrozen == RejectWhenFrozen {
		p.WhenFrozen = ""
	}
}

func (p *problems) freezing(at path, pool Pool) {
	if pool.OnFailure != "" {
		checkChoice(p, at.key("on_failure"), pool.OnFailure, pool.OnFailure.choices())
	}
	if pool.WhenFrozen != "" {
		checkChoice(p, at.key("when_frozen"), pool.WhenFrozen, pool.WhenFrozen.choices())
	}
}
