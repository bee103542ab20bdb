package node

import (
	"fmt"
	"hash/fnv"
	"regexp"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/tideline/tideline/metasync/store"
)

var (
	accents    = regexp.MustCompile(`\p{Mn}`)
	notInNames = regexp.MustCompile(`^[.-]|[^A-Za-z0-9_.-]+`)
)

// nameTables names each table after its folder. Where that name is taken, or fits another of them
// too, the parent folder goes in front, and failing that a hash of the location goes behind.
func nameTables(locations []store.Location, taken func(name string) bool) []string {
	claims := map[string]int{}
	for _, location := range locations {
		short, long := folderNames(location)
		claims[short]++
		claims[long]++
	}
	names := make([]string, len(locations))
	for i, location := range locations {
		switch short, long := folderNames(location); {
		case claims[short] == 1 && !taken(short):
			names[i] = short
		case claims[long] == 1 && !taken(long):
			names[i] = long
		default:
			hash := fnv.New32a()
			hash.Write([]byte(location.String()))
			names[i] = fmt.Sprintf("%.119s-%08x", short, hash.Sum32())
		}
	}
	return names
}

func folderNames(location store.Location) (short, long string) {
	folders := strings.Split(strings.TrimSuffix(location.Host+location.Path, "/"), "/")
	parent, folder := folders[max(len(folders)-2, 0)], folders[len(folders)-1]
	return spellAsName(folder), spellAsName(parent + "." + folder)
}

func spellAsName(text string) string {
	plain := accents.ReplaceAllString(norm.NFD.String(text), "")
	return fmt.Sprintf("%.128s", notInNames.ReplaceAllString(plain, "_"))
}
