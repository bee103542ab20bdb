package harness

import (
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/tideline/tideline/cluster-tests/netns"
)

// Command is a `tideline` command line that has not run yet.
type Command struct {
	t    testing.TB
	cmd  *exec.Cmd
	host *netns.Host
}

// NewCommand returns a command that knows no cluster. It ignores the caller's TIDELINE variables.
func NewCommand(t testing.TB, args ...string) *Command {
	t.Helper()
	cmd := exec.Command(Binary(t), args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "TIDELINE_") })
	return (&Command{t: t, cmd: cmd}).With("AWS_EC2_METADATA_DISABLED=true")
}

// With adds NAME=VALUE pairs to the environment.
func (c *Command) With(variables ...string) *Command {
	c.cmd.Env = append(c.cmd.Env, variables...)
	return c
}

// At points the command at one replica.
func (c *Command) At(r *Replica) *Command { return c.With("TIDELINE_ENDPOINTS=" + r.Address) }

// Using runs another binary than the one built for tests.
func (c *Command) Using(binary string) *Command {
	c.cmd.Path, c.cmd.Args[0] = binary, binary
	return c
}

// In sets the working folder.
func (c *Command) In(folder string) *Command {
	c.cmd.Dir = folder
	return c
}

// Start runs the command in the background, until the test ends at the latest.
func (c *Command) Start() *Process {
	c.t.Helper()
	p := c.start()
	c.t.Cleanup(p.Kill)
	return p
}

// Run waits for the command, however it ends.
func (c *Command) Run() Result {
	c.t.Helper()
	return c.Start().Wait()
}

// Succeeds expects exit code 0, and returns standard output.
func (c *Command) Succeeds() string {
	c.t.Helper()
	result := c.Run()
	if result.Code != 0 {
		c.t.Fatalf("%v exited with %d, want 0:\n%s", c.cmd.Args[1:], result.Code, result.Stderr)
	}
	return result.Stdout
}

// Decode expects success, and reads the command's JSON output into value.
func (c *Command) Decode(value any) {
	c.t.Helper()
	output := c.With("TIDELINE_OUTPUT=json").Succeeds()
	if err := json.Unmarshal([]byte(output), value); err != nil {
		c.t.Fatalf("%v printed no JSON: %v\n%s", c.cmd.Args[1:], err, output)
	}
}

// Fails expects that exit code, no result, and as the last word one line of plain text that holds every phrase.
func (c *Command) Fails(code int, phrases ...string) {
	c.t.Helper()
	result := c.Run()
	_, message, found := strings.Cut("\n"+result.Stderr, "\ntideline: ")
	if result.Code != code || result.Stdout != "" || !found || strings.Count(message, "\n") != 1 || strings.Contains(message, "rpc error") {
		c.t.Fatalf("%v gave %+v, want exit code %d and one line in plain words", c.cmd.Args[1:], result, code)
	}
	for _, phrase := range phrases {
		if !strings.Contains(message, phrase) {
			c.t.Errorf("%v said %q, want it to say %q", c.cmd.Args[1:], message, phrase)
		}
	}
}
