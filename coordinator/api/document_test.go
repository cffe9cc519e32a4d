package api_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/etcd/doctor"
	"github.com/leasehold-dev/leasehold/internal/ledger/unwrap"
	"github.com/leasehold-dev/leasehold/internal/server/contract"
	"github.com/leasehold-dev/leasehold/lease"
)

const (
	storedDocument     = "../../docs/reference/openapi.json"
	storedDescriptions = "descriptions.json"
)

var update = flag.Bool("update", false, "write "+storedDocument+" and "+storedDescriptions+" again, unless the change is incompatible")

func TestTheStoredDocumentIsCurrent(t *testing.T) {
	t.Parallel()
	s := start(t, onePool(1))
	descriptions, err := json.MarshalIndent(describeSchemas(t, s.api.SchemaTypes()), "", "  ")
	require.NoError(t, err)
	if *update {
		require.NoError(t, os.WriteFile(storedDescriptions, append(descriptions, '\n'), 0o600))
		s.api.SetDescriptions(descriptions)
	}
	embedded, err := os.ReadFile(storedDescriptions)
	require.NoError(t, err)
	require.JSONEq(t, string(descriptions), string(embedded), "A COMMENT HAS CHANGED: run go test ./coordinator/api -run StoredDocument -update")

	var served bytes.Buffer
	require.NoError(t, json.Indent(&served, []byte(s.do("GET /openapi.json", "").ok()), "", "  "))
	stored, err := os.ReadFile(storedDocument)
	require.NoError(t, err)

	require.Empty(t, incompatibilities(t, stored, served.Bytes()), "INCOMPATIBLE: this change breaks programs that were written against /v1")
	if *update {
		require.NoError(t, os.WriteFile(storedDocument, served.Bytes(), 0o600))
		return
	}
	require.Equal(t, string(stored), served.String(), "OUT OF DATE, but compatible: run go test ./coordinator/api -run StoredDocument -update")
}

func TestTheDocumentHasEveryRouteAndTheManualToo(t *testing.T) {
	t.Parallel()
	s := start(t, onePool(1))
	served := bodyOf[document](s.do("GET /openapi.json", ""), http.StatusOK)
	manual, err := os.ReadFile("../../docs/reference/api.md")
	require.NoError(t, err)
	for _, route := range s.api.Routes() {
		method, path, _ := strings.Cut(string(route), " ")
		if strings.HasPrefix(path, "/v1/") {
			assert.Contains(t, served.Paths[path], strings.ToLower(method), route)
			assert.Contains(t, string(manual), "`"+string(route)+"`")
		}
	}
	for name := range served.Components.Schemas {
		schema := s.do("GET /schemas/"+name+".json", "").ok()
		for _, reference := range regexp.MustCompile(`"\$ref":"([^"]*)"`).FindAllStringSubmatch(schema, -1) {
			require.Regexp(t, `^/schemas/\w+\.json$`, reference[1])
			s.do("GET "+reference[1], "").ok()
		}
	}
}

func TestTheManualHasEveryReasonAndCode(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../docs/reference/reasons.md")
	require.NoError(t, err)
	for _, file := range []string{"../../lease/reason.go", "../../lease/codes.go", "../../lease/errors.go", "../../freeze/freeze.go"} {
		source, err := os.ReadFile(file)
		require.NoError(t, err)
		words := regexp.MustCompile(`(?:Reason|Code|Kind) += "(\w+)"`).FindAllSubmatch(source, -1)
		require.NotEmpty(t, words, file)
		for _, word := range words {
			assert.True(t, bytes.Contains(manual, []byte("`"+string(word[1])+"`")), "the manual lacks %s", word[1])
		}
	}
}

// This test runs alone. All the etcds of one process share their count of syncs, so another that starts would make this one look durable.
func TestTheContractCarriesTheDoctorsReport(t *testing.T) {
	s := start(t, onePool(2, tenant("acme"), identity("operator", config.Grants()...)))
	s.do(ask, job("a"), as("operator")).lease(http.StatusCreated)

	cut := bodyOf[contract.Contract](s.do("GET /v1/contract", "", as("acme")), http.StatusOK).Readiness
	assert.Equal(t, []contract.PoolActivity{{Name: "ci", Slots: 2, Held: 1}}, cut.Pools)
	require.NotEmpty(t, cut.Prerequisites)
	for _, p := range cut.Prerequisites {
		assert.Equal(t, contract.Prerequisite{ID: p.ID, Status: p.Status}, p)
	}

	c := bodyOf[contract.Contract](s.do("GET /v1/contract", "", as("operator")), http.StatusOK)
	assert.Equal(t, "v1.2.3", c.Release)
	assert.Contains(t, s.do("GET "+c.Schema, "").ok(), "failure_classes")
	assert.Len(t, c.FailureClasses, len(lease.Codes()))
	assert.False(t, c.Readiness.Ready, "one unsynced member never passes")

	report, err := doctor.Run(t.Context(), unwrap.Engine(s.replica.Ledger()), doctor.Options{})
	require.NoError(t, err)
	report.At, report.Revision = c.Readiness.At, c.Readiness.Revision
	// What was observed can hold a measurement, which differs from run to run.
	for i, p := range c.Readiness.Prerequisites {
		require.NotEmpty(t, p.Observed)
		report.Prerequisites[i].Observed = p.Observed
	}
	assert.JSONEq(t, jsonOf(t, report), jsonOf(t, c.Readiness))
}
