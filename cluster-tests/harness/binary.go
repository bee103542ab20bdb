package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// Binary returns the path of `tideline`, built from this tree with its crash points.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := build()
	Must(t, err)
	return path
}

var projectRoot = sync.OnceValues(func() (string, error) {
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(goMod))), err
})

// build keeps its output, so that Go links again only after a change.
var build = sync.OnceValues(func() (string, error) {
	root, err := projectRoot()
	if err != nil {
		return "", err
	}
	folder := filepath.Join(root, "build", "test")
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return "", err
	}
	// Several test packages may build at once.
	lock, err := os.Open(folder)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	path := filepath.Join(folder, "tideline")
	args := []string{"build", "-tags", "crashpoints"}
	if raceDetector {
		path, args = path+"-race", append(args, "-race")
	}
	command := exec.Command("go", append(args, "-o", path, "./cmd/tideline")...)
	command.Dir = root
	if output, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build tideline: %w\n%s", err, output)
	}
	return path, nil
})
