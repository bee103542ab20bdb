package drivers_test

import (
	"testing"

	"github.com/tideline/tideline/metasync/store"
	"github.com/tideline/tideline/metasync/store/drivers"
	"github.com/tideline/tideline/metasync/store/storetest"
	"github.com/tideline/tideline/metasync/store/storetest/servers"
)

func open(t *testing.T, specs ...string) *store.Roots {
	t.Helper()
	roots, err := drivers.Open(t.Context(), specs)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { roots.Close() })
	return roots
}

// conform reaches a server as a replica would: by its root and its environment.
func conform(t *testing.T, server *servers.Server) {
	server.Setenv(t)
	storetest.Conform(t, open(t, server.Root), server.Location)
}

func TestLocalFolderConforms(t *testing.T) {
	roots := open(t, t.TempDir())
	storetest.Conform(t, roots, roots.Locations()[0])
}

func TestFakeS3Conforms(t *testing.T) { conform(t, servers.FakeS3(t).Server) }
