//go:build interop

package observe

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func promtool(t *testing.T, args ...string) {
	t.Helper()
	if output, err := exec.Command("promtool", args...).CombinedOutput(); err != nil {
		t.Fatalf("promtool (from .ci/install-promtool) %v: %v\n%s", args, err, output)
	}
}

func TestInteropAlertsFireWhenTheyShould(t *testing.T) {
	promtool(t, "check", "rules", "../../"+alertRules)
	promtool(t, "test", "rules", "../../deploy/prometheus/alerts_test.yaml")
}

// promtool checks queries only as rules, so each of Grafana's becomes one.
func TestInteropGrafanasQueriesParse(t *testing.T) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	must(t, json.Unmarshal([]byte(projectFile(t, "deploy/grafana/tideline.json")), &dashboard))
	var rules []map[string]string
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			rules = append(rules, map[string]string{"record": fmt.Sprint("query", len(rules)), "expr": strings.ReplaceAll(target.Expr, "$__rate_interval", "1m")})
		}
	}
	if len(rules) == 0 {
		t.Fatal("the dashboard has no queries")
	}
	file, err := json.Marshal(map[string]any{"groups": []any{map[string]any{"name": "grafana", "rules": rules}}})
	must(t, err)
	path := filepath.Join(t.TempDir(), "rules.json")
	must(t, os.WriteFile(path, file, 0o644))
	promtool(t, "check", "rules", path)
}
