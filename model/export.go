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
	stats, census := s.Stats(), s.takeCensus()
	m := wire.ModelState{
		Name: s.Name, Observations: stats.Observations, Filtered: stats.Filtered, Rejected: map[string]int64{},
		Lag: stats.Lag, Staleness: stats.Staleness, KeysHolding: census.holding, KeysFlagged: census.flagged,
	}
	if s.isOneOfSeveral() {
		m.Partition = strconv.Itoa(s.options.partition)
	}
	for reason, n := range stats.Rejected {
		m.Rejected[string(reason)] = n
	}
	for _, k := range census.exported {
		if published := k.answer(); published != nil {
			state := s.stateOf(published, k.name)
			if slices.Contains(state.Flags, wire.Stale) {
				state.Watch = nil
			}
			m.Keys = append(m.Keys, &state)
		}
	}
	limitLevels(m.Keys, s.ownShare(maxExportedLevels))
	if stats.Keys > s.ownShare(s.spec.MaxExportedKeys) {
		m.KeysLeftOut = stats.Keys - len(m.Keys)
	}
	if standings := s.standings.Load(); standings != nil {
		m.Standings = *standings
	}
	return []wire.ModelState{m}
}

// exported returns the keys that have series of their own.
func (s *Set) exported() []*key { return s.takeCensus().exported }

// A census is what one pass over the published keys finds.
type census struct {
	holding, flagged map[string]int // Keys, by watch and by flag.
	exported         []*key
}

// takeCensus counts the keys, and chooses those that most need series.
//
// Keys that an alert would name come first, taken from each condition in turn, so
// that a watch that holds everywhere cannot crowd out a rare one. Busy keys follow,
// oldest first, and then idle ones, latest first. A busy key's place does not depend on
// when its messages come, so the choice is steady across scrapes, restarts and moves.
func (s *Set) takeCensus() census {
	keys, watches, limit := s.keys.list(), sortedKeys(s.watches), s.ownShare(s.spec.MaxExportedKeys)
	c := census{holding: map[string]int{}, flagged: map[string]int{}}
	for _, name := range watches {
		c.holding[name] = 0
	}
	lists := slices.Repeat([]shortlist{{limit: limit}}, len(watches)+3)
	beaten, worse, rest := &lists[len(watches)], &lists[len(watches)+1], &lists[len(watches)+2]
	latest, published := s.keys.lastStored.Load(), 0
	var holding []int
	for _, k := range keys {
		isPublished, flags, held := k.view.glance(holding[:0])
		if holding = held; !isPublished {
			continue
		}
		published++
		candidate := exportable{key: k, id: k.id(), alertRank: math.MaxInt}
		for _, flag := range s.withLiveFlags(k.name, flags) {
			switch c.flagged[flag]++; flag {
			case wire.Stale:
				held = nil
			case wire.ReferenceBeaten:
				beaten.offer(candidate)
			}
		}
		for _, i := range held {
			c.holding[watches[i]]++
			lists[i].offer(candidate)
		}
		if j := k.judged.Load(); j != nil && j.verdict == Worse {
			worse.offer(candidate)
		}
		candidate.idleFor = idleFor(k, latest)
		rest.offer(candidate)
	}
	var all []exportable
	for i := range lists {
		for place, candidate := range lists[i].best() {
			if &lists[i] != rest {
				candidate.alertRank, candidate.idleFor = place, idleFor(candidate.key, latest)
			}
			all = append(all, candidate)
		}
	}
	slices.SortFunc(all, mostNeedy)
	chosen := map[*key]bool{}
	for _, candidate := range all {
		if !chosen[candidate.key] && len(chosen) < limit {
			chosen[candidate.key], c.exported = true, append(c.exported, candidate.key)
		}
	}
	if published <= limit {
		slices.SortFunc(c.exported, func(a, b *key) int { return cmp.Compare(a.name, b.name) })
	}
	return c
}

// An exportable is a key with a published state.
type exportable struct {
	key       *key
	id        uint64
	alertRank int   // Its place, from 0, among the keys that meet one alert's condition.
	idleFor   int64 // Nanoseconds behind the latest message of any key, or 0 within idleAfter.
}

func idleFor(k *key, latest int64) int64 {
	if behind := latest - k.seen.Load(); behind > int64(idleAfter) {
		return behind
	}
	return 0
}

func mostNeedy(a, b exportable) int {
	return cmp.Or(cmp.Compare(a.alertRank, b.alertRank), cmp.Compare(a.idleFor, b.idleFor), cmp.Compare(a.id, b.id))
}

// A shortlist keeps the most needy of the keys that it is offered, in memory that does not grow with their number.
type shortlist struct {
	limit int
	keys  []exportable
	full  bool // The first limit of them are in order.
}

func (l *shortlist) offer(e exportable) {
	if l.limit == 0 || l.full && mostNeedy(e, l.keys[l.limit-1]) > 0 {
		return
	}
	if l.keys = append(l.keys, e); len(l.keys)/2 >= l.limit {
		l.keys, l.full = l.best(), true
	}
}

func (l *shortlist) best() []exportable {
	slices.SortFunc(l.keys, mostNeedy)
	return l.keys[:min(l.limit, len(l.keys))]
}
