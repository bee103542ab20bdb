package s3_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/tideline/tideline/metasync/store"
	"github.com/tideline/tideline/metasync/store/s3"
	"github.com/tideline/tideline/metasync/store/storetest/servers"
)

// Amazon charges for a listing twelve times what it does for a read.
func TestStatAtAmazonIsARead(t *testing.T) {
	server := servers.FakeS3(t)
	server.Setenv(t)
	driver, file := s3.NewAsForAmazon(servers.Bucket, s3.Settings{Endpoint: server.Endpoint}), server.Location.Join("file")
	ctx := store.WithMeter(t.Context(), func(op store.Op) {
		if op != store.OpRead {
			t.Errorf("Stat made a %s request", op)
		}
	})

	if _, err := driver.Stat(ctx, file); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("a missing file: got error %v, want ErrNotFound", err)
	}
	staged := server.Location.Join("staged")
	if err := errors.Join(driver.Put(t.Context(), staged, strings.NewReader("{}")), driver.Publish(t.Context(), staged, file)); err != nil {
		t.Fatal(err)
	}
	if entry, err := driver.Stat(ctx, file); err != nil || entry.Size != 2 {
		t.Errorf("got %+v and error %v, want 2 bytes", entry, err)
	}
	server.Intercept(servers.S3Error(http.StatusForbidden, "AccessDenied"))
	if _, err := driver.Stat(ctx, file); !errors.Is(err, store.ErrDenied) {
		t.Errorf("a forbidden file: got error %v, want ErrDenied", err)
	}
}
