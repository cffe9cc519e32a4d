package lease

// Assignment is a lease as the worker that it is placed on sees it.
type Assignment struct {
	Info
	// Params are the request's. If the caller may not see them, Truncated has [FieldParams].
	Params Values `json:"params,omitempty"`
}

// WorkVersion stands for a worker's leases, their runs and stop notices, and whether it is draining. Two versions can
// only be compared for equality. All replicas give the same one.
type WorkVersion string

// WorkerPage is one page of a pool's workers, in order of id.
type WorkerPage struct {
	// Workers has up to 500 of them.
	Workers []WorkerInfo `json:"workers"`
	// Next is the id to go on after. It is empty on the last page.
	Next WorkerID `json:"next,omitempty"`
}
