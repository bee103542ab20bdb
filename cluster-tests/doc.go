// Package clustertests holds Tideline's black-box tests and benchmarks, which run real processes.
// The package harness has their helpers.
package clustertests
