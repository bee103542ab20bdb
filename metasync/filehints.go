package metasync

import (
	"errors"
	"log/slog"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/fsnotify/fsnotify"

	"github.com/tideline/tideline/timeline"
)

// fileHints turns the kernel's notifications about local tables into hints. Any of them may be
// missing, as past the kernel's limits or on a network mount, and then the timer finds the change.
type fileHints struct {
	logger   *slog.Logger
	hint     func(table string)
	overflow func()
	warn     sync.Once

	mu      sync.Mutex // never held while calling hint or overflow
	off     bool
	watcher *fsnotify.Watcher // made for the first local table
	tables  map[string]string // by folder
	folders map[string]followed
}

// followed is the folders of one table. In layout 1 the two are the same.
type followed struct{ meta, timeline string }

func newFileHints(config Config, hint func(table string), overflow func()) *fileHints {
	return &fileHints{
		logger:   config.Logger,
		hint:     hint,
		overflow: overflow,
		// Elsewhere fsnotify uses kqueue, which keeps every file of a watched folder open.
		off:     config.NoFileHints || runtime.GOOS != "linux",
		tables:  map[string]string{},
		folders: map[string]followed{},
	}
}

// follow asks for a local table's notifications, and reports whether it did. Asking again is
// cheap, and catches up with a folder that was deleted and made anew.
func (h *fileHints) follow(table Table) bool {
	if !table.Location.Local() {
		return false
	}
	folders := followed{
		meta:     table.Location.Join(timeline.MetaFolder).Path,
		timeline: table.Location.Join(table.State.Properties.TimelineFolder()).Path,
	}
	watcher := h.register(table.Name, folders)
	if watcher == nil {
		return false
	}
	for _, folder := range slices.Compact([]string{folders.meta, folders.timeline}) {
		if err := watcher.Add(folder); errors.Is(err, syscall.ENOSPC) {
			h.warnOnce(errors.New("fs.inotify.max_user_watches is used up"))
		}
	}
	return true
}

func (h *fileHints) register(table string, folders followed) *fsnotify.Watcher {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.off {
		return nil
	}
	if h.watcher == nil {
		watcher, err := fsnotify.NewWatcher()
		if err != nil {
			h.off = true
			h.warnOnce(err)
			return nil
		}
		h.watcher = watcher
		go h.relayEvents(watcher.Events)
		go h.relayErrors(watcher.Errors)
	}
	if h.folders[table] != folders {
		h.drop(table)
	}
	h.folders[table], h.tables[folders.meta], h.tables[folders.timeline] = folders, table, table
	return h.watcher
}

func (h *fileHints) warnOnce(err error) {
	h.warn.Do(func() {
		h.logger.Warn("some local tables get no file notifications, and are left to polling", "error", err)
	})
}

func (h *fileHints) forget(table string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.drop(table)
}

func (h *fileHints) drop(table string) {
	folders := h.folders[table]
	delete(h.folders, table)
	for _, folder := range []string{folders.meta, folders.timeline} {
		if h.tables[folder] == table { // unless it has been added again under another name
			delete(h.tables, folder)
			_ = h.watcher.Remove(folder) // fails if the watch went with its folder
		}
	}
}

func (h *fileHints) close() {
	h.mu.Lock()
	h.off = true
	watcher := h.watcher
	h.mu.Unlock()
	if watcher != nil {
		_ = watcher.Close()
	}
}

func (h *fileHints) relayEvents(events <-chan fsnotify.Event) {
	for event := range events {
		if table, ok := h.concerned(event); ok {
			h.hint(table)
		}
	}
}

// relayErrors never blocks: fsnotify sends some errors with the lock held that Remove needs.
func (h *fileHints) relayErrors(errs <-chan error) {
	for err := range errs {
		if errors.Is(err, fsnotify.ErrEventOverflow) {
			go h.overflow()
		}
	}
}

// concerned returns the table whose state an event may have changed.
func (h *fileHints) concerned(event fsnotify.Event) (string, bool) {
	if event.Op == fsnotify.Chmod {
		return "", false
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if table, ok := h.tables[event.Name]; ok {
		return table, true
	}
	folder := filepath.Dir(event.Name)
	table, ok := h.tables[folder]
	return table, ok && (folder == h.folders[table].timeline || strings.HasPrefix(filepath.Base(event.Name), propertiesName))
}
