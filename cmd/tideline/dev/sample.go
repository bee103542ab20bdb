package dev

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/tideline/tideline/executor"
	"github.com/tideline/tideline/timeline"
)

const (
	sampleName       = "trips"
	sampleProperties = "hoodie.table.name=trips\nhoodie.table.type=COPY_ON_WRITE\nhoodie.table.version=6\n" +
		"hoodie.timeline.layout.version=1\nhoodie.table.timeline.timezone=UTC\n"
	emptyCommit = `{"partitionToWriteStats": {}, "operationType": "INSERT"}`
)

// startSample adds a new table, and a writer that commits to it behind the cluster's back.
func (c *cluster) startSample(ctx context.Context, client *executor.Client) error {
	location := filepath.Join(c.lake(), sampleName)
	if err := os.MkdirAll(filepath.Join(location, timeline.MetaFolder), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(location, timeline.PropertiesFile), []byte(sampleProperties), 0o644); err != nil {
		return err
	}
	if _, err := client.AddTable(ctx, executor.NewTable{Name: sampleName, Location: location}); err != nil {
		return err
	}
	c.group.Go(func() error { return c.writeSample(ctx, filepath.Join(location, timeline.MetaFolder)) })
	return nil
}

func (c *cluster) writeSample(ctx context.Context, folder string) error {
	for pause(ctx, time.Second) {
		instant := timeline.Instant{Time: timeline.FormatTime(time.Now().UTC()), Action: timeline.Commit}
		c.Say("The writer begins commit %s", instant.Time)
		for instant.State = timeline.Requested; instant.State <= timeline.Completed; instant.State++ {
			var contents []byte
			if !instant.Pending() {
				pause(ctx, 3*time.Second)
				contents = []byte(emptyCommit)
			}
			if err := os.WriteFile(filepath.Join(folder, timeline.Layout1.FileName(instant)), contents, 0o644); err != nil {
				return err
			}
		}
	}
	return nil
}
