package report

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/tideline/tideline/cluster-tests/chaos/checkers"
	"github.com/tideline/tideline/cluster-tests/chaos/history"
)

// Evidence is what a failed run leaves behind.
type Evidence struct {
	Seed uint64
	// Command runs the same schedule again.
	Command string
	// History is the last round's, and may be nil.
	History    *history.History
	Violations []checkers.Violation
	// Logs are the replicas', by name.
	Logs map[string]string
}

// Save writes it into a folder.
func (e Evidence) Save(folder string) error {
	var summary bytes.Buffer
	fmt.Fprintf(&summary, "seed %d\n%s\n\n", e.Seed, e.Command)
	encoded, err := json.Marshal(e.History)
	files := map[string][]byte{"history.json": encoded}
	for i, violation := range e.Violations {
		fmt.Fprintln(&summary, violation)
		if violation.Picture != nil {
			var page bytes.Buffer
			err = errors.Join(err, violation.Picture(&page))
			files[fmt.Sprintf("%s-%d.html", violation.Checker, i+1)] = page.Bytes()
		}
	}
	if e.History != nil {
		fmt.Fprintf(&summary, "\nThe round began at %s. Its faults:\n", e.History.Began.Format(time.RFC3339Nano))
		for _, fault := range e.History.Faults.All() {
			fmt.Fprintf(&summary, "%8.3fs to %8.3fs  %s: %s\n", fault.Call.Seconds(), fault.Return.Seconds(), fault.Name, fault.Victims)
		}
	}
	files["summary.txt"] = summary.Bytes()
	for replica, log := range e.Logs {
		files[replica+".log"] = []byte(log)
	}
	err = errors.Join(err, os.MkdirAll(folder, 0o755))
	for name, contents := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(folder, name), contents, 0o644))
	}
	return err
}
