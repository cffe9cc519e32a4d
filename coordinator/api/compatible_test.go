package api_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// document is the part of OpenAPI that programs depend on.
type document struct {
	Paths      map[string]map[string]*described `json:"paths"`
	Components struct {
		Schemas map[string]*schema `json:"schemas"`
	} `json:"components"`
}

type described struct {
	Parameters  []parameter         `json:"parameters"`
	RequestBody *payload            `json:"requestBody"`
	Responses   map[string]*payload `json:"responses"`
}

type parameter struct {
	Name     string  `json:"name"`
	In       string  `json:"in"`
	Required bool    `json:"required"`
	Schema   *schema `json:"schema"`
}

type payload struct {
	Required bool `json:"required"`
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
}

// comparison collects what would break a program that was written against the older document.
type comparison struct {
	older, newer document
	broken       []string
}

func incompatibilities(t *testing.T, older, newer []byte) []string {
	t.Helper()
	var c comparison
	require.NoError(t, json.Unmarshal(older, &c.older))
	require.NoError(t, json.Unmarshal(newer, &c.newer))
	for route, methods := range c.older.Paths {
		for method, was := range methods {
			if at, is := method+" "+route, c.newer.Paths[route][method]; c.holds(is != nil, at, "was removed") {
				c.operation(at, was, is)
			}
		}
	}
	return c.broken
}

func (c *comparison) holds(ok bool, at, otherwise string) bool {
	if !ok {
		c.broken = append(c.broken, at+" "+otherwise)
	}
	return ok
}

func (c *comparison) operation(at string, was, is *described) {
	same := func(p parameter) func(parameter) bool {
		return func(q parameter) bool { return p.Name == q.Name && p.In == q.In }
	}
	for _, p := range was.Parameters {
		if i := slices.IndexFunc(is.Parameters, same(p)); c.holds(i >= 0, at+" "+p.Name, "was removed") {
			c.schema(at+" "+p.Name, p.Schema, is.Parameters[i].Schema, true)
		}
	}
	for _, p := range is.Parameters {
		i := slices.IndexFunc(was.Parameters, same(p))
		c.holds(!p.Required || i >= 0 && was.Parameters[i].Required, at+" "+p.Name, "is newly required")
	}
	needsBody := func(d *described) bool { return d.RequestBody != nil && d.RequestBody.Required }
	c.holds(!needsBody(is) || needsBody(was), at+" body", "is newly required")
	c.payload(at+" body", was.RequestBody, is.RequestBody, true)
	for status, response := range was.Responses {
		c.payload(at+" "+status, response, is.Responses[status], false)
	}
}

func (c *comparison) payload(at string, was, is *payload, sent bool) {
	if was == nil || !c.holds(is != nil, at, "was removed") {
		return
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

// schema compares what a program sends, or else what it is sent.
func (c *comparison) schema(at string, was, is *schema, sent bool) {
	was, is = c.older.resolve(was), c.newer.resolve(is)
	if was == nil || !c.holds(is != nil, at, "was removed") {
		return
	}
	c.holds(fmt.Sprint(was.Type, was.Format) == fmt.Sprint(is.Type, is.Format), at, "was retyped")
	for _, value := range was.Enum {
		c.holds(is.Enum == nil || slices.Contains(is.Enum, value), at+" "+value, "was removed")
	}
	for _, name := range is.Required {
		c.holds(!sent || slices.Contains(was.Required, name), at+" "+name, "is newly required")
	}
	for _, name := range was.Required {
		c.holds(sent || slices.Contains(is.Required, name), at+" "+name, "may now be missing")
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
	for want, change := range map[string]func(document, *schema, *schema){
		"post /v1/freeze was removed":          func(d document, _, _ *schema) { delete(d.Paths, "/v1/freeze") },
		"post /v1/leases wait was removed":     func(d document, _, _ *schema) { d.Paths["/v1/leases"]["post"].Parameters[1].Name = "hold" },
		"get /v1/pools pool is newly required": func(d document, _, _ *schema) { d.Paths["/v1/pools"]["get"].Parameters[0].Required = true },
		"post /v1/leases 202 was removed":      func(d document, _, _ *schema) { delete(d.Paths["/v1/leases"]["post"].Responses, "202") },

		"post /v1/leases body units was removed":           func(_ document, request, _ *schema) { delete(request.Properties, "units") },
		"post /v1/leases body ttl is newly required":       func(_ document, request, _ *schema) { request.Required = append(request.Required, "ttl") },
		"post /v1/leases body class evidence was removed":  func(_ document, request, _ *schema) { request.Properties["class"].Enum = []string{"a"} },
		"get /v1/leases 200 leases item fence was retyped": func(_ document, _, answer *schema) { answer.Properties["fence"].Type = "string" },
		"post /v1/leases 201 id may now be missing":        func(_ document, _, answer *schema) { answer.Required = nil },
	} {
		assert.Contains(t, changed(change), want)
	}
	assert.Empty(t, changed(func(d document, request, answer *schema) {
		d.Paths["/v1/new"], request.Properties["new"], answer.Properties["new"] = d.Paths["/v1/freeze"], &schema{}, &schema{}
		answer.Required = append(answer.Required, "new")
	}))
}
