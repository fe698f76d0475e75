package announce

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"example.com/gibbs/internal/wire"
)

// Each kind of event has limits of its own, so that a storm of one delays no other.
const (
	keyRate, keyBurst       = 1, 20     // Events a second from one key, after a burst.
	ledgerRate, ledgerBurst = 200, 2000 // From all keys.
	maxWaiting              = 256       // Events that await delivery. Each checkpoint holds them.
)

// A Ledger decides which events are announced. It is safe for concurrent use, and never waits for its log.
type Ledger struct {
	model string
	log   Log
	began time.Time
	wake  chan struct{} // Tells the delivery of new events.

	mu       sync.Mutex
	accounts map[string]*account
	queue    []wire.Event
	kinds    map[wire.EventKind]*kindState
	bookmark uint64
	recalled bool          // The log has been read, so the accounts are complete.
	failing  bool          // The last call of the log failed.
	heldBack bool          // Since the last sweep, an event has had to wait.
	unsaved  bool          // Something has changed since the last Save.
	progress chan struct{} // Closed and replaced after each call of the log.

	announced, skipped int64
}

type kindState struct {
	limit   *rate.Limiter
	waiting int
	skipped int64 // Since its last event.
}

// New returns a Ledger that carries on from saved, which may be nil. Nothing is delivered until [Ledger.Run].
func New(model string, log Log, saved *Saved) *Ledger {
	l := &Ledger{
		model: model, log: log, began: time.Now(), wake: make(chan struct{}, 1), progress: make(chan struct{}),
		accounts: map[string]*account{}, kinds: map[wire.EventKind]*kindState{},
	}
	for _, kind := range wire.EventKinds {
		l.kinds[kind] = &kindState{limit: rate.NewLimiter(ledgerRate, ledgerBurst)}
	}
	if saved != nil {
		l.restore(saved)
	}
	return l
}

// Age returns the time since [New].
func (l *Ledger) Age() time.Duration { return time.Since(l.began) }

func (l *Ledger) account(key string) *account {
	a := l.accounts[key]
	if a == nil {
		a = &account{States: States{}}
		l.accounts[key] = a
	}
	return a
}

// Review announces the new states of a key. Given those that stand, and the mark of its last event,
// judge returns how far the key has come, and an event for each state that differs. Calls of judge come one at a time.
func (l *Ledger) Review(key string, judge func(told States, last Mark) (Mark, []wire.Event)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.recalled {
		return
	}
	var told States
	var last Mark
	if a := l.accounts[key]; a != nil {
		told, last = a.States, a.Last
	}
	at, events := judge(told, last)
	if told == nil && len(events) == 0 {
		return
	}
	a, now := l.account(key), time.Now()
	a.reach(at)
	for _, e := range events {
		e.Key, e.Incarnation, e.Sequence = key, at.Incarnation, at.Sequence
		l.announceState(a, e, now)
	}
}

func (l *Ledger) announceState(a *account, e wire.Event, now time.Time) {
	if !a.replays(e, now) && l.admits(a, e.Kind, now) {
		e.ID, e.Time = rand.Text(), now.UTC()
		l.enqueue(a, e, now)
	}
}

// Notice announces a change or a surprise. Its id follows from its row, so it is the same in a replay.
func (l *Ledger) Notice(e wire.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	a, now := l.account(e.Key), time.Now()
	if a.reach(markOf(e)); a.replays(e, now) {
		return
	}
	if e.Kind == wire.ChangeEvent && a.Owed != nil {
		l.skip(e.Kind)
	}
	switch {
	case l.admits(a, e.Kind, now):
		l.enqueue(a, l.identify(e, now), now)
	case e.Kind == wire.ChangeEvent:
		a.Owed, l.unsaved = new(l.identify(e, now)), true
	default:
		l.skip(e.Kind)
	}
}

// idLength is that of [rand.Text].
const idLength = 26

func (l *Ledger) identify(e wire.Event, now time.Time) wire.Event {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %s %v", l.model, e.Key, e.Kind, markOf(e)))
	e.ID, e.Time = base32.StdEncoding.EncodeToString(sum[:])[:idLength], now.UTC()
	return e
}

func (l *Ledger) skip(kind wire.EventKind) {
	l.kinds[kind].skipped++
	l.skipped++
}

// admits reports whether the limits allow one more event, and counts it if so.
func (l *Ledger) admits(a *account, kind wire.EventKind, now time.Time) bool {
	if a.limits[kind] == nil {
		if a.limits == nil {
			a.limits = map[wire.EventKind]*rate.Limiter{}
		}
		a.limits[kind] = rate.NewLimiter(keyRate, keyBurst)
	}
	all, own := l.kinds[kind], a.limits[kind]
	ok := all.waiting < maxWaiting && own.TokensAt(now) >= 1 && all.limit.AllowN(now, 1) && own.AllowN(now, 1)
	l.heldBack = l.heldBack || !ok && kind != wire.SurpriseEvent
	return ok
}

func (l *Ledger) enqueue(a *account, e wire.Event, now time.Time) {
	kind := l.kinds[e.Kind]
	e.Model, e.Skipped, kind.skipped = l.model, kind.skipped, 0
	kind.waiting++
	l.announced++
	a.record(e, now)
	l.queue, l.unsaved = append(l.queue, e), true
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// Sweep announces the changes that are owed, and ends the states of keys that are gone. Read is the
// last input message that has been taken in: a key that is named by a later one is not gone, but yet to come.
func (l *Ledger) Sweep(read uint64, exists func(key string) bool) {
	l.mu.Lock()
	keys := slices.Collect(maps.Keys(l.accounts))
	l.mu.Unlock()
	for _, key := range keys {
		l.sweep(key, read, exists)
	}
}

func (l *Ledger) sweep(key string, read uint64, exists func(key string) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	a, now := l.accounts[key], time.Now()
	if a == nil || !l.recalled {
		return
	}
	if a.Owed != nil && l.admits(a, wire.ChangeEvent, now) {
		l.enqueue(a, *a.Owed, now)
	}
	if read < a.Last.Sequence {
		return
	}
	if a.spent(now) {
		delete(l.accounts, key)
	} else if len(a.States) > 0 && !exists(key) {
		for _, kind := range wire.EventKinds {
			for _, name := range slices.Sorted(maps.Keys(a.States[kind])) {
				e := Ended(kind, name)
				e.Key, e.Incarnation, e.Sequence, e.Expired = key, a.Last.Incarnation, read, true
				l.announceState(a, e, now)
			}
		}
	}
}

// TakeHeldBack reports whether an event has had to wait since the last call, so that another review is due soon.
func (l *Ledger) TakeHeldBack() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	held := l.heldBack
	l.heldBack = false
	return held && !l.failing
}

// Counts says what has become of a Ledger's events.
type Counts struct {
	Announced int64 // Since [New], whether delivered or not.
	Skipped   int64 // Changes and surprises that a storm has kept from being announced.
	Waiting   int   // For delivery.
}

// Counts returns the counts.
func (l *Ledger) Counts() Counts {
	l.mu.Lock()
	defer l.mu.Unlock()
	return Counts{l.announced, l.skipped, len(l.queue)}
}
