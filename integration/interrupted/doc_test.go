// Package interrupted kills the leasehold program at each step of a command, and fills its disk.
// What is left must be the old state, the new one, or a refusal that says what to do.
//
// The tests reach each step with ptrace, so they run on Linux only.
package interrupted
