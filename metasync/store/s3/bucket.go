package s3

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/encoding/httpbinding"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/tideline/tideline/metasync/store"
	"github.com/tideline/tideline/metasync/store/objects"
)

type bucket struct {
	objects.Portable
	name   string
	client *s3.Client
	amazon bool
}

// Stat must agree with List. Amazon keeps whole seconds, but other servers list milliseconds,
// which the reply to a HEAD cannot carry. They are asked for a listing instead.
func (b *bucket) Stat(ctx context.Context, key string) (store.Entry, error) {
	if b.amazon {
		return b.Portable.Stat(ctx, key)
	}
	pages := s3.NewListObjectsV2Paginator(b.client, &s3.ListObjectsV2Input{Bucket: &b.name, Prefix: &key, Delimiter: new("/")})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return store.Entry{}, err
		}
		for _, object := range page.Contents {
			if aws.ToString(object.Key) == key {
				return store.Entry{Size: aws.ToInt64(object.Size), ModTime: *object.LastModified}, nil
			}
		}
		if len(page.Contents) > 0 {
			break // a key sorts before all that it is a prefix of
		}
	}
	return store.Entry{}, store.ErrNotFound
}

func (b *bucket) CopyIfAbsent(ctx context.Context, from, to string) error {
	_, err := b.client.CopyObject(ctx, &s3.CopyObjectInput{
		Bucket:      &b.name,
		Key:         &to,
		CopySource:  new(httpbinding.EscapePath(b.name+"/"+from, false)),
		IfNoneMatch: new("*"),
	})
	return err
}

// Delete spares the HEAD that gocloud.dev would send first.
func (b *bucket) Delete(ctx context.Context, key string) error {
	_, err := b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.name, Key: &key})
	return err
}

func (b *bucket) Unmark(ctx context.Context, folder string) error { return b.Delete(ctx, folder+"/") }

func (*bucket) Reply(err error) *objects.ReplyError {
	response, ok := errors.AsType[*smithyhttp.ResponseError](err)
	if !ok || response.HTTPStatusCode() == 0 {
		return nil
	}
	reply := &objects.ReplyError{Status: response.HTTPStatusCode()}
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		reply.Code = refusal.ErrorCode()
	}
	switch reply.Code {
	case "NoSuchBucket":
		reply.Cause = objects.ErrNoBucket
	case "ExpiredToken", "InvalidToken", "TokenRefreshRequired":
		reply.Cause = store.ErrDenied
	case "SlowDown": // a copy can report it after "200 OK"
		reply.Cause = store.ErrThrottled
	}
	if reply.Status == http.StatusMovedPermanently || reply.Code == "AuthorizationHeaderMalformed" {
		reply.Cause = fmt.Errorf("%w: the bucket is in another region; add ?region=%.32s to its root",
			store.ErrBadLocation, response.Response.Header.Get("X-Amz-Bucket-Region"))
	}
	return reply
}

// checkListings refuses pages that the SDK would pass off as an empty or a last one:
// a reply with no listing in it, and a truncated one that does not say how to go on.
func checkListings(stack *middleware.Stack) error {
	check := func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (middleware.InitializeOutput, middleware.Metadata, error) {
		out, metadata, err := next.HandleInitialize(ctx, in)
		if page, ok := out.Result.(*s3.ListObjectsV2Output); ok && err == nil && !whole(in.Parameters.(*s3.ListObjectsV2Input), page) {
			err = objects.ErrBadListing
		}
		return out, metadata, err
	}
	return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("CheckListings", check), middleware.Before)
}

func whole(request *s3.ListObjectsV2Input, page *s3.ListObjectsV2Output) bool {
	if page.IsTruncated == nil || slices.ContainsFunc(page.Contents, func(o types.Object) bool { return o.LastModified == nil }) {
		return false
	}
	next := aws.ToString(page.NextContinuationToken)
	return !*page.IsTruncated || (next != "" && next != aws.ToString(request.ContinuationToken))
}
