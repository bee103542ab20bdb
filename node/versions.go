package node

import (
	"slices"
	"sync"

	"github.com/tideline/tideline/fsm"
	"github.com/tideline/tideline/timeline"
)

const (
	// keptVersions is how far behind a caller may be and still get a difference.
	// A timeline's versions share the blocks that did not change, so they cost little.
	keptVersions = 16
	// keptFolders bounds what callers can make the leader remember of one table.
	keptFolders = 64
)

// Listed is a folder's listing, or its difference from one that the caller holds.
type Listed struct {
	Version string
	// Difference is false if Put is the whole listing.
	Difference   bool
	Put, Removed timeline.Listing
}

// version is one listing of a folder. Listings with the same ID are equal, under any leader.
type version struct {
	id    string
	files timeline.Listing
}

// versions holds the listings of a folder that were last handed out.
type versions struct {
	mu     sync.Mutex
	recent []version
	// answers holds those worked out for the last of recent, by the version that they lead on from.
	answers map[string]Listed
}

func (a *attachments) versionsOf(table *fsm.Table, folder string) *versions {
	a.mu.Lock()
	defer a.mu.Unlock()
	folders := a.usageOf(table).folders
	if folders[folder] == nil {
		if len(folders) == keptFolders {
			clear(folders)
		}
		folders[folder] = &versions{}
	}
	return folders[folder]
}

// since returns what a caller who has the held version needs to have the latest.
func (v *versions) since(held string, latest version) Listed {
	v.mu.Lock()
	defer v.mu.Unlock()
	if len(v.recent) == 0 || v.recent[len(v.recent)-1].id != latest.id {
		v.recent = append(slices.Delete(v.recent, 0, max(0, len(v.recent)+1-keptVersions)), latest)
		v.answers = map[string]Listed{latest.id: {Version: latest.id, Difference: true}}
	}
	if answer, ok := v.answers[held]; ok {
		return answer
	}
	at := slices.IndexFunc(v.recent, func(old version) bool { return old.id == held })
	if at < 0 {
		return Listed{Version: latest.id, Put: latest.files}
	}
	diff := timeline.State{Files: v.recent[at].files}.DiffTo(timeline.State{Files: latest.files})
	v.answers[held] = Listed{Version: latest.id, Difference: true, Put: diff.Put, Removed: diff.Removed}
	return v.answers[held]
}
