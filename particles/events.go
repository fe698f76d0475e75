package particles

import (
	"cmp"
	"errors"
	"slices"

	"example.com/gibbs/particles/internal/conjugate"
	"example.com/gibbs/particles/internal/smc"
)

// An Event counts the times that something costly happened to a posterior for one reason.
type Event struct {
	Kind  EventKind `json:"event"`
	Cause Cause     `json:"cause"`
	Count int64     `json:"count"`
}

// An EventKind is something costly that can happen to a posterior.
type EventKind string

// The kinds of event.
const (
	Restart EventKind = "restart" // The cloud was drawn afresh, and tempered to the posterior.
	Rebuild EventKind = "rebuild" // The whole history was read and folded afresh.
	Failure EventKind = "failure" // A restart did not reach the posterior, which is then flagged [Failed].
)

// A Cause says why an event happened. docs/sampler.md explains each.
type Cause string

// Error returns the cause's name.
func (c Cause) Error() string { return string(c) }

const (
	causeFar        Cause = "too_far"
	causeDegenerate Cause = "degenerate"
	causePrecision  Cause = "precision"
	causeImproper   Cause = "improper"
	causeMoving     Cause = "moving"
	causeFaded      Cause = "faded"
	causeMode       Cause = "other_mode"
	causeTail       Cause = "missed_tail"
	causeRetry      Cause = "retry"
	causeMisfit     Cause = "misfit"
	causeGrowth     Cause = "growth"
	causeForgetting Cause = "forgetting"
	causeRestart    Cause = "restart"
)

// PossibleEvents returns each kind of event with each cause that it can have, at a count of zero.
func PossibleEvents() (events []Event) {
	add := func(kind EventKind, causes ...Cause) {
		for _, cause := range causes {
			events = append(events, Event{Kind: kind, Cause: cause})
		}
	}
	add(Restart, causeFar, causeDegenerate, causePrecision, causeImproper, causeMoving, causeFaded, causeMode, causeTail, causeRetry)
	add(Rebuild, causeGrowth, causeMisfit, causeForgetting, causeRestart)
	add(Failure, causeFar, causeDegenerate, causePrecision, causeImproper)
	return events
}

// causeOf names why a part of the sampler gave up.
func causeOf(err error) Cause {
	switch {
	case errors.Is(err, smc.ErrBudget):
		return causeFar
	case errors.Is(err, smc.ErrDegenerate):
		return causeDegenerate
	case errors.Is(err, smc.ErrCollapsed):
		return causePrecision
	case errors.Is(err, conjugate.ErrImproper):
		return causeImproper
	}
	return Cause(err.Error())
}

// AddEvents adds counts to a total, and returns it as append does. A total has one entry for each kind
// and cause that has occurred, in the order of their names.
func AddEvents(total []Event, events ...Event) []Event {
	byName := func(a, b Event) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Cause, b.Cause)) }
	for _, e := range events {
		if i, found := slices.BinarySearchFunc(total, e, byName); found {
			total[i].Count += e.Count
		} else {
			total = slices.Insert(total, i, e)
		}
	}
	return total
}

// An eventLog is the total of a posterior's events since they were last taken.
type eventLog []Event

func (l *eventLog) add(kind EventKind, why error) { *l = AddEvents(*l, Event{kind, causeOf(why), 1}) }

// TakeEvents returns the events since the last call. They count work done, so they include those of
// snapshots and of refused rows, and they are not saved.
func (p *Posterior) TakeEvents() []Event {
	events := p.events
	p.events = nil
	return events
}
