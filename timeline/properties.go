package timeline

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"path"
	"strconv"
	"strings"
)

// Paths inside a table, relative to its location.
const (
	MetaFolder       = ".hoodie"
	PropertiesFile   = MetaFolder + "/hoodie.properties"
	PropertiesBackup = PropertiesFile + ".backup"
)

var (
	// ErrTornProperties means that the file is not whole, as happens while Hudi rewrites it.
	// Its backup may be.
	ErrTornProperties = errors.New("hoodie.properties is incomplete")
	// ErrUnsupported means that the properties describe a timeline that Tideline cannot read.
	ErrUnsupported = errors.New("unsupported table")
)

// Properties is a table's hoodie.properties. Two are equal if their files are.
type Properties struct {
	text    string // kept instead of a map, which costs a fleet several times the memory
	layout  Layout
	version int
	folder  string
}

// ParseProperties reads the contents of hoodie.properties.
func ParseProperties(contents []byte) (Properties, error) {
	p := Properties{text: string(contents)}
	values, err := parseJavaProperties(p.text)
	if err != nil {
		return Properties{}, fmt.Errorf("%w: %w", ErrTornProperties, err)
	}
	if err := checkWhole(values); err != nil {
		return Properties{}, fmt.Errorf("%w: %w", ErrTornProperties, err)
	}
	if p.version, err = strconv.Atoi(strings.TrimSpace(values["hoodie.table.version"])); err != nil {
		return Properties{}, fmt.Errorf("%w: hoodie.table.version is missing or not a number", ErrTornProperties)
	}
	if p.layout, err = layoutOf(values, p.version); err != nil {
		return Properties{}, err
	}
	if p.folder, err = folderOf(values, p.layout); err != nil {
		return Properties{}, err
	}
	return p, nil
}

// Checksum is the value of hoodie.table.checksum for a table of that name.
func Checksum(database, table string) string {
	return strconv.FormatUint(uint64(crc32.ChecksumIEEE([]byte(database+"."+table))), 10)
}

func checkWhole(values map[string]string) error {
	name := values["hoodie.table.name"]
	if name == "" {
		return errors.New("hoodie.table.name is missing")
	}
	sum, ok := values["hoodie.table.checksum"]
	if ok && strings.TrimSpace(sum) != Checksum(values["hoodie.database.name"], name) {
		return errors.New("hoodie.table.checksum does not match the table's name")
	}
	return nil
}

func layoutOf(values map[string]string, version int) (Layout, error) {
	switch layout := strings.TrimSpace(values["hoodie.timeline.layout.version"]); {
	case layout == "1", layout == "" && 1 <= version && version <= 7:
		return Layout1, nil
	case layout == "2":
		return Layout2, nil
	case layout == "":
		return 0, fmt.Errorf("%w: hoodie.timeline.layout.version is missing", ErrTornProperties)
	default:
		return 0, fmt.Errorf("%w: hoodie.timeline.layout.version is %q, and Tideline reads layouts 1 and 2", ErrUnsupported, layout)
	}
}

func folderOf(values map[string]string, layout Layout) (string, error) {
	if layout == Layout1 {
		return MetaFolder, nil
	}
	relative := cmp.Or(values["hoodie.timeline.path"], "timeline")
	folder := path.Join(MetaFolder, relative)
	if path.IsAbs(relative) || strings.Contains(relative, ":") || !strings.HasPrefix(folder+"/", MetaFolder+"/") {
		return "", fmt.Errorf("%w: hoodie.timeline.path %q leads outside the table's .hoodie folder", ErrUnsupported, relative)
	}
	return folder, nil
}

// Layout is the timeline's layout version.
func (p Properties) Layout() Layout { return p.layout }

// TableVersion is hoodie.table.version.
func (p Properties) TableVersion() int { return p.version }

// TimelineFolder is where the instant files are, relative to the table. It lies in [MetaFolder].
func (p Properties) TimelineFolder() string { return p.folder }

// Text is the file, byte for byte.
func (p Properties) Text() string { return p.text }

// Values parses the file anew, and returns every key with its value.
func (p Properties) Values() map[string]string {
	values, _ := parseJavaProperties(p.text) // it parsed when p was made
	return values
}

// MarshalBinary returns the file's bytes.
func (p Properties) MarshalBinary() ([]byte, error) { return []byte(p.text), nil }

// UnmarshalBinary reverses [Properties.MarshalBinary].
func (p *Properties) UnmarshalBinary(data []byte) (err error) {
	if len(data) == 0 {
		*p = Properties{}
		return nil
	}
	*p, err = ParseProperties(data)
	return err
}
