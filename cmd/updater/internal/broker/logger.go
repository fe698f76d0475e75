package broker

import (
	"fmt"
	"log/slog"
	"regexp"
)

// dropWarning is the server's only sign that a stream's queue overflowed (queueInbound in server/stream.go).
var dropWarning = regexp.MustCompile(`^Dropping messages due to excessive stream ingest rate on '.*?' > '(.*)':`)

// logger hands the server's log to slog, and picks out what the server reports in no other way.
type logger struct {
	*slog.Logger
	fatal   chan string // Why it failed to start.
	dropped chan string // The streams that dropped messages.
}

func newLogger(log *slog.Logger) *logger {
	const streamsAtOnce = 64 // The server warns of each at most once a second.
	return &logger{Logger: log.With("part", "nats-server"), fatal: make(chan string, 1), dropped: make(chan string, streamsAtOnce)}
}

func (l *logger) Tracef(string, ...any)           {}
func (l *logger) Debugf(string, ...any)           {}
func (l *logger) Noticef(format string, v ...any) { l.Debug(fmt.Sprintf(format, v...)) }
func (l *logger) Errorf(format string, v ...any)  { l.Error(fmt.Sprintf(format, v...)) }
func (l *logger) Fatalf(format string, v ...any)  { offer(l.fatal, fmt.Sprintf(format, v...)) }

func (l *logger) Warnf(format string, v ...any) {
	warning := fmt.Sprintf(format, v...)
	l.Warn(warning)
	if match := dropWarning.FindStringSubmatch(warning); match != nil {
		offer(l.dropped, match[1])
	}
}

// offer sends a value unless the channel is full.
func offer[T any](to chan<- T, value T) {
	select {
	case to <- value:
	default:
	}
}
