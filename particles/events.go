package particles

import (
	"errors"
	"slices"

	"example.com/gibbs/particles/internal/conjugate"
	"example.com/gibbs/particles/internal/smc"
)

// An Event counts the times that something costly happened to a posterior for one reason.
type Event struct {
	Kind  EventKind
	Cause Cause
	Count int64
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
	causeAlpha      Cause = "alpha"
	causeMode       Cause = "other_mode"
	causeTail       Cause = "missed_tail"
	causeRetry      Cause = "retry"
	causeMisfit     Cause = "misfit"
	causeGrowth     Cause = "growth"
	causeForgetting Cause = "forgetting"
	causeRestart    Cause = "restart"
)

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

// An eventLog has one entry for each kind and cause that has occurred.
type eventLog []Event

func (l *eventLog) add(kind EventKind, why error) {
	cause := causeOf(why)
	if i := slices.IndexFunc(*l, func(e Event) bool { return e.Kind == kind && e.Cause == cause }); i >= 0 {
		(*l)[i].Count++
	} else {
		*l = append(*l, Event{kind, cause, 1})
	}
}

// TakeEvents returns the events since the last call. They count work done, so they include those of
// snapshots and of refused rows, and they are not saved.
func (p *Posterior) TakeEvents() []Event {
	events := p.events
	p.events = nil
	return events
}
