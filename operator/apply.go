package operator

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/lease"
)

const (
	partBytes = 256 << 10
	// maxStoredBytes leaves a file at its limit of 4 MiB room for its keys and its defaults.
	maxStoredBytes = 8 << 20
)

// ApplyOptions are the settings of one [Operator.Apply].
type ApplyOptions struct {
	_ [0]func() // It may gain a list, so == must not compile.

	// DryRun makes every check of the config and writes nothing. It needs no right to write, and does not check for one.
	DryRun bool
	// Served is for a server's config file at start. The config is skipped if it is the one that was
	// last applied this way, so that a restart never undoes an apply.
	Served bool
	// Expect, if set, is the digest of the stored config that the change was made from. If another is stored, the
	// apply is refused with [lease.ErrWrongState].
	Expect lease.Digest
}

// Applied is what an [Operator.Apply] did, or in a dry run would do.
type Applied struct {
	// Changed is false when the stored config stays as it was.
	Changed bool
	// Previous is the config that was in force. It has no pools if none was stored or it could not be read.
	Previous config.Config
	// Config is the one that was given, or that a patch made, with its defaults filled in.
	Config config.Config
	// Repaired is set when the stored config could not be read.
	Repaired bool
	// Digest is that of the config now in force.
	Digest lease.Digest
	// Warnings are for the operator to read. They did not stop the apply.
	Warnings []string
}

// errOvertaken means that another apply came first, so that this one has to look again.
var errOvertaken = errors.New("another apply came first")

// Apply stores a config, which every replica then follows. It opens new pools and leaves every
// freeze as it is. It refuses to remove a pool that is frozen or has leases, and to change how one
// with leases reopens, places or launches. Of two applies at once, one wins whole. One that is
// interrupted leaves the old config or the new one, and can be repeated. A store of format 1 refuses
// what the first release does not know, until [Operator.Upgrade] has run.
//
// It opens the signer of each pool with provisioners, and refuses a change to one that is not pinned.
func (o *Operator) Apply(ctx context.Context, cfg config.Config, options ApplyOptions) (Applied, error) {
	next, err := newCandidate(cfg)
	if err != nil {
		return Applied{}, err
	}
	warnings, err := o.checkSigners(ctx, next, options)
	if err != nil {
		return Applied{}, err
	}
	applied, err := o.applyUntilStored(ctx, options, func() (Applied, error) { return o.applyOnce(ctx, next, options) })
	applied.Warnings = slices.Concat(warnings, configWarnings(applied))
	return applied, err
}

// configWarnings says what is valid in an applied config, but probably not meant.
func configWarnings(applied Applied) []string {
	return slices.Concat(identityWarnings(applied), runnerWarnings(applied), guaranteeWarnings(applied.Config),
		quotaWarnings(applied.Config), lostLimitWarnings(applied), renameWarnings(applied))
}

// applyUntilStored calls try again each time that another apply has come first.
func (o *Operator) applyUntilStored(ctx context.Context, options ApplyOptions, try func() (Applied, error)) (Applied, error) {
	select {
	case o.applying <- struct{}{}:
		defer func() { <-o.applying }()
	case <-ctx.Done():
		return Applied{}, context.Cause(ctx)
	}
	if !options.DryRun {
		if err := o.discardStagedParts(ctx); err != nil {
			return Applied{}, err
		}
	}
	for {
		applied, err := try()
		if !errors.Is(err, errOvertaken) {
			return applied, err
		}
	}
}

// discardStagedParts deletes what an apply that was killed has left, which every replica keeps in
// memory. An apply that is still running stages its parts again. Each apply does this only once, so
// two cannot keep each other from finishing.
func (o *Operator) discardStagedParts(ctx context.Context) error {
	var found bool
	err := o.look(ctx, func(s *state.State) error {
		found = s.HasUnusedParts()
		return nil
	})
	if err == nil && found {
		_, err = o.engine.Do(ctx, discardParts{})
	}
	return err
}

// candidate is a valid config, ready to be stored.
type candidate struct {
	config.Config
	digest lease.Digest
	parts  [][]byte
	pools  map[lease.PoolName]*config.Pool
	// patchOf is the stored config that a patch made this one from, and the only one that it may replace. It is nil
	// for a whole config.
	patchOf *state.Settings
}

func newCandidate(cfg config.Config) (*candidate, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	next := &candidate{Config: cfg.WithDefaults()}
	text, err := json.Marshal(next.Config)
	if err != nil {
		return nil, fmt.Errorf("encode the config: %w", err)
	}
	if len(text) > maxStoredBytes {
		return nil, &lease.Error{
			Kind: lease.ErrInvalid, Reason: lease.ReasonTooLarge, Code: lease.CodeConfig,
			Message: fmt.Sprintf("with its keys and defaults the config has %d bytes, over the limit of %d", len(text), maxStoredBytes),
		}
	}
	next.digest, next.parts = lease.DigestOf(text), slices.Collect(slices.Chunk(text, partBytes))
	next.pools = poolsByName(next.Config)
	return next, nil
}

func poolsByName(cfg config.Config) map[lease.PoolName]*config.Pool {
	pools := make(map[lease.PoolName]*config.Pool, len(cfg.Pools))
	for i := range cfg.Pools {
		pools[cfg.Pools[i].Name] = &cfg.Pools[i]
	}
	return pools
}

func (o *Operator) applyOnce(ctx context.Context, next *candidate, options ApplyOptions) (Applied, error) {
	change := &switchConfig{next: next, served: options.Served, by: o.name, stage: lease.DigestOf([]byte(rand.Text()))}
	applied := Applied{Config: next.Config, Digest: next.digest}
	var unopened []lease.PoolName
	var write bool
	err := o.look(ctx, func(s *state.State) error {
		now := s.Settings()
		if now.Newer() {
			return now.Err
		}
		if err := options.checkExpected(now); err != nil {
			return err
		}
		if next.patchOf != nil && next.patchOf.Revision != now.Revision {
			return errOvertaken
		}
		readable := now.Revision != 0 && now.Err == nil
		applied.Repaired = now.Err != nil
		if readable {
			applied.Previous = now.WithDefaults()
		}
		if readable && options.Served && now.Version.Served == next.digest {
			applied.Digest = now.Version.Digest
			return nil
		}
		applied.Changed = !readable || now.Version.Digest != next.digest
		write, change.baseRevision, unopened = applied.Changed || options.Served, now.Revision, next.unopened(s)
		return next.check(s)
	})
	if err == nil && write && !options.DryRun {
		err = o.store(ctx, change, unopened)
	}
	if err != nil {
		return Applied{}, err
	}
	return applied, nil
}

// store opens the pools first, because a configured pool with no head counts as drift. The first
// part travels with the switch, so most configs need no staging.
func (o *Operator) store(ctx context.Context, change *switchConfig, unopened []lease.PoolName) error {
	for len(unopened) > 0 {
		if _, err := o.engine.Do(ctx, openPools{names: unopened, by: o.name}); err != nil {
			return err
		}
		// A commit opens the first of the pools. The switch checks all of them again.
		o.engine.View(func(s *state.State) {
			for len(unopened) > 0 && !isUnopened(s, unopened[0]) {
				unopened = unopened[1:]
			}
		})
	}
	for n := 1; n < len(change.next.parts); n++ {
		if _, err := o.engine.Do(ctx, stagePart{key: keys.ConfigPart(change.stage, n), text: change.next.parts[n]}); err != nil {
			return err
		}
	}
	_, err := o.engine.Do(ctx, change)
	return err
}
