package api

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/leasehold-dev/leasehold/internal/server/wire"
	"github.com/leasehold-dev/leasehold/internal/util/parse"
	"github.com/leasehold-dev/leasehold/lease"
)

// parameter is one name in a query or in a path.
type parameter struct {
	name, kind, doc string
	// example and byDefault are values of that kind, or nil.
	example, byDefault any
}

// waitParameter returns the parameter of a route that can wait. The doc says what for.
func waitParameter(doc string) parameter {
	return parameter{name: "wait", kind: huma.TypeString, doc: doc + " At most 5m.", example: "30s", byDefault: "0s"}
}

const timeDoc = "a date, a timestamp, or a duration ago such as 36h. Without a zone it is in UTC. An ended lease goes by when it ended, and a live one by when it was asked for."

var (
	waitQuery  = []parameter{waitParameter("How long to wait for a grant. A wait also returns within a third of the ttl.")}
	afterQuery = []parameter{{name: "after", kind: huma.TypeString, doc: "Resume from the next of a page."}}
	scopeQuery = []parameter{
		{name: "pool", kind: huma.TypeString, doc: "Only this pool.", example: examplePool},
		{name: "tenant", kind: huma.TypeString, doc: "Only this tenant.", example: exampleTenant},
		{name: "workspace", kind: huma.TypeString, doc: "Only this workspace.", example: exampleWorkspace},
	}
	filterQuery = slices.Concat(scopeQuery, []parameter{
		{name: "worker", kind: huma.TypeString, doc: "Only this worker.", example: exampleWorker},
		{name: "state", kind: huma.TypeString, doc: "Only leases in this state. Without it, a list has ended leases only for a job or an outcome.", example: lease.StateHeld},
		{name: "limit", kind: huma.TypeInteger, doc: "The size of a page, at most 10000.", byDefault: lease.DefaultPageSize},
	})
	pageQuery = slices.Concat(filterQuery, []parameter{
		{name: "after", kind: huma.TypeString, doc: "Resume from the next of a page, or from an event's cursor."},
		{name: "job", kind: huma.TypeString, doc: "Only jobs whose names start with this text, in which no character is special. A list of leases then has the ended ones too.", example: "build-4"},
		{name: "exact", kind: huma.TypeBoolean, doc: "Take job as a whole name.", byDefault: false},
		{name: "since", kind: huma.TypeString, doc: "Only from this time on: " + timeDoc, example: "2026-03-17"},
		{name: "until", kind: huma.TypeString, doc: "Only before this time: " + timeDoc, example: "2026-03-18T09:30:00Z"},
	})
	leaseQuery = slices.Concat(pageQuery, []parameter{
		{name: "outcome", kind: huma.TypeString, doc: "Only leases that ended with this outcome: success or failure. One that expired or was attested with no outcome is a failure.", example: lease.Failure},
		{name: "reverse", kind: huma.TypeBoolean, doc: "List ended leases from the last to end. It needs state=ended or an outcome, and no job.", byDefault: false},
	})
	eventQuery = slices.Concat(pageQuery, []parameter{
		{name: "lease", kind: huma.TypeString, doc: "Only the events of this lease.", example: exampleLease},
		{name: "latest", kind: huma.TypeBoolean, doc: "End at the present, in place of starting at the oldest.", byDefault: false},
	})
)

func (x *exchange) readParameters(op operation) (err error) {
	if op.secret != noSecret {
		x.secret, err = readSecret(x.r.Header[wire.HeaderSecret])
		if err != nil {
			return err
		}
	}
	if x.r.URL.RawQuery == "" {
		return nil
	}
	x.query, err = readQuery(x.r.URL.RawQuery, op.query)
	if err != nil {
		return err
	}
	return x.readWait()
}

func readSecret(values []string) (lease.Secret, error) {
	if len(values) != 1 {
		return lease.Secret{}, badRequest("this route needs one %s header: a random value of at least %d characters, which the holder makes before it asks",
			wire.HeaderSecret, lease.MinSecretChars)
	}
	secret, err := lease.ParseSecret(values[0])
	if err != nil {
		return secret, badRequest("%v", err)
	}
	return secret, nil
}

// readQuery refuses a name that it does not know, because a misspelt filter would quietly show everything.
func readQuery(raw string, known []parameter) (url.Values, error) {
	query, err := url.ParseQuery(raw)
	if err != nil {
		return nil, badRequest("the query cannot be read: %.200v", err)
	}
	names := make([]string, len(known))
	for i, p := range known {
		names[i] = p.name
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		switch {
		case !slices.Contains(names, name):
			return nil, badRequest("unknown query parameter %.64q; %s", name, suggest(name, names))
		case len(query[name]) > 1:
			return nil, badRequest("query parameter %s is given more than once", name)
		}
	}
	return query, nil
}

// readDuration returns a parameter of the query, or 0 if it is missing.
func (x *exchange) readDuration(name string) (duration lease.Duration, _ error) {
	text := x.query.Get(name)
	if text == "" {
		return 0, nil
	}
	if err := duration.UnmarshalText([]byte(text)); err != nil {
		return 0, badRequest("%s %v", name, err)
	}
	return duration, nil
}

func (x *exchange) readWait() error {
	wait, err := x.readDuration("wait")
	if err != nil {
		return err
	}
	x.wait = wait.Std()
	if x.wait < 0 || x.wait > lease.MaxWait {
		return lease.Invalid("wait %s is outside the limits of 0s to 5m", wait)
	}
	return nil
}

func (x *exchange) filter() (lease.Filter, error) {
	get := x.query.Get
	filter := lease.Filter{
		Pool: lease.PoolName(get("pool")), Tenant: lease.Tenant(get("tenant")), Workspace: lease.Workspace(get("workspace")),
		Worker: lease.WorkerID(get("worker")), State: lease.State(get("state")), Lease: lease.ID(get("lease")), After: lease.Cursor(get("after")),
		Job: get("job"), Outcome: lease.Outcome(get("outcome")),
	}
	var err error
	if get("limit") != "" {
		filter.Limit, err = strconv.Atoi(get("limit"))
		if err != nil {
			return filter, badRequest("limit %.64q is not a whole number of at most %d", get("limit"), lease.MaxPageSize)
		}
	}
	err = cmp.Or(
		x.readFlag("latest", &filter.Latest), x.readFlag("exact", &filter.Exact), x.readFlag("reverse", &filter.Reverse),
		x.readTime("since", &filter.Since), x.readTime("until", &filter.Until),
	)
	return filter, cmp.Or(err, filter.Validate())
}

// readFlag reads a parameter of the query that is true or false, unless it is missing.
func (x *exchange) readFlag(name string, flag *bool) (err error) {
	if !x.query.Has(name) {
		return nil
	}
	*flag, err = strconv.ParseBool(strings.ToLower(x.query.Get(name)))
	if err != nil {
		return badRequest("%s %.64q is neither true nor false", name, x.query.Get(name))
	}
	return nil
}

// readTime reads a parameter of the query that is a time, unless it is missing or empty.
func (x *exchange) readTime(name string, at *time.Time) (err error) {
	if x.query.Get(name) == "" {
		return nil
	}
	*at, err = parse.Time(x.query.Get(name), time.Now())
	if err != nil {
		return badRequest("%s %v", name, err)
	}
	return nil
}

func (x *exchange) leaseID() lease.ID        { return lease.ID(x.r.PathValue("id")) }
func (x *exchange) workerID() lease.WorkerID { return lease.WorkerID(x.r.PathValue("id")) }
func (x *exchange) pool() lease.PoolName     { return lease.PoolName(x.r.PathValue("pool")) }
func (x *exchange) run() lease.RunID         { return lease.RunID(x.r.PathValue("run")) }
