package executor_test

import (
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tideline/tideline/executor"
)

func FuzzEndpoints(f *testing.F) {
	f.Add("127.0.0.1:7410, Replica-B:7410/,,[::1]:7410")
	f.Add("127.0.0.1:74100")
	f.Fuzz(func(t *testing.T, text string) {
		addresses, err := executor.ParseEndpoints(strings.Split(text, ","))
		if err != nil {
			return
		}
		for _, address := range addresses {
			_, port, _ := net.SplitHostPort(address)
			if number, err := strconv.Atoi(port); err != nil || number < 1 || number > 65535 {
				t.Errorf("%q has the port %q", text, port)
			}
		}
		if again, err := executor.ParseEndpoints(addresses); !slices.Equal(again, addresses) {
			t.Errorf("%q is %q, and that is %q, with error %v", text, addresses, again, err)
		}
	})
}
