// Package conformance runs the cases of fixtures/conformance.json through a coordinator and over
// HTTP, which is what users call. The tests of package lease run the same cases through its Controller.
package conformance
