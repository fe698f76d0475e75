package model

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"sync"

	"example.com/gibbs/internal/rows"
	"example.com/gibbs/model/internal/formula"
	"example.com/gibbs/model/internal/schedule"
	"example.com/gibbs/particles"
)

// A Reason says why a row was rejected. The values are stable.
type Reason string

// The reasons.
const (
	ReasonSyntax     Reason = "syntax"     // Not a JSON object, or not UTF-8.
	ReasonTooLarge   Reason = "too_large"  // Over the limit on a row's size or depth.
	ReasonMissing    Reason = "missing"    // A field is absent, null, empty or NaN.
	ReasonValue      Reason = "value"      // A field is not a finite number, a time or text.
	ReasonExpression Reason = "expression" // Where or derive failed on the row.
	ReasonDomain     Reason = "domain"     // The loss is not defined on the row.
	ReasonImpossible Reason = "impossible" // No particle can explain the row.
	ReasonKey        Reason = "key"        // The key is too long, or not UTF-8.
	ReasonMaxKeys    Reason = "max_keys"   // The key is new, and there is no room for it.
	ReasonMaxLevels  Reason = "max_levels" // A level of a category is new, and there is no room for it.
	ReasonMisrouted  Reason = "misrouted"  // The row is in the stream of another partition than its key's.
	ReasonTime       Reason = "time"       // The row is dated over a day ahead.
)

var reasons = [...]Reason{
	ReasonSyntax, ReasonTooLarge, ReasonMissing, ReasonValue, ReasonExpression,
	ReasonDomain, ReasonImpossible, ReasonKey, ReasonMaxKeys, ReasonTime, ReasonMaxLevels, ReasonMisrouted,
}

// A Rejection tells of a row that changed nothing. As JSON it is under 4 KiB.
type Rejection struct {
	Model    string `json:"model"`
	Key      string `json:"key,omitempty"` // If the row got that far.
	Sequence uint64 `json:"sequence"`      // Of its message.
	Position int    `json:"position"`      // The row in the message, or the line in the file, from 1.
	Reason   Reason `json:"reason"`
	Field    string `json:"field,omitempty"`
	Detail   string `json:"detail"`
}

// A refusal is a cause for rejection that this package found.
type refusal struct {
	reason Reason
	error
}

func (r refusal) Unwrap() error { return r.error }

func reasonOf(err error) Reason {
	if own, ok := errors.AsType[refusal](err); ok {
		return own.reason
	}
	if _, ok := errors.AsType[*formula.Error](err); ok {
		return ReasonExpression
	}
	switch {
	case errors.Is(err, rows.ErrMissing):
		return ReasonMissing
	case errors.Is(err, rows.ErrSyntax):
		return ReasonSyntax
	case errors.Is(err, rows.ErrLimit):
		return ReasonTooLarge
	case errors.Is(err, particles.ErrImpossible):
		return ReasonImpossible
	case errors.Is(err, particles.ErrLevels):
		return ReasonMaxLevels
	case errors.Is(err, particles.ErrBadRow):
		return ReasonDomain
	}
	return ReasonValue
}

// tellRejection notes a bad row, and tells the user's callback of it.
func (s *Set) tellRejection(key string, at schedule.Origin, cause error) {
	if s.life.Err() != nil {
		return
	}
	r := Rejection{Model: s.Name, Key: key, Sequence: at.Sequence, Position: int(at.Position), Reason: reasonOf(cause)}
	if placed, ok := errors.AsType[*rows.Error](cause); ok {
		r.Field, cause = clip(placed.Field, 64), placed.Err
	}
	r.Key, r.Detail = clip(r.Key, MaxKeyBytes), clip(cause.Error(), 300)
	s.latestRejections.add(r)
	if s.options.onReject != nil {
		s.rejecting.Lock()
		defer s.rejecting.Unlock()
		s.options.onReject(r)
	}
}

const keptRejections = 5

// latestRejections keeps the last rejection for each of the latest causes, newest first.
type latestRejections struct {
	mu   sync.Mutex
	list []Rejection
}

func (l *latestRejections) add(r Rejection) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.list = slices.DeleteFunc(l.list, func(old Rejection) bool { return old.Reason == r.Reason && old.Field == r.Field })
	l.list = slices.Insert(l.list[:min(len(l.list), keptRejections-1)], 0, r)
}

func (l *latestRejections) read() []Rejection {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.list)
}

// mergeRejections does the same for what several partitions have kept.
func mergeRejections(all []Rejection) []Rejection {
	slices.SortStableFunc(all, func(a, b Rejection) int {
		return cmp.Or(cmp.Compare(a.Sequence, b.Sequence), cmp.Compare(a.Position, b.Position))
	})
	var latest latestRejections
	for _, r := range all {
		latest.add(r)
	}
	return latest.list
}

// clip returns at most the first n bytes of text, as valid UTF-8.
func clip(text string, n int) string { return strings.ToValidUTF8(text[:min(n, len(text))], "") }
