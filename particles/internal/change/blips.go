package change

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

const (
	longestBlip   = ReferenceRows / 2
	leastPatience = 8 // With less, a change could be too short for its end to be found.
	mostPatience  = ReferenceRows * 3 / 4
	// Patience of n rows lasts for this many rows over n, since the more there is, the more it delays a true change.
	patienceMemory = 1 << 25
)

// blips knows whether the stream is prone to short departures, such as the stalls of a server. A change that is soon
// undone was one. They belong to the stream's law, so for a while after that, a change must be more than one of them.
type blips [3]float64

const (
	patience  = iota // The length of a run of rows that may be a blip,
	forgetAt         // until this row.
	direction        // In which the last change moved the level. It is 0 if that change undid another.
)

// admit reports whether a split is a change, and learns from it. It was found at a row, and lies so many rows
// after the last change. Sums are the running sums of the recent rows.
func (j *judge) admit(s split, sums []float64, row, gap int64) bool {
	b := j.blips
	if float64(row) >= b[forgetAt] {
		b[patience] = leastPatience
	}
	shift := (j.rows-float64(s.rows))/j.rows*j.total[level] - s.before[level]
	switch {
	case gap <= 2*ReferenceRows && shift*b[direction] < 0:
		if b[direction] = 0; gap <= longestBlip {
			b.wait(row, float64(min(2*gap+CellRows, mostPatience)))
		}
	case j.withoutBlip(s, sums, int(b[patience])) < threshold/2:
		b.wait(row, 0)
		return false
	default:
		b[direction] = shift
	}
	return true
}

// wait renews the patience from a row on, and raises it to at least so many rows.
func (b *blips) wait(row int64, rows float64) {
	b[patience] = max(b[patience], rows)
	b[forgetAt] = float64(row) + patienceMemory/b[patience]
}

// withoutBlip returns a split's evidence once the run of rows with the most unusual level has left its shorter side.
func (j *judge) withoutBlip(s split, sums []float64, rows int) float64 {
	size, earlier := len(j.total), j.rows-float64(s.rows)
	at, inLatest := max(0, len(sums)-int(s.rows+1)*size), float64(s.rows) <= earlier
	side := sums[at:]
	if !inLatest {
		side = sums[:at+size]
	}
	rows = min(rows, len(side)/size-1)
	first, most, usual := 0, 0.0, float64(rows)*j.total[level]/j.rows
	for i := 0; i+rows*size < len(side); i += size {
		if excess := math.Abs(side[i+rows*size+level] - side[i+level] - usual); excess > most {
			first, most = i, excess
		}
	}
	rest, before := *j, slices.Clone(s.before[:size])
	rest.total, rest.rows = slices.Clone(j.total), j.rows-float64(rows)
	run := floats.SubTo(make([]float64, size), side[first+rows*size:][:size], side[first:][:size])
	if floats.Sub(rest.total, run); !inLatest {
		floats.Sub(before, run)
		earlier -= float64(rows)
	}
	return rest.evidence(before, earlier)
}
