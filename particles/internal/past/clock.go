package past

import (
	"math"

	"example.com/gibbs/particles/loss"
)

// A Doubt is what a log's clock knows of jumps. A row that is dated far ahead is logged at the present clock,
// and gets its own time, and moves the clock, only if the next row bears it out.
type Doubt struct {
	Doubted bool    // The last row waits for the next. The first row always does.
	Ahead   float64 // Its own time.
	Step    float64 // How far the clock last moved.
}

// reach returns how far one row may move the clock: too little to cost the past most of its weight, or
// on a sparse stream a few times the last step.
func (l *Log) reach() float64 {
	const windowShare, steps = 1.0 / 8, 4
	if l.schema.TrustTimes {
		return math.Inf(1)
	}
	return max(l.schema.HalfLife, windowShare*l.schema.Window, steps*l.Step)
}

// stamp advances the clock for a row with this time, and returns the row's own clock.
func (l *Log) stamp(time float64) float64 {
	if l.Doubted {
		l.resolve(time)
	}
	switch {
	case len(l.Tail) == 0:
		l.Clock, l.Doubt = time, Doubt{Doubted: !l.schema.TrustTimes, Ahead: time}
	case time <= l.Clock:
		return time
	case time-l.Clock > l.reach():
		l.Doubted, l.Ahead = true, time
	default:
		l.Step, l.Clock = time-l.Clock, time
	}
	return l.Clock
}

// resolve judges the doubted row by the time of the next.
func (l *Log) resolve(next float64) {
	if next >= l.Ahead-l.reach() {
		l.Step, l.Clock = l.Ahead-l.Clock, l.Ahead
	} else if l.Len() == 1 {
		l.Clock = next
	}
	l.Doubted, l.Tail[len(l.Tail)-1] = false, l.Clock
}

// Rewind takes back every Append since a copy of the log was made.
func (l *Log) Rewind(to Log) {
	if *l = to; l.Doubted {
		l.Tail[len(l.Tail)-1] = l.Clock
	}
}

// tooLate reports whether a row with this clock of its own would weigh nothing, now or ever.
func (l *Log) tooLate(own float64) bool {
	s := l.schema
	return own < l.Floor || s.Forgets() && l.Clock-own > ForgetAfter*s.HalfLife || s.Window > 0 && l.Clock-own >= s.Window
}

// Latest returns the largest clock of some logged rows, or 0 if they have none.
func (s *Schema) Latest(rows loss.Rows) float64 {
	if s.Time == None {
		return s.ClockOf(rows, rows.Len()-1)
	}
	latest := math.Inf(-1)
	for i := range rows.Len() {
		if clock := s.ClockOf(rows, i); clock > latest {
			latest = clock
		}
	}
	return latest
}
