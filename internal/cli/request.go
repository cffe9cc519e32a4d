package cli

import (
	"crypto/rand"
	"encoding/json"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/leasehold-dev/leasehold/internal/util/parse"
	"github.com/leasehold-dev/leasehold/lease"
)

// requestFlags are the fields of a request, and how long to wait for its slot.
type requestFlags struct {
	fields             lease.Request
	residency, secrets []string
	hints, params      []string
	with               []string
	labels             []string
	queue, noWait      bool
	quiet              bool
	timeout            time.Duration
}

func addRequestFlags(cmd *cobra.Command) *requestFlags {
	f, flags := &requestFlags{}, cmd.Flags()
	r := &f.fields
	flags.StringVar((*string)(&r.Pool), "pool", "default", "`name` of the pool")
	flags.StringVar(&r.Job, "job", "", "`name` of the job; each attempt of it gets one slot at most, also after it ended (default: a unique name)")
	flags.IntVar(&r.Attempt, "attempt", 1, "attempt `number` of the job")
	flags.StringVar(&r.Plan, "plan", "", "`name` of the plan, which also gets one slot at most (default: from job and attempt)")
	addScopeFlags(cmd, &r.Tenant, &r.Workspace)
	addChoiceFlag(cmd, &r.Class, "class", "", "workload `class` (default workflow_phase)", lease.Classes())
	flags.IntVar(&r.Units, "units", 1, "how much the lease counts against quotas and worker capacity")
	flags.IntVar(&r.Priority, "priority", 0, "order among the tenant's own waiters, highest first")
	flags.BoolVar(&r.Preemptible, "preemptible", false, "let the lease be evicted in a pool that evicts only those which opted in")
	flags.StringVar((*string)(&r.Provider), "provider", "", "`name` of the provider that the work uses")
	flags.StringVar((*string)(&r.Runtime), "runtime", "", "`name` of the runtime that the work uses")
	flags.StringVar((*string)(&r.Key), "key", "", "`text` that says what the lease is for, such as a branch; a quota can limit each key")
	flags.StringArrayVar(&f.labels, "label", nil, "`KEY=VALUE` that the resource or the worker has to have; repeat the flag for each label, also as --labels")
	flags.StringVar((*string)(&r.Resource), "resource", "", "`name` of the one resource that will do")
	flags.StringArrayVar(&f.with, "with", nil, "`POOL[:K=V,…]` of which a slot is needed too, with labels to match; all are granted at once; repeatable")
	flags.StringVar((*string)(&r.Region), "region", "", "preferred `region`")
	flags.StringSliceVar(&f.residency, "residency", nil, "the only `regions` where the work may run, comma-separated")
	flags.DurationVar((*time.Duration)(&r.TTL), "ttl", 0, "how long the lease lasts without a renewal (default: the pool's)")
	flags.StringArrayVar(&f.hints, "hint", nil, "`NAME=TEXT` or NAME:=JSON to store and show with the lease; repeatable, also as --hints")
	flags.StringArrayVar(&f.params, "param", nil, "`NAME=TEXT` or NAME:=JSON for the pool's provisioner or worker; repeatable, also as --params")
	flags.StringSliceVar(&f.secrets, "secrets", nil, "`names` of the tenant's secrets that the provisioner hands to the worker")
	flags.BoolVar(&f.noWait, "no-wait", false, "exit with 75 in place of waiting in line")
	flags.BoolVar(&f.queue, "queue", true, "wait in line; --queue=false is --no-wait")
	cmd.MarkFlagsMutuallyExclusive("queue", "no-wait")
	flags.DurationVar(&f.timeout, "timeout", 0, "exit with 75 after waiting in line this long (default: no limit)")
	flags.BoolVarP(&f.quiet, "quiet", "q", false, "do not show the place in line")
	flags.SetNormalizeFunc(acceptPluralFlags)
	return f
}

// acceptPluralFlags makes --hints, --params and --labels, which are the names of the request's fields, mean --hint,
// --param and --label.
func acceptPluralFlags(_ *pflag.FlagSet, name string) pflag.NormalizedName {
	if name == "hints" || name == "params" || name == "labels" {
		name = strings.TrimSuffix(name, "s")
	}
	return pflag.NormalizedName(name)
}

func addScopeFlags(cmd *cobra.Command, tenant *lease.Tenant, workspace *lease.Workspace) {
	cmd.Flags().StringVar((*string)(tenant), "tenant", "", "`name` of the tenant")
	cmd.Flags().StringVar((*string)(workspace), "workspace", "", "`name` of the workspace")
}

// request returns a valid request. Without --job, the job's name is prefix followed by a random part.
func (f *requestFlags) request(cmd *cobra.Command, prefix string) (r lease.Request, err error) {
	r = f.fields
	switch {
	case f.timeout < 0:
		return r, usagef("--timeout cannot be negative")
	case r.TTL == 0 && cmd.Flags().Changed("ttl"):
		return r, usagef("--ttl 0s is outside the limits of 1s to 24h; leave it out for the pool's")
	case r.Attempt < 1 || r.Units < 1:
		return r, usagef("--attempt and --units start at 1")
	case r.Job == "" && cmd.Flags().Changed("job"):
		// An unset shell variable must not turn "at most once" into "every time".
		return r, usagef("--job is empty")
	case r.Key == "" && cmd.Flags().Changed("key"):
		// Nor must it turn a lock into none.
		return r, usagef("--key is empty")
	case r.Resource == "" && cmd.Flags().Changed("resource"):
		return r, usagef("--resource is empty")
	case r.Job == "":
		r.Job = uniqueJob(prefix)
	}
	if f.noWait || !f.queue {
		r.Queue = new(false)
	}
	r.Residency, r.Secrets = namesOf[lease.Region](f.residency), namesOf[lease.SecretName](f.secrets)
	r.With, err = parseMembers(f.with)
	if err != nil {
		return r, err
	}
	r.Hints, err = parseValues("--hint", f.hints)
	if err != nil {
		return r, err
	}
	r.Params, err = parseValues("--param", f.params)
	if err != nil {
		return r, err
	}
	r.Labels, err = parse.Labels("--label", f.labels)
	if err != nil {
		return r, err
	}
	return r, r.Validate()
}

func uniqueJob(prefix string) string {
	if lease.CheckName("job", prefix) != nil {
		prefix = "job"
	}
	return prefix + "-" + strings.ToLower(rand.Text()[:12])
}

func parseValues(flag string, entries []string) (lease.Values, error) {
	values := lease.Values{}
	for _, entry := range entries {
		name, text, found := strings.Cut(entry, "=")
		name, isJSON := strings.CutSuffix(name, ":")
		switch {
		case !found || name == "":
			return nil, usagef("%s %.64q must be NAME=TEXT or NAME:=JSON", flag, entry)
		case values[name] != nil:
			return nil, usagef("%s gives %.64q twice", flag, name)
		case isJSON && !json.Valid([]byte(text)):
			return nil, usagef("the value of %s %.64q is not JSON", flag, name)
		case isJSON:
			values[name] = json.RawMessage(text)
		default:
			values[name], _ = json.Marshal(text) // A string always marshals.
		}
	}
	return values, nil
}
