package operator

import (
	"context"
	"fmt"
	"slices"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/lease"
)

// Patch is [Operator.Apply] for the stored config with a patch applied to it. If another change comes first, it
// waits a random time and patches the config that this left, so no change is lost. It opens only the signers that it changes.
//
// It refuses a stored config that cannot be read, and one with settings that only a later release knows, since
// it would drop them. Removing an entry that is not there is a warning, so a patch can be repeated.
func (o *Operator) Patch(ctx context.Context, patch config.Patch, options ApplyOptions) (Applied, error) {
	if options.Served {
		return Applied{}, lease.Invalid("a server starts with a whole config, and not with a patch")
	}
	try := func() (Applied, error) { return o.patchOnce(ctx, patch, options) }
	return o.applyUntilStored(ctx, options, withBackoff(ctx, try))
}

func (o *Operator) patchOnce(ctx context.Context, patch config.Patch, options ApplyOptions) (Applied, error) {
	base, err := o.settings(ctx)
	if err != nil {
		return Applied{}, err
	}
	if err := options.checkExpected(base); err != nil {
		return Applied{}, err
	}
	if err := checkPatchable(base); err != nil {
		return Applied{}, err
	}
	patched, err := patch.ApplyTo(base.Config)
	if err != nil {
		return Applied{}, err
	}
	next, err := newCandidate(patched)
	if err != nil {
		return Applied{}, err
	}
	next.patchOf = base
	warnings, err := o.checkSigners(ctx, next, options)
	if err != nil {
		return Applied{}, err
	}
	for _, entry := range patch.Missing(base.Config) {
		warnings = append(warnings, fmt.Sprintf("%s is not in the stored config, so it was not removed", entry))
	}
	if base.Revision == 0 && next.digest == base.Digest() {
		return Applied{Previous: patched, Config: patched, Warnings: warnings}, nil // There is no config, and nothing to start one with.
	}
	applied, err := o.applyOnce(ctx, next, options)
	applied.Warnings = slices.Concat(warnings, configWarnings(applied))
	return applied, err
}

// settings returns the stored config as etcd has it now.
func (o *Operator) settings(ctx context.Context) (stored *state.Settings, err error) {
	err = o.look(ctx, func(s *state.State) error {
		stored = s.Settings()
		return nil
	})
	return stored, err
}

func checkPatchable(stored *state.Settings) error {
	if stored.Err != nil {
		return stored.Err
	}
	if hasUnknownSettings(stored) {
		return refuseConfig(lease.ErrWrongState, "%s, and a patch would drop them; use the release that applied it", unknownSettings)
	}
	return nil
}

const unknownSettings = "the stored config has settings that this release does not know"

// hasUnknownSettings reports whether reading the stored config left some of it out.
func hasUnknownSettings(stored *state.Settings) bool {
	return stored.Revision != 0 && stored.Digest() != stored.Version.Digest
}

// checkExpected refuses a stored config other than the one that the caller expects.
func (a ApplyOptions) checkExpected(stored *state.Settings) error {
	switch {
	case a.Expect == "":
		return nil
	case stored.Err != nil:
		return stored.Err
	case stored.Revision == 0:
		return refuseConfig(lease.ErrWrongState, "no config is stored, and %.80s was expected", a.Expect)
	case stored.Version.Digest != a.Expect:
		return refuseConfig(lease.ErrWrongState, "the stored config has changed: it is %s, applied by %s, and %.80s was expected",
			stored.Version.Digest, stored.Version.AppliedBy, a.Expect)
	}
	return nil
}
