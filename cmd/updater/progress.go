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
	bar *progressbar.ProgressBar // Nil off a terminal.
}

// newProgress starts a bar for total bytes or items; -1 is an unknown total.
func newProgress(label string, total int64, inBytes bool) *progress {
	p := &progress{}
	if total == 0 || !term.IsTerminal(int(os.Stderr.Fd())) {
		return p
	}
	p.bar = progressbar.NewOptions64(total,
		progressbar.OptionSetWriter(lateWriter{time.Now().Add(patience)}),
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
	if p.bar != nil {
		_ = p.bar.Add(n) // It fails only past the total, as when a file grows.
	}
}

// Close wipes the bar from the screen. A later Add draws it again.
func (p *progress) Close() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}

// A lateWriter is standard error, silent until a given time.
type lateWriter struct{ from time.Time }

func (w lateWriter) Write(p []byte) (int, error) {
	if time.Now().Before(w.from) {
		return len(p), nil
	}
	return os.Stderr.Write(p)
}
