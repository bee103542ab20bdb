// Package local is the storage driver for this machine's file system, and whatever is mounted in it.
package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/tideline/tideline/metasync/store"
)

// listBatch bounds what a listing holds in memory, and how long it runs on once cancelled.
const listBatch = 1024

// Driver reaches any local path. Put it behind [store.Roots] to confine it.
type Driver struct{}

var _ store.Store = Driver{}

// Location is the location of an absolute path.
func Location(path string) store.Location {
	return store.Location{Scheme: "file", Path: "/"}.Join(path)
}

// Roots confines a Driver to some folders, given as absolute paths.
func Roots(folders ...string) *store.Roots {
	roots := make([]store.Root, len(folders))
	for i, folder := range folders {
		roots[i] = store.Root{Location: Location(folder), Driver: Driver{}}
	}
	return store.NewRoots(roots...)
}

// List implements [store.Reader].
func (Driver) List(ctx context.Context, folder store.Location, visit func(store.Entry) error) error {
	if err := begin(ctx, store.OpList); err != nil {
		return err
	}
	dir, err := os.OpenFile(folder.Path, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return explain("list", folder, err)
	}
	defer dir.Close()
	for ctx.Err() == nil {
		infos, err := dir.Readdir(listBatch) // skips files that vanish meanwhile
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return explain("list", folder, err)
		}
		for _, info := range infos {
			if err := visit(describe(info)); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

// Stat implements [store.Reader]. It describes folders too.
func (Driver) Stat(ctx context.Context, file store.Location) (store.Entry, error) {
	if err := begin(ctx, store.OpRead); err != nil {
		return store.Entry{}, err
	}
	info, err := os.Stat(file.Path)
	if err != nil {
		return store.Entry{}, explain("stat", file, err)
	}
	return describe(info), nil
}

// Open implements [store.Reader].
func (Driver) Open(ctx context.Context, file store.Location) (io.ReadCloser, error) {
	if err := begin(ctx, store.OpRead); err != nil {
		return nil, err
	}
	f, err := openRegular(file.Path, os.O_RDONLY)
	if err != nil {
		return nil, explain("read", file, err)
	}
	return struct {
		io.Reader
		io.Closer
	}{cancellableReader{ctx, f}, f}, nil
}

// openRegular refuses pipes and devices, which could block for ever or never end.
func openRegular(name string, flags int) (*os.File, error) {
	f, err := os.OpenFile(name, flags|syscall.O_NONBLOCK, fileMode)
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = errors.New("not a regular file")
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

type cancellableReader struct {
	ctx context.Context
	r   io.Reader
}

func (c cancellableReader) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.r.Read(p)
}

func begin(ctx context.Context, op store.Op) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	store.Report(ctx, op)
	return nil
}

func describe(info fs.FileInfo) store.Entry {
	return store.Entry{
		Name:    info.Name(),
		Size:    info.Size(),
		ModTime: info.ModTime(),
		Folder:  info.IsDir(),
		Link:    info.Mode()&fs.ModeSymlink != 0,
	}
}

func missing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// explain turns the system's error into one of package store's.
func explain(verb string, l store.Location, err error) error {
	switch {
	case err == nil:
		return nil
	case missing(err):
		err = store.ErrNotFound
	case errors.Is(err, syscall.EEXIST):
		err = store.ErrExists
	case errors.Is(err, fs.ErrPermission):
		err = store.ErrDenied
	case errors.Is(err, syscall.EROFS):
		err = store.ErrReadOnly
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		err = fmt.Errorf("%w: the disk is full, or its quota is used up", store.ErrFull)
	}
	return fmt.Errorf("%s %s: %w", verb, l, err)
}
