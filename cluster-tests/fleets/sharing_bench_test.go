package fleets_test

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tideline/tideline/cluster-tests/harness"
	"github.com/tideline/tideline/executor"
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

// BenchmarkListingsByExecutors follows a table that commits every two seconds.
// The target is that 1,000 executors cause no more listings than one.
func BenchmarkListingsByExecutors(b *testing.B) {
	for _, executors := range []int{1, 1000} {
		b.Run(fmt.Sprint("executors=", executors), func(b *testing.B) {
			l := startLake(b, 3)
			trips := l.Add(l.table("trips", 8))
			clients := l.connect(executors)
			listings, began := l.countListings(), time.Now()
			var views []harness.View
			for _, client := range clients {
				views = append(views, harness.Follow(b, client, trips))
			}
			ticks := time.Tick(2 * time.Second)
			for b.Loop() {
				for range 10 {
					<-ticks
					trips.Commit()
					for _, view := range views {
						view.CatchUp()
					}
				}
			}
			b.ReportMetric(float64(listings.Load())/time.Since(began).Seconds(), "listings/s")
		})
	}
}

// BenchmarkSimultaneousFreshReads has 1,000 clients ask at once. The target is at most 10 listings.
func BenchmarkSimultaneousFreshReads(b *testing.B) {
	l := startLake(b, 3)
	trips := l.Add(l.table("trips", 8))
	clients, listings := l.connect(1000), l.countListings()
	var most int64
	for b.Loop() {
		trips.Commit()
		listings.Store(0)
		start := make(chan struct{})
		var readers sync.WaitGroup
		for _, client := range clients {
			readers.Go(func() {
				<-start
				got, err := client.Timeline(b.Context(), "trips", executor.Fresh)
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
