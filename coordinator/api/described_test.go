package api_test

import (
	"encoding/json"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/coordinator/api"
	"github.com/leasehold-dev/leasehold/internal/server/wire"
	"github.com/leasehold-dev/leasehold/lease"
)

// readDocument reads the stored document, which TestTheStoredDocumentIsCurrent keeps equal to the served one.
func readDocument(tb testing.TB) document {
	tb.Helper()
	text, err := os.ReadFile(storedDocument)
	require.NoError(tb, err)
	var d document
	require.NoError(tb, json.Unmarshal(text, &d))
	return d
}

// leftoverGo finds what means nothing to a reader of JSON: a link that was not resolved, or a name in camel case.
var leftoverGo = regexp.MustCompile(`\[[A-Za-z.]+\]|\b(?:[A-Z][a-z]+){2,}\b`)

func TestEverySchemaFieldAndParameterIsDescribed(t *testing.T) {
	d := readDocument(t)
	assertPlain := func(description, at string) {
		for _, found := range leftoverGo.FindAllString(description, -1) {
			known := found == "GitHub" || d.Components.Schemas[found] != nil
			assert.True(t, known, "the description of %s has %s, which is Go", at, found)
		}
	}
	for name, schema := range d.Components.Schemas {
		assert.NotEmpty(t, schema.Description, "the type of %s needs a Go comment that begins with its name", name)
		assertPlain(schema.Description, name)
		for field, property := range schema.Properties {
			assert.NotEmpty(t, property.Description, "%s.%s needs a Go comment of its own that begins with its name", name, field)
			assertPlain(property.Description, name+"."+field)
		}
	}
	for path, methods := range d.Paths {
		for method, op := range methods {
			for _, p := range op.Parameters {
				assert.NotEmpty(t, p.Description, "%s of %s %s", p.Name, method, path)
			}
		}
	}
}

func TestEveryBodyHasAnExampleThatItsRouteCanRead(t *testing.T) {
	t.Parallel()
	s := start(t, onePool(1))
	d := bodyOf[document](s.do("GET /openapi.json", ""), http.StatusOK)
	names := strings.NewReplacer("leases/{id}", "leases/ci-q3k7mzt2x5a4nw6d", "{pool}", "ci", "{id}", "w", "{name}", "r")
	for path, methods := range d.Paths {
		for method, op := range methods {
			if op.RequestBody == nil {
				continue
			}
			examples := d.resolve(op.RequestBody.Content[wire.TypeJSON].Schema).Examples
			require.NotEmpty(t, examples, "%s %s needs an example in examples.go", method, path)
			answer := s.do(strings.ToUpper(method)+" "+names.Replace(path), string(examples[0]))
			assert.NotContains(t, []int{http.StatusBadRequest, http.StatusUnprocessableEntity}, answer.status, "%s %s: %s", method, path, answer.body)
		}
	}
}

func TestARefusalThatItsRouteDoesNotListIsNoticed(t *testing.T) {
	t.Parallel()
	s := start(t, onePool(1), func(s *testServer) {
		s.api.AddFailingAs("GET /v1/pools", "GET /unlisted", &lease.Error{Kind: lease.ErrReplay, Reason: lease.ReasonReplay, Message: "again"})
	})
	s.do("GET /unlisted", "").refused(http.StatusConflict, lease.ReasonReplay)
	assert.Equal(t, 1, s.logs.FilterMessage(api.UnlistedRefusal).Len())
	s.logs.TakeAll()
}

func TestEveryReasonThatTheManualGivesAStatusIsListedWithIt(t *testing.T) {
	d := readDocument(t)
	listed := map[string]bool{}
	for _, methods := range d.Paths {
		for _, op := range methods {
			for status, response := range op.Responses {
				for _, reason := range d.response(response).Reasons {
					listed[status+" "+reason] = true
				}
			}
		}
	}
	manual, err := os.ReadFile("../../docs/reference/reasons.md")
	require.NoError(t, err)
	_, table, _ := strings.Cut(string(manual), "## Why a call is refused")
	table, _, _ = strings.Cut(table, "\n## ")
	rows := regexp.MustCompile("(?m)^\\| (`.*?`) \\| (\\d[\\d, ]*) \\|").FindAllStringSubmatch(table, -1)
	require.NotEmpty(t, rows)
	for _, row := range rows {
		for reason := range strings.SplitSeq(strings.ReplaceAll(row[1], "`", ""), ", ") {
			for status := range strings.SplitSeq(row[2], ", ") {
				// A wrong method belongs to no route.
				assert.True(t, listed[status+" "+reason] || status == "405", "no route lists %s %s", status, reason)
			}
		}
	}
}
