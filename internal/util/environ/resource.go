package environ

import (
	"strings"

	"github.com/leasehold-dev/leasehold/lease"
)

// OfResource returns the variables that tell a program of a resource. Its name is in <prefix>RESOURCE, and each entry of
// its data is in <prefix>RESOURCE_<KEY>, where KEY is the [Name] of the entry's key.
func OfResource(prefix string, r lease.Resource) map[string]string {
	env := map[string]string{prefix + "RESOURCE": string(r.Name)}
	for key, value := range r.Data {
		env[prefix+"RESOURCE_"+Name(key)] = value
	}
	return env
}

var punctuation = strings.NewReplacer("-", "_", ".", "_")

// Name returns a name as it appears in that of a variable: in capitals, with "_" for "-" and ".".
func Name[T ~string](name T) string { return punctuation.Replace(strings.ToUpper(string(name))) }
