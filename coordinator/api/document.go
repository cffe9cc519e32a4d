package api

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/internal/server/access"
	"github.com/leasehold-dev/leasehold/internal/server/wire"
	"github.com/leasehold-dev/leasehold/lease"
)

const (
	schemaPrefix = "#/components/schemas/"
	retryAfter   = "Retry-After"
)

func newDocument() *huma.OpenAPI {
	return &huma.OpenAPI{
		Info: &huma.Info{
			Title: "Leasehold", Version: "1", License: &huma.License{Name: "Apache-2.0", Identifier: "Apache-2.0"},
			Description: "Counted, fenced leases on a shared budget of workers.\n\n" +
				"Durations are strings such as `30s` or `1m30s`. A field or a query parameter that a route does not know is refused. " +
				"Answers may gain fields, and a field that is not required may be left out when it is empty, zero or false.\n\n" +
				"Each refusal lists its reasons, for programs in `" + reasonsExtension + "`. A release may add reasons. " +
				"A route's tag is the grant that it needs.",
		},
		Servers: []*huma.Server{{URL: "/", Description: "The replica that serves this document. Every replica has the same API."}},
		Components: &huma.Components{
			Schemas:   huma.NewMapRegistry(schemaPrefix, schemaName),
			Responses: map[string]*huma.Response{},
			Headers: map[string]*huma.Header{
				retryAfter:          {Description: "On a 429 or a 503, the seconds to wait before trying again.", Schema: &huma.Schema{Type: huma.TypeInteger}},
				wire.HeaderRepeated: {Description: "It is true if the call had succeeded before, and is left out otherwise.", Schema: &huma.Schema{Type: huma.TypeBoolean}},
			},
			SecuritySchemes: map[string]*huma.SecurityScheme{
				"token":       {Type: "http", Scheme: "bearer", Description: "An identity's token, or a signed token of its issuer. With no identities, local callers need none."},
				"certificate": {Type: "mutualTLS", Description: "A client certificate whose common name, DNS name or URI is an identity's cert_name."},
			},
		},
	}
}

// schemaName gives the Go types the names that the manual uses.
func schemaName(t reflect.Type, hint string) string {
	name := huma.DefaultSchemaNamer(t, hint)
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch {
	case t == reflect.TypeFor[lease.Info]():
		return "Lease"
	case path.Base(t.PkgPath()) == "freeze":
		return "Freeze" + name
	}
	return name
}

func (s *Server) schemas() huma.Registry { return s.huma.OpenAPI().Components.Schemas }

var pathParameter = regexp.MustCompile(`(\w+)/\{(\w+)\}`)

// pathParameters describes each parameter of a path, by the segment that comes before it.
var pathParameters = map[string]parameter{
	"leases":    {doc: "The lease's id.", example: exampleLease},
	"pools":     {doc: "The pool's name.", example: examplePool},
	"workers":   {doc: "The name that the worker registers under.", example: exampleWorker},
	"resources": {doc: "The resource's name in its pool.", example: exampleResource},
	"runs":      {doc: "The launcher's name for the launch. Percent-encode it, slashes too, and write . as %2E.", example: exampleRun},
}

var secretDocs = map[secretUse]string{
	newSecret:     "A random value that the caller makes before this call, and keeps. It becomes the lease's secret, and makes the call safe to repeat.",
	holdersSecret: "The secret that the lease was asked for with, or last recovered with.",
}

// describe returns the OpenAPI description of an operation, whose body and answer have the given types.
func (s *Server) describe(op operation, in, out reflect.Type) *huma.Operation {
	method, pattern, _ := strings.Cut(string(op.route), " ")
	rule, _ := access.RuleOf(op.route)
	described := &huma.Operation{
		Method: method, Path: pattern, OperationID: op.id, Summary: op.summary, Description: describeRule(rule), Tags: []string{cmp.Or(string(rule.Grant), "identity")},
		Security: []map[string][]string{{"token": {}}, {"certificate": {}}}, Parameters: parametersOf(op, pattern),
		Responses: map[string]*huma.Response{
			"default": {Description: "A refusal that a later release has added", Headers: header(retryAfter), Content: s.content(wire.TypeProblem, reflect.TypeFor[wire.Problem]())},
		},
	}
	s.describeRefusals(s.refusals[op.route], described.Responses)
	if in != reflect.TypeFor[noBody]() {
		described.RequestBody = &huma.RequestBody{Content: s.content(wire.TypeJSON, in), Required: len(s.schemas().Schema(in, false, "").Required) > 0}
	}
	statuses := op.statuses
	if statuses == nil {
		statuses = map[int]string{http.StatusOK: "OK"}
	}
	for status, meaning := range statuses {
		described.Responses[strconv.Itoa(status)] = &huma.Response{Description: meaning, Content: s.content(wire.TypeJSON, out)}
	}
	if method == http.MethodPost && out == reflect.TypeFor[lease.Info]() {
		described.Responses["200"].Headers = header(wire.HeaderRepeated)
	}
	return described
}

func header(name string) map[string]*huma.Header {
	return map[string]*huma.Header{name: {Ref: "#/components/headers/" + name}}
}

func describeRule(rule access.Rule) string {
	if rule.AnyIdentity {
		return "Needs an identity, and no grant."
	}
	text := fmt.Sprintf("Needs the %s grant", rule.Grant)
	if rule.OrRecovered {
		text += ", or the recover grant for a lease that the identity recovered"
	}
	if rule.OrOwnWorker {
		text += ", or the worker grant for one of the identity's own workers"
	}
	if rule.Unscoped {
		text += ", and an identity that is confined to no tenant or pools"
	}
	return text + "."
}

func parametersOf(op operation, pattern string) []*huma.Param {
	var parameters []*huma.Param
	for _, match := range pathParameter.FindAllStringSubmatch(pattern, -1) {
		p := pathParameters[match[1]]
		p.name, p.kind = match[2], huma.TypeString
		parameters = append(parameters, p.describe("path"))
	}
	if op.secret != noSecret {
		parameters = append(parameters, &huma.Param{
			Name: wire.HeaderSecret, In: "header", Required: true, Description: secretDocs[op.secret],
			Schema: &huma.Schema{Type: huma.TypeString, MinLength: new(lease.MinSecretChars)},
		})
	}
	for _, p := range op.query {
		parameters = append(parameters, p.describe("query"))
	}
	return parameters
}

// describe returns the OpenAPI description of a parameter that is in a path or in a query.
func (p parameter) describe(in string) *huma.Param {
	return &huma.Param{
		Name: p.name, In: in, Required: in == "path", Description: p.doc, Example: p.example,
		Schema: &huma.Schema{Type: p.kind, Default: p.byDefault},
	}
}

func (s *Server) content(mediaType string, t reflect.Type) map[string]*huma.MediaType {
	return map[string]*huma.MediaType{mediaType: {Schema: s.schemas().Schema(t, true, "")}}
}

// bodyOf returns the schema of an operation's body, or nil.
func (s *Server) bodyOf(op *huma.Operation) *huma.Schema {
	if op == nil || op.RequestBody == nil {
		return nil
	}
	return s.schemas().SchemaFromRef(op.RequestBody.Content[wire.TypeJSON].Schema.Ref)
}

// fieldsOf takes the fields that a body may have from its schema, so that the check and the document agree.
func (s *Server) fieldsOf(op *huma.Operation) bodyFields {
	body := s.bodyOf(op)
	if body == nil {
		return bodyFields{}
	}
	isText := func(name string) bool { return body.Properties[name].Type == huma.TypeString }
	return bodyFields{names: slices.Sorted(maps.Keys(body.Properties)), required: slices.DeleteFunc(slices.Clone(body.Required), isText)}
}

// finishDocument adds what huma cannot see in the types: that answers may grow while bodies are
// strict, which values a closed list has, and examples.
//
// A field's default is in its description alone. With the default keyword, openapi-typescript would make the field required.
func (s *Server) finishDocument() {
	for name, schema := range s.schemas().Map() {
		goType := s.schemas().TypeFromRef(schemaPrefix + name)
		schema.AdditionalProperties, schema.Examples = true, examplesOf(goType)
		for _, field := range reflect.VisibleFields(goType) {
			key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			property, ok := schema.Properties[key]
			if ok {
				property.Enum, property.Examples = enums[field.Type], examplesOf(field.Type)
			}
		}
	}
	for _, item := range s.huma.OpenAPI().Paths {
		for _, op := range []*huma.Operation{item.Post, item.Put} {
			body := s.bodyOf(op)
			if body != nil {
				body.AdditionalProperties = false
			}
		}
	}
	s.schemas().Schema(reflect.TypeFor[lease.Member](), false, "").AdditionalProperties = false
}

var enums = map[reflect.Type][]any{
	reflect.TypeFor[lease.State]():       enumOf(lease.States()),
	reflect.TypeFor[lease.Class]():       enumOf(lease.Classes()),
	reflect.TypeFor[lease.Outcome]():     enumOf(lease.Outcomes()),
	reflect.TypeFor[lease.WorkerState](): enumOf(lease.WorkerStates()),
	reflect.TypeFor[lease.Health]():      enumOf(lease.Healths()),
	reflect.TypeFor[lease.Code]():        enumOf(lease.Codes()),
	reflect.TypeFor[freeze.Reason]():     enumOf(freeze.Reasons()),
	reflect.TypeFor[lease.Decision]():    enumOf([]lease.Decision{lease.DecisionAdmitted, lease.DecisionQueued, lease.DecisionRejected, lease.DecisionDeferred}),

	reflect.TypeFor[lease.CISystem]():       enumOf(lease.CISystems()),
	reflect.TypeFor[lease.RunnerState]():    enumOf(lease.RunnerStates()),
	reflect.TypeFor[lease.RunnerSetState](): enumOf(lease.RunnerSetStates()),
	reflect.TypeFor[lease.JobResult]():      enumOf(lease.JobResults()),
	reflect.TypeFor[lease.ResourceState]():  enumOf(lease.ResourceStates()),
}

func enumOf[T ~string](values []T) []any {
	enum := make([]any, len(values))
	for i, value := range values {
		enum[i] = string(value)
	}
	return enum
}
