// Package gcs is the storage driver for Google Cloud Storage.
package gcs

import (
	"context"
	"errors"
	"net/http"
	"os"
	"strings"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials"
	"cloud.google.com/go/auth/httptransport"
	"cloud.google.com/go/storage"
	"github.com/googleapis/gax-go/v2"
	"gocloud.dev/blob/gcsblob"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"

	"github.com/tideline/tideline/metasync/store/objects"
)

// Settings override the Google SDK's defaults, for one bucket.
type Settings struct {
	Endpoint string
	// Anonymous sends no credentials. STORAGE_EMULATOR_HOST implies it.
	Anonymous bool
}

var errNoCredentials = &objects.CredentialsError{
	Advice: "set GOOGLE_APPLICATION_CREDENTIALS to a valid key file, or attach a service account",
}

// New returns the driver for a bucket. It looks for no credentials and sends no request until it is used.
func New(name string, settings Settings) *objects.Driver {
	return objects.NewDriver(func() (objects.Bucket, error) { return connect(name, settings) })
}

func connect(name string, settings Settings) (objects.Bucket, error) {
	web := objects.NewHTTPClient()
	if !settings.Anonymous && os.Getenv("STORAGE_EMULATOR_HOST") == "" {
		found, err := credentials.DetectDefault(&credentials.DetectOptions{Scopes: []string{storage.ScopeReadWrite}})
		if err != nil {
			return nil, errNoCredentials
		}
		found.TokenProvider = discreetTokens{found.TokenProvider}
		if err := httptransport.AddAuthorizationMiddleware(web, found); err != nil {
			return nil, err
		}
	}

	// The HTTP client does the authentication, so the SDK need not look for credentials again.
	options := []option.ClientOption{option.WithHTTPClient(web), option.WithoutAuthentication(), storage.WithJSONReads()}
	if settings.Endpoint != "" {
		options = append(options, option.WithEndpoint(strings.TrimSuffix(settings.Endpoint, "/")+"/storage/v1/"))
	}
	client, err := storage.NewClient(context.Background(), options...)
	if err != nil {
		return nil, err
	}
	// By default the SDK retries without end, and never a write that has no condition. Ours are safe to repeat.
	client.SetRetry(storage.WithMaxAttempts(objects.Attempts), storage.WithPolicy(storage.RetryAlways),
		storage.WithBackoff(gax.Backoff{Initial: objects.MaxBackoff / 4, Max: objects.MaxBackoff}))

	blobs, err := gcsblob.OpenBucket(context.Background(), nil, name, &gcsblob.Options{Client: client})
	if err != nil {
		return nil, err
	}
	return bucket{objects.Portable{Blobs: blobs, BeforeWrite: limitAttempts}, client.Bucket(name)}, nil
}

// limitAttempts bounds one upload's retries, for which the SDK ignores WithMaxAttempts.
func limitAttempts(as func(any) bool) error {
	var object **storage.ObjectHandle
	if !as(&object) {
		return errors.New("gocloud.dev offers no object handle")
	}
	failures := 0
	*object = (*object).Retryer(storage.WithErrorFunc(func(err error) bool {
		if !storage.ShouldRetry(err) {
			failures = 0 // each part of a large upload starts afresh
			return false
		}
		failures++
		return failures < objects.Attempts
	}))
	return nil
}

// discreetTokens keeps the token server's reply out of errors.
type discreetTokens struct{ source auth.TokenProvider }

func (d discreetTokens) Token(ctx context.Context) (*auth.Token, error) {
	token, err := d.source.Token(ctx)
	if err != nil {
		return nil, &objects.CredentialsError{Advice: "Google issued no token; check them with `gcloud auth application-default print-access-token`"}
	}
	return token, nil
}

type bucket struct {
	objects.Portable
	handle *storage.BucketHandle
}

func (b bucket) CopyIfAbsent(ctx context.Context, from, to string) error {
	_, err := b.handle.Object(to).If(storage.Conditions{DoesNotExist: true}).CopierFrom(b.handle.Object(from)).Run(ctx)
	return err
}

func (b bucket) Delete(ctx context.Context, key string) error { return b.Blobs.Delete(ctx, key) }

func (b bucket) Unmark(ctx context.Context, folder string) error { return b.Delete(ctx, folder+"/") }

// Reply does not use gocloud.dev's error codes, which report "forbidden" as "not found".
func (bucket) Reply(err error) *objects.ReplyError {
	refusal, ok := errors.AsType[*googleapi.Error](err)
	switch {
	// For a request about an object, only the message tells a missing bucket from a missing object.
	case errors.Is(err, storage.ErrBucketNotExist), ok && strings.Contains(refusal.Message, "bucket does not exist"):
		return &objects.ReplyError{Status: http.StatusNotFound, Cause: objects.ErrNoBucket}
	case errors.Is(err, storage.ErrObjectNotExist):
		return &objects.ReplyError{Status: http.StatusNotFound}
	case !ok:
		return nil
	}
	reply := &objects.ReplyError{Status: refusal.Code}
	if len(refusal.Errors) > 0 {
		reply.Code = refusal.Errors[0].Reason
	}
	return reply
}
