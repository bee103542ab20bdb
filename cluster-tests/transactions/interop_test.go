//go:build interop

package transactions_test

import (
	"testing"

	"github.com/tideline/tideline/metasync/store/storetest/servers"
)

func TestInteropLeaderFailsAtEveryStep(t *testing.T) {
	failAtEveryStep(t, map[string]func(testing.TB) *servers.Server{
		"SeaweedFS": servers.SeaweedFS,
		"HDFS":      func(t testing.TB) *servers.Server { return servers.MiniHDFS(t).Server },
	})
}
