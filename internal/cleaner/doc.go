// Package cleaner runs the clean commands of the pools that have named resources.
//
// Every replica that serves such a pool watches for resources that wait for a cleaner, and no replica leads
// (cleaner.go). For each try it stores a cleaner in the resource's slot, which only one replica can do, runs the command,
// renews the cleaner meanwhile, and stores the outcome (try.go). The others drop a cleaner that was not renewed for a ttl,
// and one of them starts again.
//
// So the command has to be gone by then, whatever has become of its replica. A watchdog sees to that: a shell in the
// command's process group, which kills the command and all that it started when its time runs out or its input ends
// (watchdog.go, process.go). It needs no help from a replica that is cut off from etcd, paused or killed.
//
// The times here are on the real clock, as the watchdog's are. One goroutine watches the mirror, and each try has its own.
package cleaner
