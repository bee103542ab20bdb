package executor_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tideline/tideline/executor"
	"github.com/tideline/tideline/timeline"
)

// An executor does its share of each pending commit, from whichever replica it reaches.
func ExampleView_Run() {
	cluster := startExampleCluster("20250301100100137_20250301100130211.commit", "20250301100200274.inflight")
	defer cluster.stop()

	client, err := executor.New([]string{cluster.address})
	check(err)
	defer client.Close()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	view, err := client.View(ctx, "trips")
	check(err)
	err = view.Run(ctx, func(_ context.Context, instant timeline.Instant) error {
		fmt.Println("working on", instant)
		stop() // a real executor goes on
		return nil
	}, executor.OnlyActions(timeline.Commit))
	fmt.Println(err)
	// Output:
	// working on 20250301100200274 commit INFLIGHT
	// context canceled
}

// A fresh read is as good as listing the table yourself.
func ExampleClient_Timeline() {
	cluster := startExampleCluster("20250301100100137_20250301100130211.commit")
	defer cluster.stop()
	client, err := executor.New([]string{cluster.address})
	check(err)
	defer client.Close()

	cluster.hudiWrites("20250301100200274.compaction.requested")
	snapshot, err := client.Timeline(context.Background(), "trips", executor.Fresh)
	check(err)
	for instant := range snapshot.All() {
		fmt.Println(instant)
	}
	// Output:
	// 20250301100100137 commit COMPLETED
	// 20250301100200274 compaction REQUESTED
}

// An incremental reader keeps a snapshot as its place, because instants complete out of order.
func ExampleView_CompletedSince() {
	cluster := startExampleCluster("20250301100100137.inflight", "20250301100200274_20250301100230422.commit")
	defer cluster.stop()
	client, err := executor.New([]string{cluster.address})
	check(err)
	defer client.Close()
	view, err := client.View(context.Background(), "trips")
	check(err)
	place := view.Snapshot()

	cluster.hudiWrites("20250301100100137_20250301100300411.commit")
	_, err = view.Wait(context.Background(), "20250301100100137", timeline.Completed)
	check(err)

	completed, _ := view.CompletedSince(place)
	fmt.Println(completed)
	// Output: [20250301100100137 commit COMPLETED]
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}
