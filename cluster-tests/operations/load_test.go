// Package operations_test changes, cuts, backs up and repairs clusters of real processes, as an operator would.
package operations_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tideline/tideline/cluster-tests/harness"
	"github.com/tideline/tideline/executor"
	"github.com/tideline/tideline/metasync/store"
	"github.com/tideline/tideline/timeline"
)

func createWritable(t *testing.T, c *harness.Cluster, name string) {
	t.Helper()
	_, err := c.Client().CreateTable(t.Context(), executor.Definition{
		Name: name, Location: filepath.Join(c.Lake, name), Version: 8, PartitionBy: []string{"city"},
		Schema: `{"type":"record","name":"trip","fields":[{"name":"city","type":"string"}]}`,
	})
	harness.Must(t, err)
}

// stage writes a file that only stands in for Parquet: the cluster never opens data files.
func stage(_ context.Context, share executor.Share) ([]executor.DataFile, error) {
	staging, err := store.ParseLocation(share.Staging)
	name := fmt.Sprintf("%s0_0-0-%d_%s.parquet", share.FileIDPrefix, share.Attempt, share.Time)
	err = errors.Join(err, os.MkdirAll(staging.Path, 0o755), os.WriteFile(staging.Join(name).Path, []byte("rows"), 0o644))
	return []executor.DataFile{{Partition: "oslo", Name: name, Size: 4, Rows: 1}}, err
}

// load is clients that commit, lock and read without a break. Any call that fails, fails the test.
type load struct {
	t       *testing.T
	table   string
	clients []*executor.Client
	rounds  []atomic.Int64 // by client
	ending  atomic.Bool
	running sync.WaitGroup

	mu        sync.Mutex
	committed []timeline.Instant
	lastToken uint64
}

func startLoad(t *testing.T, table string, clients ...*executor.Client) *load {
	l := &load{t: t, table: table, clients: clients, rounds: make([]atomic.Int64, len(clients))}
	for i, client := range clients {
		l.running.Go(func() {
			for ticks := time.Tick(50 * time.Millisecond); !l.ending.Load(); <-ticks {
				if err := l.round(context.Background(), client); err != nil {
					t.Errorf("a call failed under load: %v", err)
					return
				}
				l.rounds[i].Add(1)
			}
		})
	}
	t.Cleanup(l.end)
	l.goOn()
	return l
}

func (l *load) round(ctx context.Context, client *executor.Client) error {
	status, err := client.Write(ctx, l.table, executor.Begin{}, stage)
	if err != nil {
		return err
	}
	lock, err := client.Lock(ctx, executor.LockTarget{Table: l.table}, executor.LockOptions{TTL: time.Minute})
	if err != nil {
		return err
	}
	l.mu.Lock()
	if lock.Token <= l.lastToken {
		l.t.Errorf("got the token %d after %d", lock.Token, l.lastToken)
	}
	l.committed, l.lastToken = append(l.committed, status.Instant), lock.Token
	l.mu.Unlock()
	if err := lock.Unlock(ctx); err != nil {
		return err
	}
	for level := executor.Fresh; level <= executor.Local; level++ {
		snapshot, err := client.Timeline(ctx, l.table, level)
		if err != nil {
			return err
		}
		if !slices.Contains(snapshot.Instants(), status.Instant) {
			return fmt.Errorf("a %s read lacks %s, which this client committed", level, status.Instant)
		}
	}
	return nil
}

// goOn waits until every client has done a whole round from now.
func (l *load) goOn() {
	l.t.Helper()
	for i := range l.rounds {
		from := l.rounds[i].Load()
		eventually(l.t, "the load has gone on", func() bool { return l.rounds[i].Load() > from+1 || l.t.Failed() })
	}
	if l.t.Failed() {
		l.t.FailNow()
	}
}

func (l *load) end() {
	l.ending.Store(true)
	l.running.Wait()
}

func (l *load) finish() {
	l.t.Helper()
	l.goOn()
	l.end()
	l.check(l.clients[0])
}

// check expects the timeline to hold the acknowledged commits, and nothing else.
func (l *load) check(client *executor.Client) {
	l.t.Helper()
	snapshot, err := client.Timeline(l.t.Context(), l.table, executor.Fresh)
	harness.Must(l.t, err)
	slices.SortFunc(l.committed, timeline.ByRequest)
	harness.Must(l.t, harness.SameInstants(snapshot.Instants()[1:], l.committed)) // after the one that created the table
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	harness.Eventually(t, what, func() error {
		if !holds() {
			return errors.New("it is not so")
		}
		return nil
	})
}

// waitForVoters waits until just those vote, such as "a b c", and all of them are healthy.
func waitForVoters(t *testing.T, c *harness.Cluster, want string) executor.Status {
	t.Helper()
	var status executor.Status
	harness.Eventually(t, "the healthy voters are "+want, func() error {
		var voters []string
		status = c.Status()
		for _, m := range status.Members {
			if m.Role != executor.Reader && m.Healthy {
				voters = append(voters, m.Name)
			} else if m.Role != executor.Reader {
				voters = append(voters, m.Name+"?")
			}
		}
		if got := strings.Join(voters, " "); got != want {
			return fmt.Errorf("they are %s", got)
		}
		return nil
	})
	return status
}

func wantWords(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("want %q in:\n%s", phrase, text)
		}
	}
}

// wantStop expects a running replica to end by itself, with advice as its last word.
func wantStop(t *testing.T, r *harness.Replica, phrases ...string) {
	t.Helper()
	result := r.Process().Wait()
	_, advice, _ := strings.Cut(result.Stderr, "\ntideline: ")
	if result.Code != 1 {
		t.Errorf("replica %s exited with %d, want 1", r.Name, result.Code)
	}
	wantWords(t, advice, phrases...)
}
