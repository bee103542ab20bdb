//go:build !linux

package faults

// fillDisk needs Linux, to change another process's limits.
func fillDisk(*scene) string { return "" }
