//go:build interop

package drivers_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tideline/tideline/metasync/store"
	"github.com/tideline/tideline/metasync/store/storetest"
	"github.com/tideline/tideline/metasync/store/storetest/servers"
)

// expectNoBucket asks a server about a bucket that it does not have.
func expectNoBucket(t *testing.T, server *servers.Server) {
	t.Helper()
	roots := open(t, strings.Replace(server.Root, "://"+servers.Bucket, "://typo", 1))
	_, err := storetest.Names(t.Context(), roots, roots.Locations()[0])
	expectError(t, "List", err, store.ErrBadLocation, "does not exist")
}

func TestInteropSeaweedFS(t *testing.T) {
	server := servers.SeaweedFS(t)
	conform(t, server)
	expectNoBucket(t, server)

	file := server.Location.Join("ReadsBackWhatItWrote/1.commit")
	t.Setenv("AWS_ACCESS_KEY_ID", servers.ReaderKey)
	reader := open(t, server.Root)
	expectContents(t, reader, file, "{}")
	expectError(t, "Put as a reader", reader.Put(t.Context(), file, strings.NewReader("")), store.ErrDenied)

	t.Setenv("AWS_SECRET_ACCESS_KEY", secret)
	expectAllFail(t, open(t, server.Root), file, store.ErrDenied)
}

func TestInteropFakeGCS(t *testing.T) {
	server := servers.FakeGCS(t)
	conform(t, server)
	expectNoBucket(t, server)
}

func TestInteropAzurite(t *testing.T) {
	server := servers.Azurite(t)
	conform(t, server)
	expectNoBucket(t, server)

	t.Setenv("AZURE_STORAGE_KEY", "d3Jvbmc=")
	expectAllFail(t, open(t, server.Root), server.Location.Join("file"), store.ErrDenied)
}

func TestInteropHDFS(t *testing.T) {
	server := servers.MiniHDFS(t)
	conform(t, server.Server)
	roots := open(t, "hdfs://LAKE/")
	expectAllFail(t, roots, server.Location.Join("../private/file"), store.ErrDenied)

	// No call fails across a failover, whether the old NameNode still answers or not.
	file := server.Location.Join("file")
	for _, failOver := range []func(){func() {}, server.Failover, server.StopActive} {
		failOver()
		if err := roots.Put(t.Context(), file, strings.NewReader("written")); err != nil {
			t.Fatal(err)
		}
		expectContents(t, roots, file, "written")
	}
}

func TestInteropHDFSWithKerberos(t *testing.T) {
	server := servers.KerberizedHDFS(t)
	conform(t, server.Server)
	file := server.Location.Join("ReadsBackWhatItWrote/1.commit")

	// Without a keytab it takes the ticket cache, even one that is filled only later.
	cache := filepath.Join(t.TempDir(), "tickets")
	t.Setenv("KRB5_CLIENT_KTNAME", "")
	t.Setenv("KRB5CCNAME", "FILE:"+cache)
	writeFile(t, cache, "")
	roots := open(t, server.Root)
	expectAllFail(t, roots, file, store.ErrDenied, "kinit")
	if err := os.Rename(filepath.Join(server.Dir, "client.tickets"), cache); err != nil {
		t.Fatal(err)
	}
	expectContents(t, roots, file, "{}")

	keytab := filepath.Join(server.Dir, "client.keytab")
	expectContents(t, open(t, server.Root+"?principal=tideline&keytab="+keytab), file, "{}")
	expectAllFail(t, open(t, server.Root+"?principal=stranger&keytab="+keytab), file, store.ErrDenied, "stranger")
	writeFile(t, keytab, "\x05\x02"+secret)
	expectAllFail(t, open(t, server.Root+"?keytab="+keytab), file, store.ErrDenied, "keytab")
}
