package announce

import (
	"maps"
	"slices"
	"time"

	"example.com/gibbs/internal/wire"
)

// Saved is a Ledger as a checkpoint holds it, in JSON.
type Saved struct {
	Bookmark uint64              `json:"bookmark,omitzero"`
	Accounts map[string]*account `json:"accounts,omitempty"`
	Queue    []wire.Event        `json:"queue,omitempty"`
}

// Save returns a copy of the ledger. Call it once the keys' states have been saved, so that it has all that their rows gave rise to.
func (l *Ledger) Save() *Saved {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unsaved = false
	saved := &Saved{Bookmark: l.bookmark, Accounts: map[string]*account{}, Queue: slices.Clone(l.queue)}
	for key, a := range l.accounts {
		states := States{}
		for kind, names := range a.States {
			states[kind] = maps.Clone(names)
		}
		saved.Accounts[key] = &account{States: states, Last: a.Last, BaselineN: a.BaselineN, Owed: a.Owed}
	}
	return saved
}

// Unsaved reports whether anything has been announced or delivered since the last Save.
func (l *Ledger) Unsaved() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.unsaved
}

func (l *Ledger) restore(saved *Saved) {
	l.bookmark, l.queue = saved.Bookmark, saved.Queue
	for _, e := range l.queue {
		l.kinds[e.Kind].waiting++
	}
	for key, stored := range saved.Accounts {
		a := l.account(key)
		maps.Copy(a.States, stored.States)
		a.Last, a.BaselineN, a.Owed = stored.Last, stored.BaselineN, stored.Owed
		a.floor, a.lastUsed = a.Last, time.Now()
	}
}
