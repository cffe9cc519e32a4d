package operator

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/leasehold-dev/leasehold/internal/saga"
	"github.com/leasehold-dev/leasehold/internal/state"
	"github.com/leasehold-dev/leasehold/lease"
)

// maxTerminations bounds how many workers are being terminated at once.
const maxTerminations = 8

// inspect reports on a pool whose provisioners can show its workers.
func (r *reconciliation) inspect(ctx context.Context, report Report, holders []lease.Info) error {
	inspector, err := saga.NewInspector(r.engine, r.launchers, r.pool)
	if err != nil {
		return err
	}
	seen, err := inspector.Inspect(ctx)
	if err != nil {
		return err
	}
	if seen, err = r.settleOrphans(ctx, inspector, seen); err != nil {
		return err
	}
	for _, listing := range seen.Listings {
		if listing.Problem != "" {
			r.unseen(report, "provisioner "+string(listing.Provisioner), "it cannot be listed: "+listing.Problem)
		}
	}
	// A dry run has left the leases that the operator named.
	remaining := map[lease.ID]bool{}
	for _, info := range holders {
		remaining[info.ID] = true
	}
	return each(ctx, r, seen.Findings, func(ctx context.Context, f saga.Finding) (Finding, error) {
		if !remaining[f.Lease.ID] {
			return Finding{}, nil
		}
		return r.settleLease(ctx, inspector, f, report)
	})
}

// each judges items side by side, because a termination can take minutes, and adds the findings in order.
func each[T any](ctx context.Context, r *reconciliation, items []T, judge func(context.Context, T) (Finding, error)) error {
	findings := make([]Finding, len(items))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxTerminations)
	for i, item := range items {
		group.Go(func() (err error) {
			findings[i], err = judge(ctx, item)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for _, finding := range findings {
		if finding.Kind != "" {
			r.add(finding)
		}
	}
	return nil
}

func (r *reconciliation) terminates() bool { return r.TerminateOrphans && !r.DryRun }

// settleOrphans looks again after it has terminated any, and reports on what is left.
func (r *reconciliation) settleOrphans(ctx context.Context, inspector *saga.Inspector, seen saga.Inspection) (saga.Inspection, error) {
	if r.terminates() && len(seen.Orphans) > 0 {
		err := each(ctx, r, seen.Orphans, func(ctx context.Context, o saga.Orphan) (Finding, error) {
			if err := r.announce(ctx, "the orphan "+o.Name()); err != nil {
				return Finding{}, err
			}
			if err := inspector.TerminateOrphan(ctx, o); err != nil {
				return orphanFinding(o, Blocking, "could not be terminated: "+err.Error()), nil
			}
			return orphanFinding(o, Resolved, "terminated, and seen gone"), nil
		})
		if err != nil {
			return seen, err
		}
		if seen, err = inspector.Inspect(ctx); err != nil {
			return seen, err
		}
	}
	blocking := map[string]bool{}
	for _, finding := range r.open {
		blocking[finding.Subject] = true
	}
	for _, o := range seen.Orphans {
		if !blocking[o.Name()] {
			r.add(orphanFinding(o, Blocking, "has to be terminated"))
		}
	}
	return seen, nil
}

func orphanFinding(o saga.Orphan, standing Standing, outcome string) Finding {
	what := "worker"
	if o.Worker == "" {
		what = "volume"
	}
	seen := fmt.Sprintf("a %s with no lease, listed by %s in %.200s", what, o.Provisioner, o.Location)
	return Finding{Kind: FoundOrphan, Standing: standing, Subject: o.Name(), Seen: seen, Outcome: outcome}
}

// announce stores the event first, so that nothing is ever terminated without one.
func (r *reconciliation) announce(ctx context.Context, what string) error {
	event := lease.Event{Kind: lease.EventProgress, By: r.name, Note: fmt.Sprintf("an operator is terminating %.300s", what)}
	return r.do(ctx, &state.Record{PoolName: r.pool, Event: event})
}

// settleLease retires a failed or lapsed lease whose worker is proven gone. The saga tends the others.
func (r *reconciliation) settleLease(ctx context.Context, inspector *saga.Inspector, f saga.Finding, report Report) (Finding, error) {
	finding, uncertain := uncertainLease(f.Lease, report.Freeze)
	if !uncertain {
		finding = leaseFinding(f.Lease, Counted, "is tended by the replicas")
	}
	ours := f.Lease.State == lease.StateFailed || f.Lease.State == lease.StateLapsed
	if ours && !f.Gone && r.terminates() {
		err := r.announce(ctx, "the worker of lease "+string(f.Lease.ID))
		if err != nil {
			return Finding{}, err
		}
		if f, err = inspector.Terminate(ctx, f); err != nil {
			f.Detail = "it could not be terminated: " + err.Error()
		}
	}
	finding.Seen += "; " + f.Detail
	if !ours || !f.Gone {
		return finding, nil
	}
	if r.DryRun {
		finding.Outcome = "can be retired on this observation"
		return finding, nil
	}
	return r.retire(ctx, inspector, f, finding)
}

func (r *reconciliation) retire(ctx context.Context, inspector *saga.Inspector, f saga.Finding, finding Finding) (Finding, error) {
	command, err := inspector.Clear(ctx, f, r.name)
	if err == nil {
		err = r.do(ctx, command)
	}
	switch {
	case err == nil:
		finding.Standing, finding.Outcome = Resolved, fmt.Sprintf("retired on this observation, receipt %s", command.Receipt)
	case errors.Is(err, lease.ErrEnded):
		return Finding{}, nil
	case errors.Is(err, lease.ErrUnavailable):
		return Finding{}, err
	default:
		finding.Outcome = "could not be retired: " + err.Error()
	}
	return finding, nil
}
