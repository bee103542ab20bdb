package fleets_test

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tideline/tideline/cluster-tests/harness"
	"github.com/tideline/tideline/executor"
	"github.com/tideline/tideline/timeline"
	"github.com/tideline/tideline/transport/api"
)

const storageLatency = 50 * time.Millisecond

// countListings slows every request down, and counts the listings among them.
func (l lake) countListings() *atomic.Int64 {
	listings := new(atomic.Int64)
	l.s3.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if isListing(r) && !isLaterPage(r) {
			listings.Add(1)
		}
		return slow(storageLatency)(w, r)
	})
	return listings
}

// connect returns clients that have a connection each, spread over the replicas.
func (l lake) connect(count int) []*executor.Client {
	clients := make([]*executor.Client, count)
	for i := range clients {
		clients[i] = l.Client(l.Replicas[i%len(l.Replicas)])
		_, err := clients[i].Tables(l.t.Context(), executor.Local)
		harness.Must(l.t, err)
	}
	return clients
}

// openWatches opens a watch for each executor, spread over the replicas. Views would share theirs.
func (l lake) openWatches(table *harness.Table, count int) []api.TimelineService_WatchClient {
	var stubs []api.TimelineServiceClient
	for _, replica := range l.Replicas {
		conn := replica.Dial()
		l.t.Cleanup(func() { _ = conn.Close() })
		stubs = append(stubs, api.NewTimelineServiceClient(conn))
	}
	watches := make([]api.TimelineService_WatchClient, count)
	for i := range watches {
		var err error
		watches[i], err = stubs[i%len(stubs)].Watch(l.t.Context(), &api.WatchRequest{Table: table.Name})
		harness.Must(l.t, err)
	}
	return watches
}

func awaitCommit(b *testing.B, watch api.TimelineService_WatchClient, commit timeline.Instant) {
	b.Helper()
	for {
		event, err := watch.Recv()
		harness.Must(b, err)
		for _, instant := range api.Values(slices.Concat(event.GetSnapshot().GetInstants(), event.GetChange().GetUpserted())) {
			if instant.ID() == commit.ID() && !instant.Pending() {
				return
			}
		}
	}
}

// BenchmarkListingsByExecutors follows a table that commits every two seconds.
// The target is that 1,000 executors cause no more listings than one.
func BenchmarkListingsByExecutors(b *testing.B) {
	for _, executors := range []int{1, 1000} {
		b.Run(fmt.Sprint("executors=", executors), func(b *testing.B) {
			l := startLake(b, 3)
			trips := l.Add(l.table("trips", 8))
			listings, began := l.countListings(), time.Now()
			watches := l.openWatches(trips, executors)
			ticks := time.Tick(2 * time.Second)
			for b.Loop() {
				for range 10 {
					<-ticks
					commit := trips.Commit()
					for _, watch := range watches {
						awaitCommit(b, watch, commit)
					}
				}
			}
			b.ReportMetric(float64(listings.Load())/time.Since(began).Seconds(), "listings/s")
		})
	}
}

// BenchmarkSimultaneousFreshReads makes 1,000 reads at once, from 30 clients. The target is at most 10 listings.
func BenchmarkSimultaneousFreshReads(b *testing.B) {
	l := startLake(b, 3)
	trips := l.Add(l.table("trips", 8))
	clients, listings := l.connect(30), l.countListings()
	var most int64
	for b.Loop() {
		trips.Commit()
		listings.Store(0)
		start := make(chan struct{})
		var readers sync.WaitGroup
		for i := range 1000 {
			readers.Go(func() {
				<-start
				got, err := clients[i%len(clients)].Timeline(b.Context(), "trips", executor.Fresh)
				if err == nil {
					err = trips.Matches(got.Instants())
				}
				if err != nil {
					b.Error(err)
				}
			})
		}
		close(start)
		readers.Wait()
		most = max(most, listings.Load())
	}
	b.ReportMetric(float64(most), "most-listings")
}
