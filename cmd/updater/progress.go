package main

import (
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// patience is how long work runs before it gets a progress bar.
const patience = 500 * time.Millisecond

// A progress is a bar on standard error, drawn only on a terminal and only for long work.
type progress struct {
	bar     *progressbar.ProgressBar // Nil off a terminal.
	started time.Time
	done    int64
}

// newProgress starts a bar for total bytes or items; -1 is an unknown total.
func newProgress(label string, total int64, inBytes bool) *progress {
	p := &progress{started: time.Now()}
	if total == 0 || !term.IsTerminal(int(os.Stderr.Fd())) {
		return p
	}
	p.bar = progressbar.NewOptions64(total,
		progressbar.OptionSetWriter(os.Stderr),
		progressbar.OptionSetDescription(label),
		progressbar.OptionShowBytes(inBytes),
		progressbar.OptionShowCount(),
		progressbar.OptionSetWidth(20),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionSetSpinnerChangeInterval(0),
		progressbar.OptionClearOnFinish(),
	)
	return p
}

// Add records n more units of work.
func (p *progress) Add(n int) {
	p.done += int64(n)
	if p.bar != nil && time.Since(p.started) > patience {
		_ = p.bar.Set64(p.done)
	}
}

// Close wipes the bar from the screen. A later Add draws it again.
func (p *progress) Close() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}
