package executor

import (
	"cmp"
	"context"
	"crypto/rand"

	"github.com/tideline/tideline/transport/api"
)

// DefaultTableVersion is the one that every Hudi release since 0.14 reads and writes.
const DefaultTableVersion = 6

// Definition describes a new copy-on-write table.
type Definition struct {
	Name string
	// Location is an absolute path or a URL, under one of the servers' roots. It must be empty or new.
	Location string
	// Version is Hudi's table version: 6, 8 or 9. Zero means [DefaultTableVersion].
	Version int
	// Schema is an Avro record. Package parquet derives it from a Go type or a Parquet file.
	Schema string
	// Key lists the record key's columns. With none, keys are generated.
	Key         []string
	PartitionBy []string
	// RequestID lets a later call, even from another process, count as a retry of this one.
	RequestID string
}

// CreateTable makes a table with a first, empty commit, and adds it as writable. It fails with
// [ErrTaken] rather than change anything that is at the location already, or with [ErrInvalid].
// If it fails in any other way, calling it again finishes the table.
func (c *Client) CreateTable(ctx context.Context, d Definition) (Table, error) {
	reply, err := invoke(ctx, c, api.NewTableServiceClient, api.TableServiceClient.CreateTable, &api.CreateTableRequest{
		Name: d.Name, Location: d.Location, RequestId: cmp.Or(d.RequestID, rand.Text()),
		Version: uint32(cmp.Or(d.Version, DefaultTableVersion)), Schema: d.Schema, Key: d.Key, PartitionBy: d.PartitionBy,
	})
	if err != nil {
		return Table{}, err
	}
	return c.tableOf(reply.GetTable()), nil
}
