package bench

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/tideline/tideline/cluster-tests/harness"
	"github.com/tideline/tideline/cmd/tideline/load"
	"github.com/tideline/tideline/executor"
	"github.com/tideline/tideline/transport/api"
)

const changeInterval = 100 * time.Millisecond

// change makes a new revision.
type change func(ctx context.Context, modTime int64) error

func touching(s system, table string) change {
	return func(ctx context.Context, modTime int64) error { return s.touch(ctx, table, modTime) }
}

// reading measures reads that are checked, while revisions keep changing unless change is nil.
func reading(b *testing.B, name string, files int, read read, change change) contender {
	return contender{name, func() float64 {
		ctx, stop := context.WithCancel(b.Context())
		var changing sync.WaitGroup
		defer changing.Wait()
		defer stop()
		changing.Go(func() {
			for ticks := time.Tick(changeInterval); change != nil && ctx.Err() == nil; <-ticks {
				if err := change(ctx, time.Now().UnixMilli()); err != nil && ctx.Err() == nil {
					b.Error(err)
				}
			}
		})
		var first, last [callers]uint64
		result, err := load.Run(ctx, callers, sampleTime, func(ctx context.Context, caller int) error {
			instants, revision, err := read(ctx, caller)
			if err == nil && (instants != instantsIn(files) || revision < last[caller]) {
				err = fmt.Errorf("%s read %d instants at revision %d, after revision %d", name, instants, revision, last[caller])
			}
			if last[caller] = revision; first[caller] == 0 {
				first[caller] = revision
			}
			return err
		})
		harness.Must(b, err)
		if change != nil && first == last {
			b.Fatalf("no reader of %s saw a change", name)
		}
		return result.PerSecond
	}}
}

func reads(b *testing.B, r *report) {
	t, e := startTideline(b), startEtcd(b)
	for _, files := range []int{50, 1000} {
		table := fmt.Sprint("files-", files)
		t.seed(table, files)
		e.seed(table, files)
		putValue := func(ctx context.Context, modTime int64) error { return e.putValue(ctx, table, files, modTime) }
		harness.Must(b, putValue(b.Context(), 1))

		for _, level := range []struct {
			client executor.Consistency
			wire   api.Consistency
			etcd   []clientv3.OpOption
		}{
			{executor.Local, api.Consistency_CONSISTENCY_LOCAL, []clientv3.OpOption{clientv3.WithSerializable()}},
			{executor.Linearizable, api.Consistency_CONSISTENCY_LINEARIZABLE, nil},
		} {
			r.compare(fmt.Sprintf("%s reads of %d files", level.client, files), perSecond, rounds,
				reading(b, "Tideline", files, t.read(table, level.client), touching(t, table)),
				reading(b, "Tideline, sent whole each time", files, t.readWhole(table, level.wire), touching(t, table)),
				reading(b, "etcd, a key per file", files, e.readFiles(table, level.etcd...), touching(e, table)),
				reading(b, "etcd, one value", files, e.readValue(table, level.etcd...), putValue),
			)
		}
	}
}

func rereads(b *testing.B, r *report) {
	t := startTideline(b)
	var contenders []contender
	for _, instants := range []int{50, 50_000} {
		table := fmt.Sprint("instants-", instants)
		t.seed(table, 3*instants)
		contenders = append(contenders, reading(b, fmt.Sprintf("Tideline, %d instants", instants), 3*instants, t.read(table, executor.Local), nil))
	}
	r.compare("local re-reads of an unchanged timeline", perSecond, rounds, contenders...)
}
