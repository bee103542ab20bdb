package objects

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"

	"gocloud.dev/blob"

	"github.com/tideline/tideline/metasync/store"
)

// Portable is the part of a [Bucket] that gocloud.dev does alike for S3 and GCS.
type Portable struct {
	Blobs *blob.Bucket
	// BeforeWrite, if set, is each upload's [blob.WriterOptions.BeforeWrite].
	BeforeWrite func(as func(any) bool) error
}

// List implements [Bucket].
func (p Portable) List(ctx context.Context, prefix string, visit func(store.Entry) error) error {
	options := &blob.ListOptions{Prefix: prefix, Delimiter: "/"}
	for token := blob.FirstPageToken; len(token) > 0; {
		page, next, err := p.Blobs.ListPage(ctx, token, PageSize, options)
		if errors.Is(err, io.EOF) || bytes.Equal(next, token) {
			return ErrBadListing
		} else if err != nil {
			return err
		}
		for _, object := range page {
			entry := store.Entry{Name: object.Key, Size: object.Size, ModTime: object.ModTime, Folder: object.IsDir}
			if err := visit(entry); err != nil {
				return err
			}
		}
		token = next
	}
	return nil
}

// Stat implements [Bucket].
func (p Portable) Stat(ctx context.Context, key string) (store.Entry, error) {
	attributes, err := p.Blobs.Attributes(ctx, key)
	if err != nil {
		return store.Entry{}, err
	}
	return store.Entry{Size: attributes.Size, ModTime: attributes.ModTime}, nil
}

// Open implements [Bucket].
func (p Portable) Open(ctx context.Context, key string) (io.ReadCloser, error) {
	return p.Blobs.NewReader(ctx, key, nil)
}

// Put implements [Bucket].
func (p Portable) Put(ctx context.Context, key string, contents io.Reader) error {
	return p.Blobs.Upload(ctx, key, contents, &blob.WriterOptions{
		ContentType:    "application/octet-stream",
		BufferSize:     PartSize,
		MaxConcurrency: PartsInFlight,
		BeforeWrite:    p.BeforeWrite,
	})
}

// Mark implements [Bucket] as Hadoop's connectors do: with an empty object whose key ends in a slash.
func (p Portable) Mark(ctx context.Context, folder string) error {
	return p.Blobs.Upload(ctx, folder+"/", strings.NewReader(""), &blob.WriterOptions{
		ContentType: "application/x-directory",
		BeforeWrite: p.BeforeWrite,
	})
}
