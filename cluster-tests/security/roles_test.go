package security_test

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/tideline/tideline/cluster-tests/harness"
	"github.com/tideline/tideline/executor"
	"github.com/tideline/tideline/transport/api"
)

func clientWith(c *harness.Cluster, login executor.Credentials, at ...*harness.Replica) *executor.Client {
	login.TLSDir = cmp.Or(login.TLSDir, c.Secrets.Dir)
	return c.ClientWith([]executor.Option{executor.WithTimeout(harness.Patience), executor.WithCredentials(login)}, at...)
}

func writable(t *testing.T, c *harness.Cluster, name string) string {
	t.Helper()
	table, err := c.Client().CreateTable(t.Context(), executor.Definition{
		Name: name, Location: filepath.Join(c.Lake, name), Version: 8,
		Schema: `{"type": "record", "name": "row", "fields": [{"name": "id", "type": "long"}]}`,
	})
	harness.Must(t, err)
	return table.Location
}

func expect(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func second[T any](_ T, err error) error { return err }

// Every call here goes to a follower, which has the leader run it.
func TestRolesAndTablesHoldOnForwardedCalls(t *testing.T) {
	t.Parallel()
	c, ctx := harness.Start(t, 3, harness.Secured()), t.Context()
	sales, wages := writable(t, c, "sales_eu"), writable(t, c, "wages")
	follower, admin := c.Except(c.Leader())[0], c.Client()
	token := c.Token("ingest", "writer:sales_*")
	ingest := clientWith(c, executor.Credentials{Token: token}, follower)
	reader := clientWith(c, executor.Credentials{TLSDir: c.Secrets.Certificate("grafana", "reader")}, follower)
	steward := clientWith(c, executor.Credentials{TLSDir: c.Secrets.Certificate("steward", "admin:wages")}, follower)

	expect(t, "a stranger's read", second(clientWith(c, executor.Credentials{}, follower).Tables(ctx, executor.Local)), executor.ErrUnauthenticated)
	expect(t, "a reader's read", second(reader.Timeline(ctx, "wages", executor.Fresh)), nil)
	expect(t, "a reader's write", second(reader.Begin(ctx, "wages", executor.Begin{})), executor.ErrDenied)
	expect(t, "a reader's lock", second(reader.Lock(ctx, executor.LockTarget{Table: "wages"}, executor.LockOptions{})), executor.ErrDenied)
	expect(t, "a writer's removal", ingest.RemoveTable(ctx, "sales_eu"), executor.ErrDenied)
	expect(t, "a write to its table", second(ingest.Begin(ctx, "sales_eu", executor.Begin{})), nil)
	expect(t, "a write to another", second(ingest.Begin(ctx, "wages", executor.Begin{})), executor.ErrDenied)
	expect(t, "a view of another", second(ingest.View(ctx, "wages")), executor.ErrDenied)
	expect(t, "a read of no table", second(ingest.Timeline(ctx, "missing", executor.Fresh)), executor.ErrDenied)
	expect(t, "its name for another location", second(steward.AddTable(ctx, executor.NewTable{Name: "wages", Location: sales})), executor.ErrDenied)

	harness.Must(t, os.Symlink(wages, filepath.Join(c.Lake, "sales_link")))
	for location, want := range map[string]error{
		"file://" + sales + "/":             nil,
		sales + "/.hoodie/metadata":         nil,
		wages:                               executor.ErrDenied,
		wages + "/.hoodie/metadata":         executor.ErrDenied,
		sales + "/../wages":                 executor.ErrDenied,
		filepath.Join(c.Lake, "sales_link"): executor.ErrDenied,
		filepath.Join(c.Lake, "sales_new"):  executor.ErrDenied,
	} {
		lock, err := ingest.Lock(ctx, executor.LockTarget{Location: location}, executor.LockOptions{})
		if expect(t, "the lock at "+location, err, want); err == nil {
			harness.Must(t, lock.Unlock(ctx))
		}
	}

	harness.Must(t, second(admin.Begin(ctx, "wages", executor.Begin{})))
	for _, location := range []string{sales, wages, filepath.Join(c.Lake, "new")} {
		harness.Must(t, second(admin.Lock(ctx, executor.LockTarget{Location: location}, executor.LockOptions{})))
	}
	if got, want := listed(t, ingest), []string{"sales_eu", "sales_eu", "sales_eu"}; !slices.Equal(got, want) {
		t.Errorf("a limited writer's lists show %q, want %q", got, want)
	}
	if got := listed(t, reader); len(got) != 2+3+2 {
		t.Errorf("a reader's lists show %q, want 2 tables, 3 locks and 2 transactions", got)
	}

	harness.Must(t, second(steward.SetPaused(ctx, "wages", true)))
	action := regexp.MustCompile(`msg="admin action" action=SetSchedule by=steward from=127\.0\.0\.1:\d+ request=.*wages.* outcome=done`)
	harness.Eventually(t, "the log says who paused the table", func() error { return matchLogs(c, action) })
	if matchLogs(c, regexp.MustCompile(strings.TrimPrefix(token, "tideline_"))) == nil {
		t.Error("a token is in the log")
	}
}

// listed names the table of each table, lock and transaction that a client is shown.
func listed(t *testing.T, client *executor.Client) (names []string) {
	tables, tablesErr := client.Tables(t.Context(), executor.Linearizable)
	locks, locksErr := client.Locks(t.Context(), executor.LockTarget{})
	transactions, transactionsErr := client.Transactions(t.Context(), "", false)
	harness.Must(t, errors.Join(tablesErr, locksErr, transactionsErr))
	for _, table := range tables {
		names = append(names, table.Name)
	}
	for _, lock := range locks {
		names = append(names, lock.Table)
	}
	for _, transaction := range transactions {
		names = append(names, transaction.Table)
	}
	return names
}

func matchLogs(c *harness.Cluster, pattern *regexp.Regexp) error {
	if slices.ContainsFunc(c.Replicas, func(r *harness.Replica) bool { return pattern.MatchString(r.Log()) }) {
		return nil
	}
	return errors.New("no log has " + pattern.String())
}

func TestAClientPastItsLimitsIsToldToRetryAndOthersAreNot(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, 1, harness.Flags("--client-open-calls", "2", "--client-calls-per-second", "20", "--client-request-bytes", "1000"))
	trips := c.CreateTable("trips")
	conn := c.Replicas[0].Dial()
	defer conn.Close()
	timelines := api.NewTimelineServiceClient(conn)
	watch := func(ctx context.Context) error {
		stream, err := timelines.Watch(ctx, &api.WatchRequest{Table: "trips"})
		harness.Must(t, err)
		return second(stream.Recv())
	}
	expectBusy := func(err error, flag string) {
		t.Helper()
		if failure := api.FailureOf(err); failure.GetReason() != api.Reason_REASON_BUSY || failure.GetRetryAfter().AsDuration() <= 0 || !strings.Contains(err.Error(), flag) {
			t.Fatalf("got %v, want to be told to retry, because of %s", err, flag)
		}
	}

	first, endFirst := context.WithCancel(t.Context())
	harness.Must(t, errors.Join(watch(first), watch(t.Context())))
	expectBusy(watch(t.Context()), "--client-open-calls")
	harness.Must(t, second(api.NewClusterServiceClient(conn).Ping(t.Context(), &api.PingRequest{})))
	harness.Follow(t, c.Client(), trips).CatchUp()
	endFirst()
	read := func() error {
		return second(timelines.GetTimeline(t.Context(), &api.GetTimelineRequest{Table: "trips", Consistency: api.Consistency_CONSISTENCY_LOCAL}))
	}
	harness.Eventually(t, "the ended watch's place is free", read)

	var flood errgroup.Group // all at once, so that a slow machine still exceeds the rate
	for range 500 {
		flood.Go(func() error {
			if err := read(); err != nil && !strings.Contains(err.Error(), "--client-open-calls") {
				return err
			}
			return nil
		})
	}
	expectBusy(flood.Wait(), "--client-calls-per-second")

	patient := c.Client()
	for range 30 {
		harness.Must(t, second(patient.Timeline(t.Context(), "trips", executor.Local)))
	}
	expect(t, "a large request", second(patient.Timeline(t.Context(), strings.Repeat("x", 1001), executor.Local)), executor.ErrLimit)
}
