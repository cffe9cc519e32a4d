package api_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// document is the part of OpenAPI that programs depend on.
type document struct {
	Paths      map[string]map[string]*described `json:"paths"`
	Components struct {
		Schemas         map[string]*schema        `json:"schemas"`
		Headers         map[string]parameter      `json:"headers"`
		Responses       map[string]*payload       `json:"responses"`
		SecuritySchemes map[string]map[string]any `json:"securitySchemes"`
	} `json:"components"`
}

type described struct {
	ID string `json:"operationId"`
	// Tags has the grant that the operation needs, and Security each way to show an identity.
	Tags        []string              `json:"tags"`
	Security    []map[string][]string `json:"security"`
	Parameters  []parameter           `json:"parameters"`
	RequestBody *payload              `json:"requestBody"`
	Responses   map[string]*payload   `json:"responses"`
}

type parameter struct {
	Name     string  `json:"name"`
	In       string  `json:"in"`
	Required bool    `json:"required"`
	Schema   *schema `json:"schema"`

	Description string          `json:"description"`
	Example     json.RawMessage `json:"example,omitempty"`
}

type payload struct {
	Ref      string         `json:"$ref,omitempty"`
	Reasons  []string       `json:"x-reasons,omitempty"`
	Required bool           `json:"required"`
	Headers  map[string]any `json:"headers"`
	Content  map[string]struct {
		Schema *schema `json:"schema"`
	} `json:"content"`
}

type schema struct {
	Ref        string             `json:"$ref,omitempty"`
	Type       any                `json:"type,omitempty"`
	Format     string             `json:"format,omitempty"`
	Enum       []string           `json:"enum,omitempty"`
	Required   []string           `json:"required,omitempty"`
	Properties map[string]*schema `json:"properties,omitempty"`
	Items      *schema            `json:"items,omitempty"`
	MinLength  int                `json:"minLength,omitempty"`

	Description string            `json:"description,omitempty"`
	Examples    []json.RawMessage `json:"examples,omitempty"`
}

// comparison collects what would break a program that was written against the older document.
type comparison struct {
	older, newer document
	broken       []string
	// within has the schemas that are being compared. A lease has leases in it, so one can lead back to itself.
	within []*schema
}

func incompatibilities(t *testing.T, older, newer []byte) []string {
	t.Helper()
	var c comparison
	require.NoError(t, json.Unmarshal(older, &c.older))
	require.NoError(t, json.Unmarshal(newer, &c.newer))
	for route, methods := range c.older.Paths {
		for method, was := range methods {
			at, is := method+" "+route, c.newer.Paths[route][method]
			if is == nil {
				c.removed(at)
			} else {
				c.operation(at, was, is)
			}
		}
	}
	c.components()
	return c.broken
}

// components checks that each component keeps its name, which generated clients and /schemas/ use.
func (c *comparison) components() {
	was, is := c.older.Components, c.newer.Components
	for name := range was.Schemas {
		c.expect(is.Schemas[name] != nil, "schema "+name, "was removed")
	}
	for name, header := range was.Headers {
		c.schema("header "+name, header.Schema, is.Headers[name].Schema, false)
	}
	for name, scheme := range was.SecuritySchemes {
		delete(scheme, "description")
		delete(is.SecuritySchemes[name], "description")
		c.expect(reflect.DeepEqual(scheme, is.SecuritySchemes[name]), "security scheme "+name, "was changed")
	}
}

func (c *comparison) access(at string, was, is *described) {
	c.expect(slices.Equal(was.Tags, is.Tags), at, "needs another grant")
	if len(is.Security) == 0 {
		return
	}
	c.expect(len(was.Security) > 0, at, "newly needs an identity")
	for _, way := range was.Security {
		kept := slices.ContainsFunc(is.Security, func(other map[string][]string) bool { return reflect.DeepEqual(way, other) })
		c.expect(kept, at, fmt.Sprint("no longer takes ", slices.Sorted(maps.Keys(way))))
	}
}

// expect records an incompatibility unless ok.
func (c *comparison) expect(ok bool, at, otherwise string) {
	if !ok {
		c.broken = append(c.broken, at+" "+otherwise)
	}
}

func (c *comparison) removed(at string) { c.broken = append(c.broken, at+" was removed") }

func (c *comparison) operation(at string, was, is *described) {
	c.expect(was.ID == is.ID, at, "has another operationId")
	c.access(at, was, is)
	same := func(p parameter) func(parameter) bool {
		return func(q parameter) bool { return p.Name == q.Name && p.In == q.In }
	}
	for _, p := range was.Parameters {
		i := slices.IndexFunc(is.Parameters, same(p))
		if i < 0 {
			c.removed(at + " " + p.Name)
		} else {
			c.schema(at+" "+p.Name, p.Schema, is.Parameters[i].Schema, true)
		}
	}
	for _, p := range is.Parameters {
		i := slices.IndexFunc(was.Parameters, same(p))
		wasRequired := i >= 0 && was.Parameters[i].Required
		c.expect(!p.Required || wasRequired, at+" "+p.Name, "is newly required")
	}
	needsBody := func(d *described) bool { return d.RequestBody != nil && d.RequestBody.Required }
	c.expect(!needsBody(is) || needsBody(was), at+" body", "is newly required")
	c.payload(at+" body", was.RequestBody, is.RequestBody, true)
	for status, response := range was.Responses {
		c.payload(at+" "+status, c.older.response(response), c.newer.response(is.Responses[status]), false)
	}
}

func (d document) response(p *payload) *payload {
	if p != nil && p.Ref != "" {
		return d.Components.Responses[path.Base(p.Ref)]
	}
	return p
}

func (c *comparison) payload(at string, was, is *payload, sent bool) {
	if was == nil {
		return
	}
	if is == nil {
		c.removed(at)
		return
	}
	for name := range was.Headers {
		c.expect(is.Headers[name] != nil, at+" "+name, "was removed")
	}
	for mediaType, content := range was.Content {
		c.schema(at, content.Schema, is.Content[mediaType].Schema, sent)
	}
}

func (d document) resolve(s *schema) *schema {
	if s != nil && s.Ref != "" {
		return d.Components.Schemas[path.Base(s.Ref)]
	}
	return s
}

// schema compares two versions of a schema. If sent is set, programs send it, so it may only get looser.
// Otherwise they receive it, so it has to keep its required fields.
func (c *comparison) schema(at string, was, is *schema, sent bool) {
	if was == nil {
		return
	}
	if c.newer.resolve(is) == nil {
		c.removed(at)
		return
	}
	c.expect(was.Ref == "" || was.Ref == is.Ref, at, "is no longer a "+path.Base(was.Ref))
	was, is = c.older.resolve(was), c.newer.resolve(is)
	if slices.Contains(c.within, was) {
		return
	}
	c.within = append(c.within, was)
	defer func() { c.within = c.within[:len(c.within)-1] }()
	gainedEnum, needsLongerText := was.Enum == nil && is.Enum != nil, is.MinLength > was.MinLength
	stricter := gainedEnum || needsLongerText
	c.expect(!sent || !stricter, at, "takes fewer values")
	c.expect(fmt.Sprint(was.Type, was.Format) == fmt.Sprint(is.Type, is.Format), at, "was retyped")
	for _, value := range was.Enum {
		c.expect(is.Enum == nil || slices.Contains(is.Enum, value), at+" "+value, "was removed")
	}
	for _, name := range is.Required {
		c.expect(!sent || slices.Contains(was.Required, name), at+" "+name, "is newly required")
	}
	for _, name := range was.Required {
		c.expect(sent || slices.Contains(is.Required, name), at+" "+name, "may now be missing")
	}
	for name, property := range was.Properties {
		c.schema(at+" "+name, property, is.Properties[name], sent)
	}
	c.schema(at+" item", was.Items, is.Items, sent)
}

func TestIncompatibleChangesAreToldFromAdditions(t *testing.T) {
	t.Parallel()
	stored, err := os.ReadFile(storedDocument)
	require.NoError(t, err)
	changed := func(change func(d document, request, answer *schema)) []string {
		var d document
		require.NoError(t, json.Unmarshal(stored, &d))
		change(d, d.Components.Schemas["Request"], d.Components.Schemas["Lease"])
		return incompatibilities(t, stored, []byte(jsonOf(t, d)))
	}
	ask := func(d document) *described { return d.Paths["/v1/leases"]["post"] }
	for want, change := range map[string]func(document, *schema, *schema){
		"post /v1/freeze was removed":          func(d document, _, _ *schema) { delete(d.Paths, "/v1/freeze") },
		"post /v1/leases wait was removed":     func(d document, _, _ *schema) { ask(d).Parameters[1].Name = "hold" },
		"get /v1/pools pool is newly required": func(d document, _, _ *schema) { d.Paths["/v1/pools"]["get"].Parameters[0].Required = true },
		"post /v1/leases 202 was removed":      func(d document, _, _ *schema) { delete(ask(d).Responses, "202") },

		"post /v1/leases body units was removed":           func(_ document, request, _ *schema) { delete(request.Properties, "units") },
		"post /v1/leases body ttl is newly required":       func(_ document, request, _ *schema) { request.Required = append(request.Required, "ttl") },
		"post /v1/leases body class evidence was removed":  func(_ document, request, _ *schema) { request.Properties["class"].Enum = []string{"a"} },
		"get /v1/leases 200 leases item fence was retyped": func(_ document, _, answer *schema) { answer.Properties["fence"].Type = "string" },
		"post /v1/leases 201 id may now be missing":        func(_ document, _, answer *schema) { answer.Required = nil },

		"post /v1/leases body job takes fewer values":     func(_ document, request, _ *schema) { request.Properties["job"].Enum = []string{"a"} },
		"post /v1/leases Lease-Secret takes fewer values": func(d document, _, _ *schema) { ask(d).Parameters[0].Schema.MinLength++ },
		"post /v1/leases has another operationId":         func(d document, _, _ *schema) { ask(d).ID = "acquire" },
		"post /v1/leases needs another grant":             func(d document, _, _ *schema) { ask(d).Tags = []string{"freeze"} },
		"post /v1/leases no longer takes [certificate]":   func(d document, _, _ *schema) { ask(d).Security = ask(d).Security[:1] },
		"security scheme token was changed":               func(d document, _, _ *schema) { d.Components.SecuritySchemes["token"]["scheme"] = "basic" },
		"post /v1/leases 200 Lease-Repeated was removed":  func(d document, _, _ *schema) { ask(d).Responses["200"].Headers = nil },
		"post /v1/leases default Retry-After was removed": func(d document, _, _ *schema) { ask(d).Responses["default"].Headers = nil },
		"header Retry-After was retyped":                  func(d document, _, _ *schema) { d.Components.Headers["Retry-After"].Schema.Type = "string" },
		"schema Request was removed":                      func(d document, _, _ *schema) { delete(d.Components.Schemas, "Request") },
		"post /v1/leases body is no longer a Request": func(d document, request, _ *schema) {
			d.Components.Schemas["Ask"], ask(d).RequestBody.Content["application/json"].Schema.Ref = request, "#/components/schemas/Ask"
		},
	} {
		assert.Contains(t, changed(change), want)
	}
	assert.Empty(t, changed(func(d document, request, answer *schema) {
		d.Paths["/v1/new"], request.Properties["new"], answer.Properties["new"] = d.Paths["/v1/freeze"], &schema{}, &schema{}
		answer.Required = append(answer.Required, "new")
		ask(d).Security = append(ask(d).Security, map[string][]string{"new": {}})
		request.Properties["class"].Enum = append(request.Properties["class"].Enum, "new")
	}))
}
