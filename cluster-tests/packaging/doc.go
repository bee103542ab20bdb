// Package packaging tests the ways in which Tideline reaches its users: as a release archive,
// from a clone, and as a Go module that theirs imports.
package packaging
