// Package details decodes what Hudi writes inside an instant's file: plans and metadata, as JSON or Avro.
package details

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

// MaxSize is the largest file to fetch for [Decode], which holds it and its JSON in memory.
const MaxSize = 512 << 20

// ErrMalformed means that a file is damaged, or still being written.
var ErrMalformed = errors.New("the file is damaged or not yet written in full")

// Format is how a file is encoded.
type Format string

// The formats. Many pending instants have an empty file.
const (
	Empty Format = "empty"
	JSON  Format = "json"
	Avro  Format = "avro"
)

// Details is the contents of an instant's file.
type Details struct {
	Format  Format  `json:"format"`
	Summary Summary `json:"summary"`
	// Contents is the whole file as JSON, and null if it is empty. An Avro record has the same
	// shape as Hudi gives it in JSON: a union is its value, with no wrapper that names the type.
	Contents json.RawMessage `json:"contents"`
}

// Decode reads a file. The format goes by its first bytes: an upgraded table holds both.
func Decode(file []byte) (Details, error) {
	d := Details{Format: JSON, Contents: file}
	var err error
	switch {
	case len(file) == 0:
		return Details{Format: Empty}, nil
	case bytes.HasPrefix(file, []byte(avroMagic)):
		d.Format = Avro
		d.Contents, err = avroToJSON(file)
	}
	if err == nil {
		d.Summary, err = summarize(d.Contents)
	}
	if err != nil {
		return Details{}, fmt.Errorf("%w: %s: %w", ErrMalformed, d.Format, err)
	}
	return d, nil
}
