package faults

import (
	"golang.org/x/sys/unix"

	"github.com/tideline/tideline/cluster-tests/harness"
)

// fillDisk has the kernel fail each write of a replica to any file, in its data folder or in a local table.
func fillDisk(s *scene) string {
	victim := s.anyReplica()
	if !victim.Running() {
		return ""
	}
	var limit unix.Rlimit
	harness.Must(s.T, unix.Getrlimit(unix.RLIMIT_FSIZE, &limit))
	limit.Cur = 0
	if unix.Prlimit(victim.Process().PID(), unix.RLIMIT_FSIZE, &limit, nil) != nil {
		return "" // another fault has just ended it
	}
	s.MayEnd(victim)
	s.UntilHealed(victim.Kill) // if it has had nothing to write
	return s.names(victim)
}
