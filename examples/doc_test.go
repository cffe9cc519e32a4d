// Package examples tests the clients in other languages that its folders hold.
package examples
