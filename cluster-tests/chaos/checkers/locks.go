package checkers

import (
	"fmt"

	"github.com/tideline/tideline/cluster-tests/chaos/history"
)

// grant is a lock's latest.
type grant struct {
	Token uint64
	Held  bool
}

// checkLocks wants one holder at a time, and rising tokens. A call that failed may have been
// granted the lock unawares, which shows only as a token that no client was told.
func checkLocks(h *history.History, v *verdict) {
	told := map[uint64]bool{}
	var calls []call[grant]
	for _, l := range h.Locks.All() {
		c := call[grant]{Span: l.Span, client: l.Client, says: fmt.Sprint(l.Verb, " ", l.Token)}
		switch l.Verb {
		case history.Acquire:
			told[l.Token] = true
			c.next = func(g grant) []grant { return onlyIf(!g.Held && l.Token > g.Token, grant{l.Token, true}) }
		case history.Release:
			c.next = func(g grant) []grant { return onlyIf(g == grant{l.Token, true}, grant{l.Token, false}) }
		default:
			c.next = func(g grant) []grant {
				switch {
				case l.Token == 0:
					return onlyIf(!g.Held, g)
				case told[l.Token]:
					return onlyIf(g == grant{l.Token, true}, g)
				default:
					return onlyIf(!g.Held && l.Token >= g.Token, grant{l.Token, false})
				}
			}
		}
		calls = append(calls, c)
	}
	linearize(v, map[string][]call[grant]{"the lock": calls}, nil)
}

// checkCatalog takes each table's presence as a register.
func checkCatalog(h *history.History, v *verdict) {
	objects := map[string][]call[bool]{}
	for _, t := range h.TableCalls.All() {
		c := call[bool]{Span: t.Span, client: t.Client, says: string(t.Verb), next: func(bool) []bool { return []bool{t.Verb == history.Add} }}
		if t.Verb == history.Look {
			c.says, c.next = fmt.Sprint("present: ", t.Present), from(t.Present)
		}
		objects[t.Table] = append(objects[t.Table], c)
	}
	linearize(v, objects, nil)
}
