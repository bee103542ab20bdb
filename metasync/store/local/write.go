package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tideline/tideline/metasync/store"
)

// Other users' jobs share a table, so the umask alone decides who may use its files.
const (
	fileMode   = 0o666
	folderMode = 0o777
)

// Put implements [store.Store].
func (Driver) Put(ctx context.Context, file store.Location, contents io.Reader) error {
	if err := begin(ctx, store.OpWrite); err != nil {
		return err
	}
	return explain("write", file, put(file.Path, cancellableReader{ctx, contents}))
}

func put(name string, contents io.Reader) error {
	if err := makeFolder(filepath.Dir(name)); err != nil {
		return err
	}
	f, err := openRegular(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	if _, err = io.Copy(f, contents); err == nil {
		err = f.Sync()
	}
	if err := cmp.Or(err, f.Close()); err != nil {
		return err
	}
	return syncFolder(filepath.Dir(name))
}

// Publish implements [store.Store] with a hard link, which unlike a rename never replaces a file.
func (Driver) Publish(ctx context.Context, staged, final store.Location) error {
	if err := begin(ctx, store.OpWrite); err != nil {
		return err
	}
	return explain("publish "+staged.String()+" as", final, publish(staged.Path, final.Path))
}

func publish(staged, final string) error {
	// A caller that comes too late must not leave even a folder behind.
	if _, err := os.Lstat(staged); err != nil {
		return err
	}
	if err := makeFolder(filepath.Dir(final)); err != nil {
		return err
	}
	err := os.Link(staged, final)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	// A file that exists may be from an attempt that died before this sync.
	return cmp.Or(syncFolder(filepath.Dir(final)), err)
}

// Delete implements [store.Store].
func (Driver) Delete(ctx context.Context, file store.Location) error {
	return remove(ctx, file, os.Remove)
}

// DeleteFolder implements [store.Store].
func (Driver) DeleteFolder(ctx context.Context, folder store.Location) error {
	return remove(ctx, folder, os.RemoveAll)
}

func remove(ctx context.Context, l store.Location, unlink func(string) error) error {
	if err := begin(ctx, store.OpDelete); err != nil {
		return err
	}
	err := unlink(l.Path)
	if err == nil {
		err = syncFolder(filepath.Dir(l.Path))
	}
	if missing(err) {
		return nil
	}
	return explain("delete", l, err)
}

// MakeFolder implements [store.Store].
func (Driver) MakeFolder(ctx context.Context, folder store.Location) error {
	if err := begin(ctx, store.OpWrite); err != nil {
		return err
	}
	return explain("create", folder, makeFolder(folder.Path))
}

// makeFolder is os.MkdirAll, but syncs each new folder into its parent.
func makeFolder(name string) error {
	if info, err := os.Stat(name); err == nil {
		if !info.IsDir() {
			return fmt.Errorf("%s is a file, where a folder is needed", name)
		}
		return nil
	} else if !missing(err) {
		return err
	}
	parent := filepath.Dir(name)
	if err := makeFolder(parent); err != nil {
		return err
	}
	if err := os.Mkdir(name, folderMode); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncFolder(parent)
}

func syncFolder(name string) error {
	dir, err := os.Open(name)
	if err != nil {
		return err
	}
	return cmp.Or(dir.Sync(), dir.Close())
}
