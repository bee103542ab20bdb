package writing_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tideline/tideline/cluster-tests/harness"
	"github.com/tideline/tideline/executor"
	"github.com/tideline/tideline/executor/parquet"
	"github.com/tideline/tideline/metasync/store/local"
)

const (
	executors    = 8
	rowsPerTask  = 30
	rowsPerRound = executors * rowsPerTask
	rounds       = 12
	// taskTime spreads the tasks out, so that kills find them staging, reporting and done.
	taskTime = 100 * time.Millisecond

	// taskVariable turns this test's binary into the executor of one task.
	taskVariable = "WRITING_TEST_TASK"
)

func TestMain(m *testing.M) {
	if task, err := strconv.Atoi(os.Getenv(taskVariable)); err == nil {
		fmt.Fprintf(os.Stderr, "executor %d gave up: %v\n", task, execute(task, strings.Split(os.Args[1], ",")))
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// execute writes one task's share of each round. A round's checkpoint is its number.
func execute(task int, endpoints []string) error {
	ctx, orphaned := context.WithCancel(context.Background())
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // ends with the test's process
		orphaned()
	}()
	client, err := executor.New(endpoints, executor.WithTimeout(harness.Patience))
	if err != nil {
		return err
	}
	view, err := client.View(ctx, "trips")
	if err != nil {
		return err
	}
	return view.RunTasks(ctx, "numbers", []int{task}, parquet.Stager(client, local.Driver{}, func(_ context.Context, share executor.Share, w *parquet.Writer) error {
		round, err := strconv.Atoi(string(share.Checkpoint.Next))
		if err != nil {
			return err
		}
		err = parquet.Write(w, trips(int64(round*rowsPerRound+task*rowsPerTask), rowsPerTask)...)
		time.Sleep(rand.N(taskTime))
		return err
	}))
}

// startExecutor returns the way to kill it. An executor that ends by itself fails the test.
func startExecutor(t *testing.T, c *harness.Cluster, task int) (kill func()) {
	t.Helper()
	var log strings.Builder
	process := exec.Command(os.Args[0], strings.Join(c.Addresses(), ","))
	process.Env, process.Stderr = append(os.Environ(), fmt.Sprint(taskVariable, "=", task)), &log
	_, err := process.StdinPipe()
	harness.Must(t, errors.Join(err, process.Start()))
	kill = func() {
		if process.ProcessState != nil {
			return
		}
		_ = process.Process.Kill()
		if _ = process.Wait(); process.ProcessState.Exited() {
			t.Error(log.String())
		}
	}
	t.Cleanup(kill)
	return kill
}

// writeThroughKills has eight executors write numbered rows, while executors and leaders are killed
// and some transactions aborted. It returns the table's folder and the acknowledged rows.
func writeThroughKills(t *testing.T, version string) (folder string, acknowledged []trip) {
	seed := rand.Uint64()
	t.Logf("the kills follow the seed %d", seed)
	random := rand.New(rand.NewPCG(seed, 0))

	c := harness.Start(t, 3)
	folder = createTrips(t, c, "trips", "--key", "id", "--partition-by", "city", "--table-version", version)
	client := c.ClientWith([]executor.Option{executor.WithTimeout(harness.Patience)})
	kills := make([]func(), executors)
	for task := range kills {
		kills[task] = startExecutor(t, c, task)
	}

	var checkpoint []byte
	for round := range rounds {
		ctx, next := harness.Context(t), []byte(strconv.Itoa(round))
		begun, err := client.Begin(ctx, "trips", executor.Begin{
			Writer: "numbers", Tasks: executors, Checkpoint: &executor.Checkpoint{Expected: checkpoint, Next: next},
		})
		harness.Must(t, err)
		leader := c.Leader()

		time.Sleep(time.Duration(random.Int64N(int64(2 * taskTime)))) // chooses the moment, and waits for nothing
		if round%3 == 1 {
			leader.Kill()
		}
		for _, task := range random.Perm(executors)[:1+random.IntN(3)] {
			kills[task]()
			kills[task] = startExecutor(t, c, task)
		}
		if round%4 == 3 {
			if _, err := client.Abort(ctx, "trips", begun.Time, ""); !errors.Is(err, executor.ErrTooLate) {
				harness.Must(t, err)
			}
		}

		if _, err := client.Await(ctx, "trips", begun.Time); err == nil {
			acknowledged, checkpoint = append(acknowledged, trips(int64(round*rowsPerRound), rowsPerRound)...), next
		} else if round%4 != 3 || !errors.Is(err, executor.ErrAborted) {
			t.Fatalf("round %d: %v", round, err)
		}
		if !leader.Running() {
			leader.Start()
			c.WaitUntilHealthy()
		}
	}
	t.Logf("%d of %d rounds were committed", len(acknowledged)/rowsPerRound, rounds)
	return folder, acknowledged
}

func TestEightExecutorsWriteEachRowOnceThroughKills(t *testing.T) {
	t.Parallel()
	folder, acknowledged := writeThroughKills(t, "8")
	expectTrips(t, localTrips(t, folder), acknowledged)
}
