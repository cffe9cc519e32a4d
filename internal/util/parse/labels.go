// Package parse reads the values that users type in flags and in queries.
package parse

import (
	"strings"

	"github.com/leasehold-dev/leasehold/lease"
)

// Labels reads labels that are each written as KEY=VALUE. The error calls them by the given name, such as a flag's.
func Labels(field string, entries []string) (lease.Labels, error) {
	labels := lease.Labels{}
	for _, entry := range entries {
		key, value, found := strings.Cut(entry, "=")
		if !found {
			return nil, lease.Invalid("%s %.64q must be KEY=VALUE", field, entry)
		}
		_, repeated := labels[key]
		if repeated {
			return nil, lease.Invalid("%s gives %.64q twice", field, key)
		}
		labels[key] = value
	}
	return labels.Clone(), labels.Check(field)
}
