package publish

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tideline/tideline/timeline"
)

func refuse(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrRefused, fmt.Sprintf(format, args...))
}

const metadataTableOn = "its metadata table is on, so readers would miss the new files: " +
	"set hoodie.metadata.enable=false in every stock writer, whose next write removes it"

// CheckWritable fails with [ErrRefused] if an insert-only, copy-on-write commit could leave the
// table wrong. A stock writer can change the answer at any time, so ask before every decision.
func (t *Table) CheckWritable(ctx context.Context) error {
	if err := cmp.Or(CheckProperties(t.State.Properties), t.checkPending()); err != nil {
		return err
	}
	mustBeEmpty := func(folder, reason string) func() error {
		return func() error {
			names, err := t.names(ctx, t.Location.Join(timeline.MetaFolder, folder))
			if err == nil && len(names) > 0 {
				return refuse("%s", reason)
			}
			return err
		}
	}
	return together(
		mustBeEmpty("metadata", metadataTableOn),
		mustBeEmpty(".schema", "it uses schema-on-read, which Tideline's writer does not keep up"),
		mustBeEmpty(".bucket_index", bucketIndexOn),
		func() error {
			found, err := t.exists(ctx, t.Location.Join(timeline.PropertiesBackup))
			if found {
				return refuse("%s exists, so its properties are being changed: try again, or let a stock writer finish the change", timeline.PropertiesBackup)
			}
			return err
		},
	)
}

const bucketIndexOn = "it uses a bucket index, which decides each row's file: write to it with stock Hudi"

// CheckProperties is the part of [Table.CheckWritable] that hoodie.properties alone answers.
func CheckProperties(properties timeline.Properties) error {
	version, layout := properties.TableVersion(), properties.Layout()
	if layouts := map[int]timeline.Layout{6: timeline.Layout1, 8: timeline.Layout2, 9: timeline.Layout2}; layouts[version] != layout {
		return refuse("it has table version %d and timeline layout %d, and Tideline writes version 6 in layout 1, and 8 and 9 in layout 2", version, layout)
	}
	values := properties.Values()
	value := func(key string) string { return strings.TrimSpace(values[key]) }
	for _, required := range [][2]string{ // each is Hudi's default too
		{"hoodie.table.type", "COPY_ON_WRITE"},
		{"hoodie.table.base.file.format", "PARQUET"},
		{"hoodie.table.format", "native"},
		{"hoodie.populate.meta.fields", "true"},
		{"hoodie.datasource.write.drop.partition.columns", "false"},
	} {
		if got := value(required[0]); got != "" && !strings.EqualFold(got, required[1]) {
			return refuse("its %s is %.40q, and Tideline writes only tables with %s: write to it with stock Hudi", required[0], got, required[1])
		}
	}
	if value("hoodie.table.metadata.partitions") != "" || value("hoodie.table.metadata.partitions.inflight") != "" {
		return refuse(metadataTableOn)
	}
	if strings.EqualFold(value("hoodie.index.type"), "BUCKET") || strings.EqualFold(value("index.type"), "BUCKET") {
		return refuse(bucketIndexOn)
	}
	return checkKeyGenerator(cmp.Or(value("hoodie.table.keygenerator.class"), value("hoodie.table.keygenerator.type")))
}

// plainKeyGenerators take keys and partitions from columns as they are. Tables name one by class or by type.
var plainKeyGenerators = []string{
	"", "SIMPLE", "SIMPLE_AVRO", "COMPLEX", "COMPLEX_AVRO", "NON_PARTITION", "NON_PARTITION_AVRO",
	"SimpleKeyGenerator", "SimpleAvroKeyGenerator", "ComplexKeyGenerator", "ComplexAvroKeyGenerator",
	"NonpartitionedKeyGenerator", "NonpartitionedAvroKeyGenerator",
}

func checkKeyGenerator(generator string) error {
	name := strings.TrimPrefix(generator, "org.apache.hudi.keygen.")
	if !slices.ContainsFunc(plainKeyGenerators, func(plain string) bool { return strings.EqualFold(plain, name) }) {
		return refuse("its key generator is %.120q, and Tideline knows the simple, complex and non-partitioned ones: write to it with stock Hudi", generator)
	}
	return nil
}

// checkPending leaves out an upgrade, since that fails the listing.
func (t *Table) checkPending() error {
	for instant := range t.State.Instants() {
		if instant.Pending() && (instant.Action == timeline.Restore || instant.Action == timeline.Indexing) {
			return refuse("the %s at %s is pending: let it finish first", instant.Action, instant.Time)
		}
	}
	return nil
}
