package wire

import "time"

// An EventKind says what an [Event] is about.
type EventKind string

// The kinds of event.
const (
	WatchEvent    EventKind = "watch"
	FlagEvent     EventKind = "flag"
	VerdictEvent  EventKind = "verdict"
	ChangeEvent   EventKind = "change"
	SurpriseEvent EventKind = "surprise"
)

// EventKinds lists them all.
var EventKinds = []EventKind{WatchEvent, FlagEvent, VerdictEvent, ChangeEvent, SurpriseEvent}

// The states of a watch and of a flag. That of a verdict is a [Verdict].
const (
	Holds   = "holds"
	Raised  = "raised"
	Cleared = "cleared"
)

// An Event announces that something has happened to one key.
type Event struct {
	ID    string    `json:"id"` // The same in each delivery.
	Time  time.Time `json:"time"`
	Model string    `json:"model"`
	Key   string    `json:"key"`
	Kind  EventKind `json:"kind"`
	Name  string    `json:"name,omitzero"`  // Of the watch or the flag.
	State string    `json:"state,omitzero"` // The new state of the watch, the flag or the verdict.

	N           int64    `json:"n"`                 // The key's observations so far.
	Sequence    uint64   `json:"sequence,omitzero"` // The input message that held the last of them, if that is known.
	Incarnation uint64   `json:"incarnation"`       // It changes when a key expires and begins again.
	Flags       []string `json:"flags,omitempty"`   // The key's, beside a watch or a verdict.
	Expired     bool     `json:"expired,omitzero"`  // The state ended because the key did.

	// Of a watch.
	Condition   string     `json:"condition,omitzero"`
	Probability *Number    `json:"probability,omitzero"`
	Parameters  Parameters `json:"parameters,omitempty"` // The parameters and reports that the condition reads.

	// Of a flag.
	Meaning string `json:"meaning,omitzero"`

	// Of a verdict.
	Baseline  string    `json:"baseline,omitzero"` // The whole key.
	BaselineN int64     `json:"baseline_n,omitzero"`
	Always    *Interval `json:"always,omitzero"`

	// Of a change. N is the row at which it was found.
	Change *Change `json:"change,omitzero"`

	// Of a surprise. N and Sequence are those of its row.
	Surprise *Number    `json:"surprise,omitzero"`
	Row      *ScoredRow `json:"row,omitzero"`

	// Skipped counts the changes or surprises that a storm has kept from being announced since the last one, over all keys.
	Skipped int64 `json:"skipped,omitzero"`
}

// A ScoredRow sets a row's target beside what was expected of it. The quantiles are undefined for a label.
type ScoredRow struct {
	Position int64  `json:"position"` // In its message, from 1.
	Target   Number `json:"target"`
	Fitted   Number `json:"fitted"`
	Q05      Number `json:"q05"`
	Q50      Number `json:"q50"`
	Q95      Number `json:"q95"`
}
