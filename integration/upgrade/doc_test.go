// Package upgrade runs this build beside the first release, and upgrades the stores that the first release made.
//
// The tests build the first release from the repository's history, and skip in a clone that lacks it.
package upgrade
