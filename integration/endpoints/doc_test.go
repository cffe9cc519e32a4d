// Package endpoints tests Leasehold on an etcd that has a healthy quorum and one bad endpoint, and
// behind etcd's gRPC proxy.
package endpoints
