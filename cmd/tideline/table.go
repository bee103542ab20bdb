package main

import (
	"context"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/tideline/tideline/executor"
)

func newTableCommand() *cobra.Command {
	command := group("table", "Add, list and remove tables",
		newTableAddCommand(),
		newTableCreateCommand(),
		newTableListCommand(),
		newTableRemoveCommand(),
	)
	command.Example = "  tideline table add trips /data/lake/trips\n  tideline table list"
	return command
}

type tableJSON struct {
	Name     string `json:"name"`
	Location string `json:"location"`
	Writable bool   `json:"writable"`
	Timezone string `json:"timezone,omitempty"`
	Version  int    `json:"table_version"`
	Instants int    `json:"instants"`
	Pending  int    `json:"pending"`
	stampJSON
}

func toTableJSON(t executor.Table) tableJSON {
	return tableJSON{
		Name: t.Name, Location: t.Location, Writable: t.Writable, Timezone: t.Timezone,
		Version: t.Version, Instants: t.Instants, Pending: t.Pending, stampJSON: toStampJSON(t.Stamp),
	}
}

func newTableAddCommand() *cobra.Command {
	var table executor.NewTable
	command := clientCommand(&cobra.Command{
		Use:   "add NAME LOCATION",
		Short: "Mirror a Hudi table",
		Long: `Mirror a Hudi table, and return once its first listing is replicated.

LOCATION is a path or URL under one of the replicas' roots. Adding the same table again succeeds.`,
		Example: "  tideline table add trips /data/lake/trips\n  tideline table add trips s3://lake/trips",
		Args:    exactly("NAME", "LOCATION"),
	}, func(ctx context.Context, s *session, args []string) (err error) {
		table.Name = args[0]
		if table.Location, err = absolute(args[1]); err != nil {
			return err
		}
		lastNotice := time.Now()
		table.Progress = func(files int) {
			if time.Since(lastNotice) >= time.Second {
				s.notice("Listing %s: %s so far", table.Name, count(files, "file"))
				lastNotice = time.Now()
			}
		}
		added, err := s.AddTable(ctx, table)
		if err != nil {
			return err
		}
		return s.result(toTableJSON(added), func() error {
			return s.line("Mirroring %s at %s: table version %d, %s", added.Name, added.Location, added.Version, count(added.Instants, "instant"))
		})
	})
	command.Flags().BoolVar(&table.Writable, "writable", false, "let Tideline's transactions write to it")
	command.Flags().StringVar(&table.Timezone, "timezone", "", "the `ZONE` that its writers spell instant times in, such as UTC")
	return command
}

func newTableListCommand() *cobra.Command {
	var level executor.Consistency
	command := clientCommand(&cobra.Command{
		Use:     "list",
		Short:   "List the tables",
		Example: "  tideline table list -o json",
		Args:    exactly(),
	}, func(ctx context.Context, s *session, _ []string) error {
		tables, err := s.Tables(ctx, level)
		if err != nil {
			return err
		}
		listed := []tableJSON{}
		rows := [][]string{{"NAME", "VERSION", "INSTANTS", "PENDING", "AGE", "LOCATION", "ERROR"}}
		for _, t := range tables {
			listed = append(listed, toTableJSON(t))
			rows = append(rows, []string{t.Name, strconv.Itoa(t.Version), strconv.Itoa(t.Instants), strconv.Itoa(t.Pending), age(t.SyncedAt), t.Location, t.SyncError})
		}
		return s.result(map[string]any{"tables": listed}, func() error { return s.table(rows...) })
	})
	consistencyFlag(command, &level, executor.Linearizable)
	return command
}

func newTableRemoveCommand() *cobra.Command {
	return clientCommand(&cobra.Command{
		Use:     "remove NAME",
		Short:   "Stop mirroring a table; its files are not touched",
		Example: "  tideline table remove trips",
		Args:    exactly("NAME"),
	}, func(ctx context.Context, s *session, args []string) error {
		if err := s.RemoveTable(ctx, args[0]); err != nil {
			return err
		}
		return s.result(map[string]string{"removed": args[0]}, func() error {
			return s.line("Removed %s. Its files are untouched.", args[0])
		})
	})
}
