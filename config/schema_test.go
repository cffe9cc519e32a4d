package config

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/lease"
)

const (
	schemaFile = "../docs/reference/config.schema.json"
	manualFile = "../docs/reference/config.md"
)

var update = flag.Bool("update", false, "write "+schemaFile+" from the types, unless the change is incompatible")

type schema map[string]any

func schemaOf(t reflect.Type) schema {
	switch value := reflect.Zero(t).Interface().(type) {
	case Mode:
		return schema{"enum": value.choices()}
	case OnFailure:
		return schema{"enum": value.choices()}
	case WhenFrozen:
		return schema{"enum": value.choices()}
	case WhenFull:
		return schema{"enum": value.choices()}
	case Victims:
		return schema{"enum": value.choices()}
	case Placement:
		return schema{"enum": value.choices()}
	case ProvisionerType:
		return schema{"enum": value.choices()}
	case Grant:
		return schema{"enum": Grants()}
	case lease.Class:
		return schema{"enum": lease.Classes()}
	case lease.BudgetPeriod:
		return schema{"enum": lease.BudgetPeriods()}
	case float64:
		return schema{"type": "number", "minimum": 0}
	case lease.Reopen:
		return schema{"enum": reopens()}
	case lease.Duration, *lease.Duration:
		return schema{"type": "string", "pattern": `^([0-9]+d|([0-9]+d)?([0-9.]+(ns|us|µs|ms|s|m|h))+)$`}
	case lease.Digest:
		return schema{"type": "string", "pattern": "^[0-9a-f]{64}$"}
	case lease.Tenant, lease.Workspace:
		return schema{"type": "string", "pattern": `^(\*|[A-Za-z0-9._-]{1,128})$`}
	case lease.PoolName, lease.Platform, lease.Provider, lease.Runtime, lease.Region, lease.Actor, lease.ResourceName, ProvisionerName:
		return schema{"type": "string", "pattern": "^[A-Za-z0-9._-]{1,128}$"}
	case lease.RunnerSetName:
		return schema{"type": "string", "pattern": "^[A-Za-z0-9._-]{1,48}$"}
	case int, *int:
		return schema{"type": "integer", "minimum": 0}
	case bool:
		return schema{"type": "boolean"}
	case Claims:
		one := schema{"type": []string{"string", "integer", "boolean"}}
		return schema{"type": "object", "additionalProperties": schema{"anyOf": []schema{one, {"type": "array", "items": one}}}}
	case lease.Labels, lease.ResourceData:
		return schema{"type": "object", "additionalProperties": schema{"type": []string{"string", "number", "boolean"}}}
	case map[string]string:
		return schema{"type": "object", "additionalProperties": schema{"type": "string"}}
	}
	switch {
	case t.Kind() == reflect.Slice:
		return schema{"type": "array", "items": schemaOf(t.Elem())}
	case isRecord(t):
		return recordSchema(t)
	}
	return schema{"type": "string"}
}

func recordSchema(t reflect.Type) schema {
	properties, required := schema{}, []string{}
	for _, f := range fieldsOf(t) {
		properties[f.name] = schemaOf(t.Field(f.index).Type)
		// A pool may have resources in place of its slots.
		if f.required && f.name != "slots" {
			required = append(required, f.name)
		}
	}
	record := schema{"type": "object", "properties": properties, "required": required, "additionalProperties": false}
	if t == reflect.TypeFor[Pool]() {
		record["anyOf"] = []schema{{"required": []string{"slots"}}, {"required": []string{"resources"}}}
	}
	return record
}

func TestSchemaFollowsTheTypes(t *testing.T) {
	root := schemaOf(reflect.TypeFor[Config]())
	root["$schema"], root["title"] = "https://json-schema.org/draft/2020-12/schema", "Leasehold config"
	want, err := json.MarshalIndent(root, "", "  ")
	require.NoError(t, err)
	stored, err := os.ReadFile(schemaFile)
	require.NoError(t, err)
	require.Empty(t, incompatibilities(t, stored, want), "INCOMPATIBLE: this change breaks config files")
	if *update {
		require.NoError(t, os.WriteFile(schemaFile, append(want, '\n'), 0o600))
		return
	}
	require.JSONEq(t, string(want), string(stored), "run go test ./config -run Schema -update")
}

func TestSchemaAcceptsTheSamplesAndRefusesMistakes(t *testing.T) {
	compiled, err := jsonschema.NewCompiler().Compile(schemaFile)
	require.NoError(t, err)
	check := func(text []byte) error {
		converted, err := yaml.YAMLToJSON(text)
		require.NoError(t, err)
		value, err := jsonschema.UnmarshalJSON(bytes.NewReader(converted))
		require.NoError(t, err)
		return compiled.Validate(value)
	}
	files, err := filepath.Glob("../fixtures/configs/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		assert.NoError(t, check(text), file)
	}
	for _, text := range []string{"pools: [{name: a}]", "pools: [{name: a, slots: 1, tll: 1s}]", "{pools: [], mode: cloud}", "{pools: [], retention: '7'}"} {
		assert.Error(t, check([]byte(text)), text)
	}
}

func TestManualHasEveryKeyAndValidExamples(t *testing.T) {
	manual, err := os.ReadFile(manualFile)
	require.NoError(t, err)
	var walk func(reflect.Type)
	walk = func(typ reflect.Type) {
		if typ.Kind() == reflect.Slice {
			walk(typ.Elem())
		} else if isRecord(typ) {
			for _, f := range fieldsOf(typ) {
				assert.True(t, bytes.Contains(manual, []byte("`"+f.name+"`")), "the manual lacks %s", f.name)
				walk(typ.Field(f.index).Type)
			}
		}
	}
	walk(reflect.TypeFor[Config]())

	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(manual, -1)
	require.NotEmpty(t, examples)
	for _, example := range examples {
		_, err := Parse(example[1], manualFile, "../fixtures")
		assert.NoError(t, err)
	}
}
