package metasync

import (
	"time"

	"github.com/tideline/tideline/timeline"
)

// RequestsPerListing is what it costs to list a timeline once, for Tideline or for anyone else.
func RequestsPerListing(state timeline.State) int { return requestsPerPoll(state) }

// LongestInterval is the most time that the schedule leaves between two listings of a table,
// in a cluster that has fleet tables. poll is the table's fixed interval, or zero.
func LongestInterval(state timeline.State, poll time.Duration, fleet int) time.Duration {
	return pace{poll: poll, pages: pagesOf(state)}.interval(time.Now(), fleet)
}
