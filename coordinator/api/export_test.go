package api

import (
	"reflect"
	"time"

	"github.com/leasehold-dev/leasehold/internal/server/access"
)

// Routes returns every route that the server has.
func (s *Server) Routes() []access.Route { return s.routes }

// AddRouteWithoutRule registers a route in the usual way, although it has no access rule.
func (s *Server) AddRouteWithoutRule(route access.Route) {
	s.mux.HandleFunc(string(route), s.handle(route, func(*exchange) error { return nil }))
}

// AddFailing adds an open route that fails with err.
func (s *Server) AddFailing(pattern string, err error) { s.AddFailingAs("GET /livez", pattern, err) }

// AddFailingAs adds a route that fails with err, and has the access rule and the listed refusals of another.
func (s *Server) AddFailingAs(route access.Route, pattern string, err error) {
	s.mux.HandleFunc(pattern, s.handle(route, func(*exchange) error { return err }))
}

// UnlistedRefusal is the log message of a refusal that the document lacks.
const UnlistedRefusal = unlistedRefusal

// SchemaDescription is an entry of descriptions.json.
type SchemaDescription = schemaDescription

// SchemaTypes returns the Go type of each schema of the document.
func (s *Server) SchemaTypes() map[string]reflect.Type {
	types := map[string]reflect.Type{}
	for name := range s.schemas().Map() {
		types[name] = s.schemas().TypeFromRef(schemaPrefix + name)
	}
	return types
}

// HasExample reports whether the document shows an example for a type.
func HasExample(t reflect.Type) bool { return examplesOf(t) != nil }

// SetDescriptions replaces descriptions.json. Call it before the first request for the document.
func (s *Server) SetDescriptions(text []byte) { s.descriptions = text }

// SetTimeouts changes the server's timeouts. A zero leaves that one as it is.
func (s *Server) SetTimeouts(read, write, call, keepAlive time.Duration) {
	for field, value := range map[*time.Duration]time.Duration{
		&s.timeouts.read: read, &s.timeouts.write: write, &s.timeouts.call: call, &s.timeouts.keepAlive: keepAlive,
	} {
		if value != 0 {
			*field = value
		}
	}
}
