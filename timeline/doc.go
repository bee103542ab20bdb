// Package timeline models one Hudi table's instants. It does no I/O and reads no clock.
//
// A replica holds a table as a [State]: its properties and the [Listing] of its timeline
// folder, which a [Diff] moves forward. An executor holds the [Timeline] that follows from
// them, which a [Change] moves forward.
//
// Invariant: no value changes once returned. Each update builds a new one, which is why
// readers, watchers and snapshots can share it without a lock.
package timeline
