package api

import (
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/leasehold-dev/leasehold/internal/server/wire"
	"github.com/leasehold-dev/leasehold/lease"
)

// refusals is the reasons that a route can refuse with, by status.
type refusals map[int][]lease.Reason

// conflicts returns the refusals of a route that has none of its own but these, with status 409.
func conflicts(reasons ...lease.Reason) refusals { return refusals{http.StatusConflict: reasons} }

// reasonsExtension is the field of a response that lists its reasons for programs.
const reasonsExtension = "x-reasons"

// commonRefusals are those of every route under /v1. Even one that takes no body reads it, to refuse its fields.
var commonRefusals = refusals{
	http.StatusBadRequest:            {lease.ReasonInvalid},
	http.StatusUnauthorized:          {lease.ReasonUnauthenticated},
	http.StatusForbidden:             {lease.ReasonNoGrant},
	http.StatusRequestTimeout:        {lease.ReasonUnreachable},
	http.StatusRequestEntityTooLarge: {lease.ReasonTooLarge},
	http.StatusUnsupportedMediaType:  {lease.ReasonInvalid},
	http.StatusUnprocessableEntity:   {lease.ReasonInvalid},
	http.StatusTooManyRequests:       {lease.ReasonRateLimited},
	http.StatusInternalServerError:   {lease.ReasonInternal},
	http.StatusServiceUnavailable: {
		lease.ReasonUnreachable, lease.ReasonOverloaded, lease.ReasonConfig, lease.ReasonStoreRefused, lease.ReasonPoolNotServed,
		lease.ReasonUnauthenticated,
	},
}

// writeRefusals are those of every route that changes something.
var writeRefusals = refusals{http.StatusServiceUnavailable: {lease.ReasonStoreFull, lease.ReasonUnsettled, lease.ReasonContradicted}}

// unknownName is the refusal of a route that is given the name of a pool or of a lease.
var unknownName = refusals{http.StatusNotFound: {lease.ReasonNotFound}}

var refusalMeanings = map[int]string{
	http.StatusBadRequest:            "The body, the query or the secret cannot be read",
	http.StatusUnauthorized:          "The caller has no identity",
	http.StatusForbidden:             "The caller may not do this",
	http.StatusNotFound:              "It does not exist, or is outside the identity's reach",
	http.StatusRequestTimeout:        "The body came too slowly",
	http.StatusConflict:              "The present state does not allow this",
	http.StatusRequestEntityTooLarge: "The request is too large",
	http.StatusUnsupportedMediaType:  "The body's Content-Type is not JSON",
	http.StatusUnprocessableEntity:   "A field or a parameter is wrong, so sending it again will not help",
	http.StatusTooManyRequests:       "There is no room for this now; try again later",
	http.StatusInternalServerError:   "The server failed, and its log has the cause",
	http.StatusServiceUnavailable:    "This replica could not answer. The call may have taken effect, and is safe to repeat on any replica",
}

// allRefusals returns the operation's own refusals, and those that follow from its method, path, query and secret.
func (op operation) allRefusals() refusals {
	parts := []refusals{commonRefusals, op.refusals}
	route := string(op.route)
	if !strings.HasPrefix(route, http.MethodGet) {
		parts = append(parts, writeRefusals)
	}
	if strings.Contains(route, "{") || slices.ContainsFunc(op.query, func(p parameter) bool { return p.name == "pool" }) {
		parts = append(parts, unknownName)
	}
	if op.secret == holdersSecret {
		parts = append(parts, refusals{http.StatusForbidden: {lease.ReasonWrongSecret}})
	}
	all := refusals{}
	for _, part := range parts {
		for status, reasons := range part {
			all[status] = append(all[status], reasons...)
		}
	}
	return all
}

// describeRefusals adds a response for each status. One that many routes have refers to a component, to keep the document short.
func (s *Server) describeRefusals(all refusals, responses map[string]*huma.Response) {
	for status, reasons := range all {
		response := s.problemResponse(status, reasons)
		name := componentOf(status, reasons)
		if name != "" {
			s.huma.OpenAPI().Components.Responses[name] = response
			response = &huma.Response{Ref: "#/components/responses/" + name}
		}
		responses[strconv.Itoa(status)] = response
	}
}

// componentOf names the shared response that has just these reasons, or returns "".
func componentOf(status int, reasons []lease.Reason) string {
	name := strings.ReplaceAll(http.StatusText(status), " ", "")
	switch {
	case slices.Equal(reasons, commonRefusals[status]), slices.Equal(reasons, unknownName[status]):
		return name
	case slices.Equal(reasons, slices.Concat(commonRefusals[status], writeRefusals[status])):
		return name + "ForWrites"
	}
	return ""
}

func (s *Server) problemResponse(status int, reasons []lease.Reason) *huma.Response {
	quoted := make([]string, len(reasons))
	for i, reason := range reasons {
		quoted[i] = "`" + string(reason) + "`"
	}
	response := &huma.Response{
		Description: fmt.Sprintf("%s. Reasons: %s.", refusalMeanings[status], strings.Join(quoted, ", ")),
		Content:     s.content(wire.TypeProblem, reflect.TypeFor[wire.Problem]()),
		Extensions:  map[string]any{reasonsExtension: reasons},
	}
	if status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
		response.Headers = header(retryAfter)
	}
	return response
}

// unlistedRefusal is logged when a route refuses in a way that the document does not list. The tests fail on it.
const unlistedRefusal = "the OpenAPI document does not list this refusal"

// isListed reports whether the document has a refusal. It is true of every refusal of a route that the document leaves out.
func (x *exchange) isListed(status int, reason lease.Reason) bool {
	listed, documented := x.server.refusals[x.route]
	return !documented || slices.Contains(listed[status], reason)
}
