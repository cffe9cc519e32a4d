package ec2

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

const (
	instanceNotFound = "InvalidInstanceID.NotFound"
	volumeNotFound   = "InvalidVolume.NotFound"
	volumeInUse      = "VolumeInUse"
	incorrectState   = "IncorrectState"
)

// capacityCodes are matched by code alone, because some come as HTTP 500 and some as 400.
var capacityCodes = []string{
	"InsufficientInstanceCapacity", "InsufficientHostCapacity", "InsufficientReservedInstanceCapacity",
	"InsufficientVolumeCapacity", "InsufficientCapacity", "UnfulfillableCapacity",
	"VcpuLimitExceeded", "InstanceLimitExceeded", "MaxSpotInstanceCountExceeded",
	"InsufficientFreeAddressesInSubnet", "ReservationCapacityExceeded",
}

func codeOf(err error) string {
	if apiErr, ok := errors.AsType[smithy.APIError](err); ok {
		return apiErr.ErrorCode()
	}
	return ""
}

func hasCode(err error, codes ...string) bool { return slices.Contains(codes, codeOf(err)) }

// rejected reports whether EC2 itself turned a request down without acting on it.
func rejected(err error) bool {
	switch code := codeOf(err); {
	case code == "RequestLimitExceeded":
		return true
	case code == "", code == "UnknownError", strings.HasPrefix(code, "RequestTimeout"):
		return false // Something between here and EC2 answered, or gave up.
	case strings.HasPrefix(code, "Idempotent"):
		return false // The token has been used.
	}
	response, ok := errors.AsType[*smithyhttp.ResponseError](err)
	return ok && response.HTTPStatusCode() >= http.StatusBadRequest && response.HTTPStatusCode() < http.StatusInternalServerError
}
