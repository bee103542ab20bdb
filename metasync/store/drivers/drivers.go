// Package drivers opens roots of every kind. Importing it links every storage SDK.
package drivers

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/tideline/tideline/metasync/store"
	"github.com/tideline/tideline/metasync/store/local"
)

// Open returns the roots that the specs name. It contacts no store, so that a replica starts
// while its metastore is down.
func Open(_ context.Context, specs []string) (*store.Roots, error) {
	var roots []store.Root
	for _, spec := range specs {
		if !store.IsURL(spec) {
			absolute, err := filepath.Abs(spec)
			if err != nil {
				return nil, fmt.Errorf("root: %w", err)
			}
			spec = absolute
		}
		l, err := store.ParseLocation(spec)
		if err != nil {
			return nil, fmt.Errorf("root: %w", err)
		}
		if !l.Local() {
			return nil, fmt.Errorf("root %s: %w: no driver for %s", l, store.ErrBadLocation, l.Scheme)
		}
		roots = append(roots, store.Root{Location: l, Driver: local.Driver{}})
	}
	return store.NewRoots(roots...), nil
}
