package model

import (
	"context"
	"math/rand/v2"
	"time"

	"example.com/gibbs/internal/wire"
	"example.com/gibbs/model/internal/announce"
)

// An Event announces that something has happened to one key.
type Event = wire.Event

// An EventKind says what an [Event] is about.
type EventKind = wire.EventKind

// The kinds of event.
const (
	WatchEvent    = wire.WatchEvent    // A watch's probability rose past 0.95, or then fell below 0.5.
	FlagEvent     = wire.FlagEvent     // A flag was raised or cleared.
	VerdictEvent  = wire.VerdictEvent  // A key's verdict against its baseline changed.
	ChangeEvent   = wire.ChangeEvent   // A key's rows changed.
	SurpriseEvent = wire.SurpriseEvent // A row's surprise was below the model's setting.
)

// The states in an [Event] of a watch or a flag. That of a verdict is a [Verdict].
const (
	Holds   = wire.Holds
	Raised  = wire.Raised
	Cleared = wire.Cleared
)

// An EventLog keeps a Set's events, so that after a crash the Set can tell what it had announced.
type EventLog = announce.Log

// WithEventLog has the Set's events appended to log, at least once each. A slow or failing log holds up nothing else.
func WithEventLog(log EventLog) Option { return func(o *options) { o.eventLog = log } }

// OnEvent has report called with each event, from a goroutine of its own, and in order for each key. It may ask the Set
// queries, but must not call Flush or Close. What was announced after the last [Cut] is announced again on resuming from it.
func OnEvent(report func(Event)) Option { return WithEventLog(callbackLog(report)) }

// A callbackLog keeps nothing.
type callbackLog func(Event)

func (report callbackLog) Append(_ context.Context, events []Event) (uint64, error) {
	for _, e := range events {
		report(e)
	}
	return 0, nil
}

func (callbackLog) Read(context.Context, uint64, func(Event)) (uint64, error) { return 0, nil }

// ownEvents hides the events of other partitions' keys.
type ownEvents struct {
	EventLog
	owns func(key string) bool
}

func (log ownEvents) Read(ctx context.Context, after uint64, found func(Event)) (uint64, error) {
	return log.EventLog.Read(ctx, after, func(e Event) {
		if log.owns(e.Key) {
			found(e)
		}
	})
}

// startAnnouncing needs the keys to have been resumed.
func (s *Set) startAnnouncing() {
	s.running.Go(func() { s.ledger.Run(s.life, s.sweep) })
	if !s.options.onDemand {
		s.running.Go(s.keepSweeping)
	}
}

// A key is reviewed whenever it is published. A sweep reviews them all, to find what
// comes with no row, such as an expiry or a gap in the input, and what a storm held back.
const (
	sweepRest  = 100 * time.Millisecond
	idleSweeps = 10 // Rests between sweeps while nothing is held back.
	sweepShare = 50 // Sweeps take at most one part in this of a core.
)

func (s *Set) keepSweeping() {
	for rest, idle := sweepRest, 0; ; {
		select {
		case <-s.life.Done():
			return
		case <-time.After(rest):
		}
		if idle++; s.ledger.TakeHeldBack() || idle >= idleSweeps {
			start := time.Now()
			s.sweep()
			rest, idle = max(sweepRest, sweepShare*time.Since(start)), 0
			continue
		}
		rest = sweepRest
	}
}

// settleTime is ample for a Set that has resumed to be told its lag.
const settleTime = 3 * time.Second

// settling reports whether it is too soon to say that a key is silent. After an outage, its rows may be waiting unread.
func (s *Set) settling() bool { return s.options.index != nil && s.ledger.Age() < settleTime }

// sweep begins at a random key, so that in a storm none is always last.
func (s *Set) sweep() {
	keys := s.keys.list()
	first := rand.IntN(len(keys) + 1)
	for i := range keys {
		s.review(keys[(first+i)%len(keys)].name)
	}
	s.ledger.Sweep(s.lastMessage.Load(), func(name string) bool { return s.settling() || s.keys.find(name) != nil })
}

// flushEvents returns once the present states have been delivered, as far as the limits on a storm allow.
func (s *Set) flushEvents(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	for {
		if err := s.ledger.Drain(ctx); err != nil {
			return err
		}
		before := s.ledger.Counts().Announced
		if s.sweep(); s.ledger.Counts().Announced == before {
			return s.ledger.Drain(ctx)
		}
	}
}
