package model

import (
	"cmp"
	"slices"

	"example.com/gibbs/internal/wire"
	"example.com/gibbs/model/internal/announce"
	"example.com/gibbs/model/internal/formula"
)

// watchClears is the probability below which a watch that held no longer does. It is far
// from watchHolds, so that a probability that wavers about either is announced only once.
const watchClears = 0.5

// review announces whatever in a key's published answer differs from what was last said of it.
func (s *Set) review(name string) {
	if s.ledger == nil {
		return
	}
	s.ledger.Review(name, func(told announce.States, last announce.Mark) (at announce.Mark, events []Event) {
		k := s.keys.find(name)
		if k == nil {
			return at, nil
		}
		published, sequence := k.view.current()
		if published == nil {
			return at, nil
		}
		state := s.stateOf(published, name)
		switch isStale, wasStale := slices.Contains(state.Flags, wire.Stale), told[FlagEvent][wire.Stale] != ""; {
		case isStale && !wasStale && s.settling():
			return at, nil
		case wasStale && !isStale && k.id() == last.Incarnation && state.N == last.N:
			// Its new row is not yet in the answer, or the present has stepped back behind a backlog.
			state.Flags = append(slices.Clip(state.Flags), wire.Stale)
		}
		events = slices.Concat(s.watchEvents(&state, told[WatchEvent]), flagEvents(&state, told[FlagEvent]))
		if verdict, ok := s.verdictEvent(&state, k.judged.Load(), told[VerdictEvent][""]); ok {
			events = append(events, verdict)
		}
		return announce.Mark{Incarnation: k.id(), N: state.N, Sequence: sequence}, events
	})
}

func (p *plan) watchEvents(state *wire.KeyState, told map[string]string) (events []Event) {
	for name := range told {
		if p.watches[name] == nil { // It has left the config.
			events = append(events, Event{Kind: WatchEvent, Name: name, State: Cleared, N: state.N})
		}
	}
	stale := slices.Contains(state.Flags, wire.Stale)
	for name, probability := range state.Watch {
		e := Event{Kind: WatchEvent, Name: name}
		switch held := told[name] != ""; {
		case !held && probability > watchHolds && state.N > 0 && !stale:
			e.State = Holds
		case held && (probability < watchClears || stale):
			e.State = Cleared
		default:
			continue
		}
		e.N, e.Flags, e.Condition, e.Probability = state.N, state.Flags, p.spec.Watch[name], new(probability)
		for _, quantity := range slices.Concat(state.Parameters, state.Report) {
			if slices.ContainsFunc(p.watches[name].Uses, func(use formula.Use) bool { return use.Field == quantity.Name }) {
				e.Parameters = append(e.Parameters, quantity)
			}
		}
		events = append(events, e)
	}
	slices.SortFunc(events, func(a, b Event) int { return cmp.Compare(a.Name, b.Name) })
	return events
}

var monitorFlags = []string{wire.DependentRows, wire.CentralCondition, wire.ReferenceBeaten}

func flagEvents(state *wire.KeyState, told map[string]string) (events []Event) {
	add := func(flag, newState string) {
		n := state.N
		if slices.Contains(monitorFlags, flag) {
			if state.Monitor == nil { // A restored key has yet to be assessed.
				return
			}
			n = state.Monitor.N
		}
		events = append(events, Event{Kind: FlagEvent, Name: flag, State: newState, N: n, Meaning: wire.Explain(flag)})
	}
	for _, flag := range sortedKeys(told) {
		if !slices.Contains(state.Flags, flag) {
			add(flag, Cleared)
		}
	}
	for _, flag := range state.Flags {
		if told[flag] == "" {
			add(flag, Raised)
		}
	}
	return events
}

// A judgement is a key's verdict at its last comparison.
type judgement struct {
	verdict   Verdict // Empty without a baseline.
	always    *Interval
	n         int64
	baseline  string
	baselineN int64
}

func (g *group) judgement(m *marginal, spec CompareSpec) *judgement {
	j := &judgement{n: m.N}
	if j.always, j.verdict = g.judge(m, spec); j.verdict != "" {
		j.baseline, j.baselineN = g.baseline.Key, g.baseline.N
	}
	return j
}

func (p *plan) verdictEvent(state *wire.KeyState, j *judgement, told string) (_ Event, differs bool) {
	if p.Compare == nil {
		j = &judgement{n: state.N}
	} else if j == nil {
		return Event{}, false
	}
	was, is := cmp.Or(Verdict(told), Undecided), cmp.Or(j.verdict, Undecided)
	// An interval wavers as its end passes 0, so a verdict is withdrawn only when even its middle half does not bear it out.
	if is == was || is == Undecided && j.always != nil && verdictOn(middleHalf(*j.always), *p.Compare) == was {
		return Event{}, false
	}
	return Event{Kind: VerdictEvent, State: string(is), N: j.n, Flags: state.Flags, Baseline: j.baseline, BaselineN: j.baselineN, Always: j.always}, true
}

func middleHalf(i Interval) Interval {
	quarter := (i.High - i.Low) / 4
	return Interval{Low: i.Low + quarter, High: i.High - quarter}
}
