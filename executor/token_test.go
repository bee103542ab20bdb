package executor

import (
	"strings"
	"testing"
)

// None of this makes a connection.
func TestATokenCrossesNoNetworkWithoutTLS(t *testing.T) {
	const elsewhere = "replica.invalid:7410"
	if _, err := New([]string{elsewhere}, WithCredentials(Credentials{Token: "secret"})); err == nil || !strings.Contains(err.Error(), "--insecure") {
		t.Errorf("a client of another machine: got %v", err)
	}
	for _, insecure := range []bool{false, true} {
		token, err := newToken(Credentials{Token: "secret", Insecure: insecure}, []string{"127.0.0.1:7410", "[::1]:7410", "localhost:7410"})
		if err != nil {
			t.Fatal(err)
		}
		if header, _ := token.GetRequestMetadata(t.Context(), "https://"+elsewhere+"/service"); (header != nil) != insecure {
			t.Errorf("with Insecure = %v, a replica that the client learned of gets %v", insecure, header)
		}
	}
}
