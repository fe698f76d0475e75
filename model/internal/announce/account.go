package announce

import (
	"cmp"
	"math"
	"time"

	"golang.org/x/time/rate"

	"example.com/gibbs/internal/wire"
)

// A Mark is a point in the life of a key.
type Mark struct {
	Incarnation uint64 `json:"incarnation"`
	N           int64  `json:"n"`
	Sequence    uint64 `json:"sequence,omitzero"`
	Step        int    `json:"step,omitzero"` // Orders the events of one row: its change, its surprise, and then any states.
}

func markOf(e wire.Event) Mark {
	m := Mark{Incarnation: e.Incarnation, N: e.N, Sequence: e.Sequence}
	switch {
	case e.Expired:
		m.N = math.MaxInt64
	case e.Kind == wire.ChangeEvent:
		m.Step = -2
	case e.Kind == wire.SurpriseEvent:
		m.Step = -1
	}
	return m
}

func (m Mark) before(other Mark) bool {
	return cmp.Or(cmp.Compare(m.Incarnation, other.Incarnation), cmp.Compare(m.N, other.N), cmp.Compare(m.Step, other.Step)) < 0
}

// States holds the states of one key that have been announced and still stand, by kind and name.
type States map[wire.EventKind]map[string]string

func (s States) set(e wire.Event) {
	if e.State == wire.Cleared || e.State == string(wire.Undecided) {
		if delete(s[e.Kind], e.Name); len(s[e.Kind]) == 0 {
			delete(s, e.Kind)
		}
		return
	}
	if s[e.Kind] == nil {
		s[e.Kind] = map[string]string{}
	}
	s[e.Kind][e.Name] = e.State
}

// Ended returns the event that ends a state.
func Ended(kind wire.EventKind, name string) wire.Event {
	if kind == wire.VerdictEvent {
		return wire.Event{Kind: kind, State: string(wire.Undecided)}
	}
	return wire.Event{Kind: kind, Name: name, State: wire.Cleared}
}

// An account is the ledger's record of one key. It goes by name, as subscribers do, so it outlasts an expiry or a reset.
type account struct {
	States    States      `json:"states,omitempty"`
	Last      Mark        `json:"last"`                // Of its furthest event.
	BaselineN int64       `json:"baseline_n,omitzero"` // Of its last verdict.
	Owed      *wire.Event `json:"owed,omitzero"`       // Its latest change, if a storm held that back.

	floor    Mark // What is found before this is a replay.
	lastUsed time.Time
	limits   map[wire.EventKind]*rate.Limiter
}

// replayTime is long enough for a partition to change hands and replay its input.
const replayTime = time.Minute

// record enters an event that has been queued, or found in the log.
func (a *account) record(e wire.Event, now time.Time) {
	a.lastUsed = now
	if at := markOf(e); !at.before(a.Last) {
		at.Sequence = max(at.Sequence, a.Last.Sequence)
		a.Last = at
	}
	if e.Expired {
		a.floor = a.Last
	}
	if e.State != "" {
		a.States.set(e)
	}
	if e.Kind == wire.VerdictEvent {
		a.BaselineN = e.BaselineN
	}
	if e.Kind == wire.ChangeEvent && a.Owed != nil && !markOf(e).before(markOf(*a.Owed)) {
		a.Owed = nil
	}
}

// reach notes how far the key has come. If it has fewer rows from later
// input, then this is no replay: the model was reset, or rows were removed.
func (a *account) reach(at Mark) {
	if at.before(a.Last) && at.Sequence > a.Last.Sequence {
		a.Last, a.floor = Mark{}, Mark{}
	}
}

// replays reports whether e comes from rows that an earlier event already covers.
func (a *account) replays(e wire.Event, now time.Time) bool {
	switch at := markOf(e); {
	case e.State == "":
		return !a.floor.before(at)
	case e.Kind == wire.VerdictEvent && !e.Expired && e.BaselineN < a.BaselineN && now.Sub(a.lastUsed) < replayTime:
		return true // The baseline may be in another partition, so only time tells its replay from its expiry.
	default:
		return at.before(a.floor)
	}
}

// spent reports whether the account says nothing that a new one would not.
func (a *account) spent(now time.Time) bool {
	return len(a.States) == 0 && a.Owed == nil && now.Sub(a.lastUsed) > replayTime
}
