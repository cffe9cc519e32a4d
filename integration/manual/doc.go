// Package manual tests the README and docs/: their commands run, their Go compiles and their links resolve.
package manual
