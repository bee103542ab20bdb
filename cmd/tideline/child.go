package main

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

const childGrace = 5 * time.Second

// childEnvironment lets a user's command reach the cluster as this one does.
func (s *session) childEnvironment(variables []string) []string {
	return slices.Concat(os.Environ(), []string{"TIDELINE_ENDPOINTS=" + strings.Join(s.endpoints, ",")}, s.login.environment(), variables)
}

// runChild runs a user's command with more variables set. When ctx ends, it stops the command
// together with the processes that it started.
func (s *session) runChild(ctx context.Context, argv []string, variables ...string) error {
	child := exec.CommandContext(ctx, argv[0], argv[1:]...)
	child.Env = s.childEnvironment(variables)
	child.Stdout, child.Stderr = s.out, s.notices
	child.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	child.Cancel = func() error { return syscall.Kill(-child.Process.Pid, syscall.SIGTERM) }
	child.WaitDelay = childGrace
	err := child.Run()
	if ctx.Err() != nil && child.Process != nil {
		_ = syscall.Kill(-child.Process.Pid, syscall.SIGKILL) // fails if nothing of the group is left
	}
	return err
}
