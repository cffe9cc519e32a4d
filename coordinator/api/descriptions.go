package api

import (
	_ "embed"
	"encoding/json"
	"fmt"

	"github.com/danielgtaylor/huma/v2"
)

// storedDescriptions is generated from the Go comments of the types that bodies and answers have. To change a
// description, change the comment and run: go test ./coordinator/api -run StoredDocument -update
//
//go:embed descriptions.json
var storedDescriptions []byte

// schemaDescription is what the document says of one schema, and of each of its fields.
type schemaDescription struct {
	Description string            `json:"description"`
	Fields      map[string]string `json:"fields"`
}

// describedDocument returns the document with its descriptions. They are added at the first request for
// it, so that a replica that is never asked does not parse them.
func (s *Server) describedDocument() (*huma.OpenAPI, error) {
	var descriptions map[string]schemaDescription
	if err := json.Unmarshal(s.descriptions, &descriptions); err != nil {
		return nil, fmt.Errorf("read the descriptions of the schemas: %w", err)
	}
	for name, schema := range s.schemas().Map() {
		schema.Description = descriptions[name].Description
		for field, property := range schema.Properties {
			property.Description = descriptions[name].Fields[field]
		}
	}
	return s.huma.OpenAPI(), nil
}
