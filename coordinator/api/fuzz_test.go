package api_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/server/wire"
	"github.com/leasehold-dev/leasehold/lease"
)

// fuzzedRoute is an operation of the document. The fuzzer takes its routes, parameters and fields from there, so it leaves none out.
type fuzzedRoute struct {
	*described
	method, path string
}

func routesOf(d document) (routes []fuzzedRoute) {
	for _, path := range slices.Sorted(maps.Keys(d.Paths)) {
		for _, method := range slices.Sorted(maps.Keys(d.Paths[path])) {
			routes = append(routes, fuzzedRoute{d.Paths[path][method], strings.ToUpper(method), path})
		}
	}
	return routes
}

// valueFor returns a value of the right type.
func (d document) valueFor(s *schema) string {
	s = d.resolve(s)
	switch {
	case len(s.Examples) > 0:
		return string(s.Examples[0])
	case len(s.Enum) > 0:
		return `"` + s.Enum[0] + `"`
	case s.Items != nil:
		return "[" + d.valueFor(s.Items) + "]"
	case s.Type == "integer":
		return "2"
	case s.Type == "boolean":
		return "true"
	case s.Type == "object":
		var members []string
		for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
			members = append(members, `"`+name+`":`+d.valueFor(s.Properties[name]))
		}
		return "{" + strings.Join(members, ",") + "}"
	}
	return `"text"`
}

// addSeeds gives a route each of its parameters, and its example body with each of its fields.
func (d document) addSeeds(f *testing.F, number uint8, route fuzzedRoute) {
	f.Add(number, "", "")
	for _, p := range route.Parameters {
		if p.In == "query" {
			value := strings.Trim(string(p.Example), `"`)
			if value == "" {
				value = strings.Trim(d.valueFor(p.Schema), `"`)
			}
			f.Add(number, p.Name+"="+url.QueryEscape(value), "")
		}
	}
	if route.RequestBody == nil {
		return
	}
	body := d.resolve(route.RequestBody.Content[wire.TypeJSON].Schema)
	for _, name := range slices.Sorted(maps.Keys(body.Properties)) {
		var members map[string]json.RawMessage
		require.NoError(f, json.Unmarshal([]byte(d.valueFor(body)), &members))
		members[name] = json.RawMessage(d.valueFor(body.Properties[name]))
		f.Add(number, "", jsonOf(f, members))
	}
}

// answerSchemas checks answers against the stored document.
type answerSchemas struct {
	document document
	compiled map[string]*jsonschema.Schema
}

func compileSchemas(tb testing.TB) answerSchemas {
	file, err := os.Open(storedDocument)
	require.NoError(tb, err)
	defer file.Close()
	parsed, err := jsonschema.UnmarshalJSON(file)
	require.NoError(tb, err)
	compiler := jsonschema.NewCompiler()
	require.NoError(tb, compiler.AddResource("openapi.json", parsed))
	schemas := answerSchemas{document: readDocument(tb), compiled: map[string]*jsonschema.Schema{}}
	for name := range schemas.document.Components.Schemas {
		ref := "#/components/schemas/" + name
		schemas.compiled[ref], err = compiler.Compile("openapi.json" + ref)
		require.NoError(tb, err)
	}
	return schemas
}

func (a answerSchemas) require(t *testing.T, route fuzzedRoute, r reply) {
	response := a.document.response(route.Responses[fmt.Sprint(r.status)])
	require.NotNil(t, response, "%s does not list %d: %s", route.ID, r.status, r.body)
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(r.body))
	require.NoError(t, err)
	require.NoError(t, a.compiled[response.Content[r.header.Get("Content-Type")].Schema.Ref].Validate(value), "%s: %s", route.ID, r.body)
	if r.status >= http.StatusBadRequest {
		require.Contains(t, response.Reasons, string(bodyOf[wire.Problem](r, r.status).Reason), route.ID)
	}
}

// fuzzedSite has a pool of each kind, a worker and a resource.
func fuzzedSite(f *testing.F) *testServer {
	fleet, phones := releasePool("fleet", 1), releasePool("phones", 0)
	fleet.Placement, phones.Resources = config.PlaceWorkers, []lease.Resource{{Name: "pixel-3", Labels: lease.Labels{"os": "android"}}}
	return start(f, config.Config{
		Pools:  []config.Pool{releasePool("ci", 10), fleet, phones},
		Quotas: []config.Quota{{Key: config.Any, Active: new(1)}, {Tenant: "acme", Budget: config.Budget{UnitHours: 1000, Per: lease.PerDay}}},
	})
}

// withoutLongWait shortens a wait that the server would accept, and leaves every other query as it is.
func withoutLongWait(raw string) string {
	query, err := url.ParseQuery(raw)
	var wait lease.Duration
	if err != nil || len(query["wait"]) != 1 || wait.UnmarshalText([]byte(query.Get("wait"))) != nil || wait <= 0 || wait.Std() > lease.MaxWait {
		return raw
	}
	query.Set("wait", "1ms")
	return query.Encode()
}

// FuzzRequests sends a query and a body to a route, about a lease, a worker or a resource that exists. No answer may be the
// server's fault, and each has to be what the document says. An ask that is accepted must be for the job that another
// reader of the JSON finds in it.
func FuzzRequests(f *testing.F) {
	schemas := compileSchemas(f)
	routes := routesOf(schemas.document)
	for number, route := range routes {
		schemas.document.addSeeds(f, uint8(number), route)
	}
	asks := uint8(slices.IndexFunc(routes, func(r fuzzedRoute) bool { return r.ID == "ask" }))
	for _, bad := range badBodies {
		f.Add(asks, "", bad.body)
	}
	for body := range goodBodies {
		f.Add(asks, "", body)
	}
	f.Add(asks, "wait=1s", `{"pool":"ci","job":"joint","with":[{"pool":"phones","labels":{"os":"android"}},{"pool":"fleet","units":2}]}`)

	// What can freeze a pool goes to a site of its own, so that the other routes still get past their first check.
	open, frozen := fuzzedSite(f), fuzzedSite(f)
	serial := 0
	f.Fuzz(func(t *testing.T, number uint8, query, body string) {
		route, s := routes[int(number)%len(routes)], *open
		if route.ID == "fail" || strings.HasPrefix(route.ID, "freeze") {
			s = *frozen
		}
		s.tb = t
		defer s.logs.TakeAll()
		do := func(line, body string, options ...option) reply {
			return s.doFrom("127.0.0.1:1", line, body, options...)
		}

		serial++
		subject := lease.Info{ID: "ci-0000000000000000"}
		switch {
		case strings.Contains(route.path, "/leases/{id}"):
			_ = json.Unmarshal([]byte(do(ask, job(fmt.Sprint("subject-", serial))).body), &subject) // A frozen pool gives no lease.
			defer do(stepOn(subject, "release"), "")
		case strings.Contains(route.path, "/workers"):
			do("PUT /v1/pools/fleet/workers/w", `{"capacity":2}`).ok()
		}
		path := strings.NewReplacer(
			"leases/{id}", "leases/"+string(subject.ID), "{pool}/workers/{id}", "fleet/workers/w", "{pool}/workers", "fleet/workers",
			"{pool}/resources", "phones/resources", "{name}", "pixel-3", "{pool}", "ci", "{run}", "run",
		).Replace(route.path)
		require.NotContains(t, path, "{")

		r := do(route.method+" "+path, body, func(r *http.Request) { r.URL.RawQuery = withoutLongWait(query) })
		require.Less(t, r.status, http.StatusInternalServerError, "%s: %s", route.ID, r.body)
		schemas.require(t, route, r)
		if route.ID == "ask" && r.status < http.StatusBadRequest {
			var members map[string]json.RawMessage
			require.NoError(t, json.Unmarshal([]byte(strings.TrimPrefix(body, "\ufeff")), &members))
			asked := r.lease(r.status)
			require.JSONEq(t, string(members["job"]), jsonOf(t, asked.Job))
			for _, held := range append(asked.With, asked) {
				do(stepOn(held, "release"), "")
			}
		}
	})
}
