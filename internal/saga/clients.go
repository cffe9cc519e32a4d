package saga

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/coordinator/provision"
	"github.com/leasehold-dev/leasehold/coordinator/provision/exec"
	"github.com/leasehold-dev/leasehold/coordinator/provision/process"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/saga/poolsigner"
	"github.com/leasehold-dev/leasehold/lease"
	"github.com/leasehold-dev/leasehold/verify"
)

var (
	// errElsewhere says that this replica cannot see a run. It is no failure: a replica on another host, or
	// in another account, may see it.
	errElsewhere = errors.New("it cannot be seen from here")
	// errRemoved says that no replica can see the run any more.
	errRemoved = errors.New("its provisioner is no longer in the config")
)

// clients is the provisioners and the signer of one version of a pool's config. It makes each when it is
// first needed. It does not remember a failure to make one, so that mending a key file needs no restart.
type clients struct {
	pool      *config.Pool
	owner     provision.Owner
	launchers provision.Launchers

	// mu guards the two fields below. It is never held during a call to a provisioner or a signer.
	mu     sync.Mutex
	made   map[config.ProvisionerName]provision.Provisioner
	signer verify.Signer
}

func newClients(s *state.State, pool *config.Pool, launchers provision.Launchers) *clients {
	return &clients{
		pool: pool, owner: provision.Owner{Mark: provision.Mark(s.Settings().Version.Installation), Pool: pool.Name},
		launchers: launchers, made: map[config.ProvisionerName]provision.Provisioner{},
	}
}

// withCallTimeout bounds a call by the pool's call timeout, on the real clock alone. See also [Saga.callContext].
func (c *clients) withCallTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, c.pool.Launch.CallTimeout.Std())
}

// located is a provisioner with its location: the host, or the account and region, whose workers it can see.
type located struct {
	provision.Provisioner
	name     config.ProvisionerName
	location provision.Location
}

// open returns a provisioner with its location. It asks for the location each time, because credentials
// and directories can change under a running replica.
func (c *clients) open(ctx context.Context, cfg config.Provisioner) (located, error) {
	var location provision.Location
	provisioner, err := c.provisioner(ctx, cfg)
	if err == nil {
		location, err = provisioner.Location(ctx)
	}
	if err == nil && location == "" {
		err = errors.New("it names no location")
	}
	if err != nil {
		return located{}, fmt.Errorf("provisioner %s: %w", cfg.Name, err)
	}
	return located{Provisioner: provisioner, name: cfg.Name, location: location}, nil
}

func (c *clients) provisioner(ctx context.Context, cfg config.Provisioner) (p provision.Provisioner, err error) {
	c.mu.Lock()
	p = c.made[cfg.Name]
	c.mu.Unlock()
	switch {
	case p != nil:
		return p, nil
	case cfg.Type == config.Process:
		p, err = process.New(cfg)
	case cfg.Type == config.Exec:
		p, err = exec.New(cfg)
	case c.launchers.Provisioner != nil:
		p, err = c.launchers.Provisioner(ctx, *c.pool, cfg)
	default:
		err = provision.ErrUnsupported
	}
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.made[cfg.Name] = p
	return p, nil
}

// provisionerFor returns a provisioner that can see a run: the one that it was sent to, or else, if that one
// has been renamed or moved, another with the stored location.
func (c *clients) provisionerFor(ctx context.Context, run record.Saga) (located, error) {
	why := errRemoved
	i := slices.IndexFunc(c.pool.Provisioners, func(p config.Provisioner) bool { return p.Name == run.Provisioner })
	if i >= 0 {
		at, err := c.open(ctx, c.pool.Provisioners[i])
		if err != nil || at.location == run.Location {
			return at, err
		}
		why = errElsewhere
	}
	for _, cfg := range c.pool.Provisioners {
		if cfg.Name == run.Provisioner {
			continue
		}
		at, err := c.open(ctx, cfg)
		if err == nil && at.location == run.Location {
			return at, nil
		}
	}
	return located{}, fmt.Errorf("the run is at %s, and %w", run.Location, why)
}

// pinnedSigner returns the pool's signer, if its receipts would verify.
func (c *clients) pinnedSigner(ctx context.Context) (signer verify.Signer, err error) {
	c.mu.Lock()
	signer = c.signer
	c.mu.Unlock()
	if signer != nil {
		return signer, nil
	}
	signer, err = poolsigner.Open(ctx, c.launchers, c.pool)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.signer = signer
	return signer, nil
}

// ref names a lease's run to a provisioner, with the worker and the volumes that the lease records.
func (c *clients) ref(l *record.Lease) provision.Ref {
	launch := l.Launched()
	return provision.Ref{Owner: c.owner, Run: launch.Run, Worker: l.Worker, Volumes: slices.Clone(launch.Volumes)}
}

// observe asks what has become of a run. It checks the answer, because a custom provisioner may break the contract.
func (at located) observe(ctx context.Context, ref provision.Ref) (provision.Observation, error) {
	seen, err := at.Observe(ctx, ref)
	if err == nil {
		err = checkObservation(seen)
	}
	if err != nil {
		return provision.Observation{}, fmt.Errorf("observing through %s: %w", at.name, err)
	}
	return seen, nil
}

func (at located) terminate(ctx context.Context, ref provision.Ref) error {
	if err := at.Terminate(ctx, ref); err != nil {
		return fmt.Errorf("terminating through %s: %w", at.name, err)
	}
	return nil
}

func checkObservation(seen provision.Observation) error {
	if !slices.Contains(provision.States(), seen.State) {
		return fmt.Errorf("the answer has the unknown state %.64q", seen.State)
	}
	if seen.Cause != "" && !slices.Contains(provision.Causes(), seen.Cause) {
		return fmt.Errorf("the answer has the unknown cause %.64q", seen.Cause)
	}
	for _, volume := range seen.Volumes {
		if err := lease.CheckNote(string(volume.ID)); err != nil || volume.ID == "" {
			return errors.New("the answer has a volume with no usable id")
		}
	}
	if seen.State == provision.NotFound || seen.State == provision.NeverCreated {
		return nil
	}
	return lease.CheckText("the answer's worker", seen.Worker)
}

// scrubbed returns an error's text, cut down to what an event or a log line may hold.
func scrubbed(err error) string { return provision.Secrets(nil).Scrub(err).Error() }

// oneLine is [scrubbed] for other text that a provisioner gave.
func oneLine(text string) string { return scrubbed(errors.New(text)) }
