// Package runners makes ephemeral CI runners appear for queued jobs. It turns each runner set's demand into leases,
// and knows nothing of the CI systems, which are behind package source.
//
// A lease is one runner, not one job: a CI system gives any job to any idle runner of a set. The saga launches and
// retires that lease like any other. It registers the runner after the grant, through [Manager.Register].
//
// # Who acts
//
// Every replica that serves a set's pool stands for election (set.go), and the winner is the set's listener (listener.go).
// Its commands compare the election key, so one that only believes that it listens changes nothing. The budget does not
// rest even on that, since a listener's asks are decided like anybody's.
//
// # A target, not messages
//
// The source reports how many jobs the set has. A few times a second the listener compares that with the set's leases, and
// asks for or stops the difference (scale.go; target.go works that out, without I/O). So a report that comes twice, late
// or never changes nothing for good. Only a runner that stands for a job is queued. A spare one is asked for when there is room.
//
// # Stopping a runner
//
// The listener gives the lease a stop notice, and then removes the registration (removal.go). If that works, the notice takes
// effect and the saga terminates the worker. If the runner turns out to have a job, the notice is withdrawn.
//
// # Registrations
//
// Each ask also puts the runner's name on the set's roster in etcd. When the lease has ended, the listener removes the
// registration, and then the name (roster.go). So an outage of the CI system neither holds a slot closed nor leaks a registration.
//
// # Leaving a pool
//
// A set that is removed from the config, or moved to another pool, keeps its listener until nothing is left of it (winddown.go).
//
// # Goroutines
//
// The manager has one goroutine, and one for each set. A listener adds one that runs its source. That hands what it hears
// to the set's goroutine (sink.go, news.go), which alone touches the listener's fields.
package runners
