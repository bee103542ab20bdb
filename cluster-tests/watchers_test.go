package clustertests

import (
	"fmt"
	"os"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/tideline/tideline/cluster-tests/harness"
	"github.com/tideline/tideline/executor"
	"github.com/tideline/tideline/transport/api"
)

// The replica queues nothing for it: when it reads again, it is sent only what the connection
// already held, and then a snapshot.
func TestAWatcherThatStopsReadingSlowsNobodyAndIsNotQueuedFor(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, 1)
	trips := c.LocalTable("trips", 8)
	trips.Fill(1000)
	c.Add(trips)
	conn := c.Replicas[0].Dial(grpc.WithStaticStreamWindowSize(64 << 10))
	defer conn.Close()
	stalled, err := api.NewTimelineServiceClient(conn).Watch(harness.Context(t), &api.WatchRequest{Table: "trips"})
	harness.Must(t, err)
	_, err = stalled.Recv()
	harness.Must(t, err)

	client := c.Client()
	view := harness.Follow(t, client, trips)
	const rounds = 20
	var latest *executor.Snapshot
	for round := range rounds {
		for _, instant := range trips.Instants() { // each round changes every instant
			harness.Must(t, os.Chtimes(trips.Location.Join(trips.FileOf(instant)).Path, time.Time{}, time.Unix(int64(round+1), 0)))
		}
		latest, err = client.Timeline(t.Context(), "trips", executor.Fresh)
		harness.Must(t, err)
		view.Until(fmt.Sprint("it has round ", round), func(s *executor.Snapshot) bool { return s.Revision >= latest.Revision })
	}

	var instants int
	var restarted bool
	for revision := uint64(0); revision < latest.Revision; {
		message, err := stalled.Recv()
		harness.Must(t, err)
		instants += len(message.GetChange().GetUpserted())
		restarted, revision = restarted || message.GetRestarted(), message.GetStamp().GetCursor().GetRevision()
	}
	if !restarted || instants > rounds*1000/2 {
		t.Errorf("it was sent %d changed instants, and a new snapshot: %v; want few, and the snapshot", instants, restarted)
	}
}
