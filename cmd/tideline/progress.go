package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/mattn/go-isatty"

	"github.com/tideline/tideline/executor/parquet"
)

const barWidth = 24

// progressBar redraws one line on a terminal. In a log, it adds a line now and then.
type progressBar struct {
	out      io.Writer
	terminal bool
	began    time.Time
	drawn    time.Time
}

func newProgressBar(out io.Writer) *progressBar {
	file, ok := out.(*os.File)
	now := time.Now()
	return &progressBar{out: out, terminal: ok && isatty.IsTerminal(file.Fd()) && os.Getenv("TERM") != "dumb", began: now, drawn: now}
}

func (b *progressBar) show(p parquet.Progress) {
	switch waited := time.Since(b.drawn); {
	case b.terminal && (waited >= 100*time.Millisecond || p.Written == p.Total):
		fmt.Fprintf(b.out, "\r%s\x1b[K", spellProgress(p, time.Since(b.began)))
	case !b.terminal && waited >= 5*time.Second:
		fmt.Fprintln(b.out, spellProgress(p, time.Since(b.began)))
	default:
		return
	}
	b.drawn = time.Now()
}

func (b *progressBar) clear() {
	if b.terminal {
		fmt.Fprint(b.out, "\r\x1b[K")
	}
}

// spellProgress counts reading and writing a row as half of its work each.
func spellProgress(p parquet.Progress, elapsed time.Duration) string {
	done := min(float64(p.Read+p.Written)/float64(max(2*p.Total, 1)), 1)
	bar := fmt.Sprintf("[%-*s] %3d%% of %s", barWidth, strings.Repeat("=", int(done*barWidth)), int(done*100), count(int(p.Total), "row"))
	switch done {
	case 0:
		return bar
	case 1:
		return bar + ", committing"
	default:
		return fmt.Sprintf("%s, %v left", bar, time.Duration(float64(elapsed)*(1-done)/done).Round(time.Second))
	}
}
