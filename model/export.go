package model

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"time"

	"example.com/gibbs/internal/wire"
)

const (
	// watchHolds is the probability above which a watch holds. The supplied alerts use the same.
	watchHolds = 0.95
	// idleAfter is how far a key's last message may trail the latest of any key before a
	// busy key can take its series. It outlasts the wait of the supplied alerts on keys.
	idleAfter = 15 * time.Minute
)

// States implements the Source of package monitor. The counts cover every key, and
// at most [Spec.MaxExportedKeys] keys have series of their own.
func (s *Set) States() []ModelState {
	stats, published := s.Stats(), s.published()
	m := wire.ModelState{
		Name: s.Name, Observations: stats.Observations, Filtered: stats.Filtered, Rejected: map[string]int64{},
		Lag: stats.Lag, Staleness: stats.Staleness, KeysHolding: map[string]int{}, KeysFlagged: map[string]int{},
	}
	if s.options.partition >= 0 && s.Partitions > 1 {
		m.Partition = strconv.Itoa(s.options.partition)
	}
	for reason, n := range stats.Rejected {
		m.Rejected[string(reason)] = n
	}
	for name := range s.watches {
		m.KeysHolding[name] = 0
	}
	for _, c := range published {
		for name, probability := range c.state.Watch {
			if probability > watchHolds {
				m.KeysHolding[name]++
			}
		}
		for _, flag := range c.state.Flags {
			m.KeysFlagged[flag]++
		}
	}
	limit := s.ownShare(s.spec.MaxExportedKeys)
	for _, c := range chooseExported(published, limit) {
		m.Keys = append(m.Keys, c.state)
	}
	limitLevels(m.Keys, s.ownShare(maxExportedLevels))
	if stats.Keys > limit {
		m.KeysLeftOut = stats.Keys - len(m.Keys)
	}
	if standings := s.standings.Load(); standings != nil {
		m.Standings = *standings
	}
	return []wire.ModelState{m}
}

// exported returns the keys that have series of their own.
func (s *Set) exported() (keys []*key) {
	for _, c := range chooseExported(s.published(), s.ownShare(s.spec.MaxExportedKeys)) {
		keys = append(keys, c.key)
	}
	return keys
}

// An exportable is a key with a published state.
type exportable struct {
	key   *key
	state *wire.KeyState
	seen  int64 // When its last message was stored, in Unix nanoseconds.

	alertRank int   // Its best place, from 0, among the keys that meet any one alert's condition.
	idleFor   int64 // Nanoseconds behind the latest message of any key, or 0 within idleAfter.
}

func (s *Set) published() (all []exportable) {
	for _, k := range s.keys.list() {
		if published := k.view.current(); published != nil {
			state := s.stateOf(published, k.name)
			if slices.Contains(state.Flags, wire.Stale) {
				state.Watch = nil
			}
			all = append(all, exportable{key: k, state: &state, seen: k.seen.Load()})
		}
	}
	return all
}

// chooseExported returns the limit keys that most need series, and may reorder keys.
//
// Keys that an alert would name come first, taken from each condition in turn, so
// that a watch that holds everywhere cannot crowd out a rare one. Busy keys follow,
// oldest first, and then idle ones, latest first. A busy key's place does not depend on
// when its messages come, so the choice is steady across scrapes, restarts and moves.
func chooseExported(keys []exportable, limit int) []exportable {
	if len(keys) <= limit {
		return keys
	}
	slices.SortFunc(keys, func(a, b exportable) int { return cmp.Compare(a.key.id, b.key.id) })
	latest := slices.MaxFunc(keys, func(a, b exportable) int { return cmp.Compare(a.seen, b.seen) }).seen
	holding, beaten, worse := map[string]int{}, 0, 0
	for i := range keys {
		c := &keys[i]
		c.alertRank = math.MaxInt
		for name, probability := range c.state.Watch {
			if probability > watchHolds {
				c.alertRank = min(c.alertRank, holding[name])
				holding[name]++
			}
		}
		if slices.Contains(c.state.Flags, wire.ReferenceBeaten) {
			c.alertRank = min(c.alertRank, beaten)
			beaten++
		}
		if j := c.key.judged.Load(); j != nil && j.verdict == Worse {
			c.alertRank = min(c.alertRank, worse)
			worse++
		}
		if behind := latest - c.seen; behind > int64(idleAfter) {
			c.idleFor = behind
		}
	}
	slices.SortFunc(keys, func(a, b exportable) int {
		return cmp.Or(cmp.Compare(a.alertRank, b.alertRank), cmp.Compare(a.idleFor, b.idleFor), cmp.Compare(a.key.id, b.key.id))
	})
	return keys[:limit]
}
