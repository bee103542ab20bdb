package packaging

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tideline/tideline/cluster-tests/harness"
)

const (
	module  = "github.com/tideline/tideline"
	program = `package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"` + module + `/executor"
)

func main() {
	client, err := executor.New(os.Args[1:])
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	snapshot, err := client.Timeline(context.Background(), "trips", executor.Fresh)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(snapshot.Instants())
}
`
)

// clientModules are all that a program gains by importing executor: no Raft, bbolt, Parquet or cloud SDK.
var clientModules = regexp.MustCompile(`^(` + module + `|google\.golang\.org/(grpc|protobuf|genproto/googleapis/rpc)|golang\.org/x/\w+)$`)

// run returns a command's standard output.
func run(t *testing.T, folder string, command ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir, cmd.Stderr = folder, &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s%s", command, err, output, &stderr)
	}
	return strings.TrimSpace(string(output))
}

func TestAnotherModuleImportsOnlyTheClient(t *testing.T) {
	project, err := filepath.Abs("../..")
	harness.Must(t, err)
	theirs := t.TempDir()
	// It starts from this module's versions, so that nothing has to be downloaded.
	run(t, project, "cp", "go.mod", "go.sum", theirs)
	run(t, theirs, "go", "mod", "edit", "-module", "example.com/theirs", "-require", module+"@v0.0.0", "-replace", module+"="+project)
	harness.Must(t, os.WriteFile(filepath.Join(theirs, "main.go"), []byte(program), 0o644))
	run(t, theirs, "go", "build", "-o", "theirs")

	linked := regexp.MustCompile(`(?m)^\tdep\t(\S+)`).FindAllStringSubmatch(run(t, theirs, "go", "version", "-m", "theirs"), -1)
	if len(linked) == 0 {
		t.Fatal("the program names no modules")
	}
	for _, dependency := range linked {
		if !clientModules.MatchString(dependency[1]) {
			t.Errorf("importing executor links %s", dependency[1])
		}
	}

	c := harness.Start(t, 1)
	commit := c.CreateTable("trips").Commit()
	if got := run(t, theirs, "./theirs", c.Replicas[0].Address); !strings.Contains(got, commit.Time) {
		t.Errorf("the program printed %q, want %s", got, commit)
	}
}
