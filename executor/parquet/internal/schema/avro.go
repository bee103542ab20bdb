package schema

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/hamba/avro/v2"
)

// maxDepth stops a schema that contains itself, which Parquet cannot store.
const maxDepth = 64

// ParseAvro reads a table's schema. Hudi's meta columns, if it has them, are left out.
func ParseAvro(text string) (Type, error) {
	parsed, err := avro.ParseWithCache(text, "", new(avro.SchemaCache))
	if err != nil {
		return Type{}, fmt.Errorf("the table's Avro schema: %w", err)
	}
	record, ok := parsed.(*avro.RecordSchema)
	if !ok {
		return Type{}, fmt.Errorf("the table's Avro schema is of type %s, not a record", parsed.Type())
	}
	row, err := fromAvro(record, "")
	row.Name = record.FullName()
	return row.withoutMetaColumns(), err
}

func fromAvro(from avro.Schema, path string) (Type, error) {
	if strings.Count(path, ".") > maxDepth {
		return Type{}, unsupported(path, "it is nested more than %d deep", maxDepth)
	}
	switch from := from.(type) {
	case *avro.RefSchema:
		return fromAvro(from.Schema(), path)
	case *avro.UnionSchema:
		if !from.Nullable() {
			return Type{}, unsupported(path, "it is a union other than of null and one type")
		}
		_, value := from.Indices()
		t, err := fromAvro(from.Types()[value], path)
		t.Nullable = true
		return t, err
	case *avro.RecordSchema:
		record := Type{Kind: Record}
		for _, field := range from.Fields() {
			child, err := fromAvro(field.Type(), pathTo(path, field.Name()))
			if err != nil {
				return Type{}, err
			}
			child.Name = field.Name()
			record.Children = append(record.Children, child)
		}
		if len(record.Children) == 0 {
			return Type{}, unsupported(path, "it has no fields")
		}
		return record, nil
	case *avro.ArraySchema:
		element, err := fromAvro(from.Items(), path)
		return Type{Kind: List, Children: []Type{element}}, err
	case *avro.MapSchema:
		value, err := fromAvro(from.Values(), path)
		return Type{Kind: Map, Children: []Type{{Kind: String}, value}}, err
	default:
		return leafFromAvro(from, path)
	}
}

var avroLogicalTypes = map[avro.LogicalType]Type{
	avro.Date:                 {Kind: Date},
	avro.UUID:                 {Kind: String},
	avro.TimestampMillis:      {Kind: Timestamp, Unit: time.Millisecond},
	avro.TimestampMicros:      {Kind: Timestamp, Unit: time.Microsecond},
	avro.LocalTimestampMillis: {Kind: Timestamp, Unit: time.Millisecond, Local: true},
	avro.LocalTimestampMicros: {Kind: Timestamp, Unit: time.Microsecond, Local: true},
}

func leafFromAvro(from avro.Schema, path string) (Type, error) {
	t := Type{Kind: Kind(from.Type())}
	if fixed, ok := from.(*avro.FixedSchema); ok {
		t.Size = fixed.Size()
	} else if plainNodes[t.Kind] == nil {
		return Type{}, unsupported(path, "Tideline does not write the Avro type %s", from.Type())
	}
	switch logical := from.(avro.LogicalTypeSchema).Logical().(type) {
	case nil:
		// The library keeps a logical type that it does not know as a mere property.
		if unknown := from.(avro.PropertySchema).Prop("logicalType"); unknown != nil {
			return Type{}, unsupported(path, "Tideline does not write the Avro type %v", unknown)
		}
		return t, nil
	case *avro.DecimalLogicalSchema:
		t.Kind, t.Precision, t.Scale = Decimal, logical.Precision(), logical.Scale()
		return t, nil
	default:
		if known, ok := avroLogicalTypes[logical.Type()]; ok {
			return known, nil
		}
		return Type{}, unsupported(path, "Tideline does not write the Avro type %s", logical.Type())
	}
}

// avroJSON is any object in an Avro schema, with its keys in the order that Hudi writes them.
type avroJSON struct {
	Type        any             `json:"type"`
	Name        string          `json:"name,omitempty"`
	Namespace   string          `json:"namespace,omitempty"`
	Fields      []avroJSON      `json:"fields,omitempty"`
	Items       any             `json:"items,omitempty"`
	Values      any             `json:"values,omitempty"`
	Size        int             `json:"size,omitempty"`
	LogicalType string          `json:"logicalType,omitempty"`
	Precision   int             `json:"precision,omitempty"`
	Scale       *int            `json:"scale,omitempty"`
	Default     json.RawMessage `json:"default,omitempty"`
}

// notInAvroName finds what Avro allows in no name. In a table's name, Hudi replaces it with "_".
var notInAvroName = regexp.MustCompile(`^[0-9]|[^A-Za-z0-9_]`)

// Avro spells a row from [FromParquet] as a new table's schema, with the names that Hudi on Spark
// would give its records.
func (t Type) Avro(table string) (string, error) {
	if len(t.Children) == 0 {
		return "", fmt.Errorf("%w: there is none besides Hudi's own", ErrUnsupported)
	}
	if err := t.checkForAvro(""); err != nil {
		return "", err
	}
	table = notInAvroName.ReplaceAllString(table, "_")
	text, err := json.Marshal(t.avro(table+"_record", "hoodie."+table))
	return string(text), err
}

func (t Type) checkForAvro(path string) error {
	if t.Kind == Null {
		return unsupported(path, "it holds only nulls, so its type is unknown; cast it to the type that it should have")
	}
	seen := map[string]string{}
	for _, child := range t.Children {
		childPath := path
		if t.Kind == Record {
			childPath = pathTo(path, child.Name)
			if child.Name == "" || notInAvroName.MatchString(child.Name) {
				return unsupported(childPath, "a name in Hudi has only ASCII letters, digits and _, and starts with no digit; rename it")
			}
			if twin, ok := seen[strings.ToLower(child.Name)]; ok {
				return unsupported(childPath, "Spark cannot tell it from %q; rename one of them", twin)
			}
			seen[strings.ToLower(child.Name)] = childPath
		}
		if err := child.checkForAvro(childPath); err != nil {
			return err
		}
	}
	return nil
}

func (t Type) avro(name, namespace string) any {
	if t.Nullable {
		t.Nullable = false
		return []any{"null", t.avro(name, namespace)}
	}
	switch t.Kind {
	case Record:
		record := avroJSON{Type: "record", Name: name, Namespace: namespace}
		for _, child := range t.Children {
			record.Fields = append(record.Fields, child.avroField(namespace+"."+name))
		}
		return record
	case List:
		return avroJSON{Type: "array", Items: t.Children[0].avro(name, namespace)}
	case Map:
		return avroJSON{Type: "map", Values: t.Children[1].avro(name, namespace)}
	case Decimal:
		return avroJSON{
			Type: "fixed", Name: "fixed", Namespace: namespace + "." + name, Size: t.Size,
			LogicalType: "decimal", Precision: t.Precision, Scale: &t.Scale,
		}
	case Date:
		return avroJSON{Type: "int", LogicalType: "date"}
	case Timestamp:
		// Even one with no time zone: neither Hudi 0.15 nor hudi-rs can read local-timestamp-micros.
		return avroJSON{Type: "long", LogicalType: "timestamp-micros"}
	default:
		return t.Kind
	}
}

func (t Type) avroField(namespace string) avroJSON {
	field := avroJSON{Name: t.Name, Type: t.avro(t.Name, namespace)}
	if t.Nullable {
		field.Default = json.RawMessage("null")
	}
	return field
}

// WithMetaColumns returns a table's Avro schema as its data files carry it. All else stays as it was.
func WithMetaColumns(text string) (string, error) {
	var record map[string]any
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber() // keeps a long default exact
	if err := decoder.Decode(&record); err != nil {
		return "", fmt.Errorf("the table's Avro schema: %w", err)
	}
	var fields []any
	for _, name := range MetaColumns {
		fields = append(fields, Type{Name: name, Kind: String, Nullable: true}.avroField(""))
	}
	own, _ := record["fields"].([]any)
	record["fields"] = append(fields, slices.DeleteFunc(own, func(field any) bool {
		object, _ := field.(map[string]any)
		name, _ := object["name"].(string)
		return slices.Contains(MetaColumns, name)
	})...)
	extended, err := json.Marshal(record)
	return string(extended), err
}
