// Package change finds the rows at which a stream stops being as it was.
//
// Each row gets a few bounded scores: for the level, the spread and the two tails of its residual, and for the
// loss's slope along each parameter. For m = 16, 32, 64, 96, 128, … the latest m rows are compared with the rest
// since the last change, allowing for the stream's own bursts. Sums over blocks of doubling length make that
// a constant cost per row.
//
// The package changes only its own [Detector]. It reads rows through a [Source], in whole cells, so that
// nothing depends on how they were batched.
package change

import (
	"math/bits"
	"slices"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/particles/internal/work"
)

const (
	CellRows      = 16   // Rows that are scored together.
	ReferenceRows = 1024 // The most rows that a yardstick is fitted to, and that a Source must give again.

	firstReference = 2 * CellRows
	levels         = 14 // The longest block has 131,072 rows.
	never          = 1 << 61
	keptBlocks     = 3 // Of each level.
)

// A Source measures rows, by their numbers.
type Source interface {
	// Fit returns the present fit, in a form that Read understands.
	Fit(w *work.Space) []float64
	// Read measures the rows [from, to) at a fit.
	Read(w *work.Space, fit []float64, from, to int64) Reading
	// Clock returns a row's time.
	Clock(row int64) float64
}

// A Detector follows one stream. Its zero value, with Roles set, is at the start.
type Detector struct {
	Roles []Role // Of a Reading's side columns.

	Count int64   // Changes found.
	Start int64   // The first row since the last,
	Clock float64 // and its time.

	Seen    int64 // Rows before this have been judged.
	Cells   int64 // Those that are compared, which end at Seen. None while there is no yardstick.
	RefitAt int64 // The age since Start at which the yardstick is next fitted.

	Fit    []float64 // At which rows are read.
	Values []float64 // The yardstick, the bursts, and the summed scores of the cells.
	Blocks []float64 // For each level, the summed scores of its last blocks, each followed by its first row's time.
}

// sizes returns the length of Values, and that of each level in Blocks.
func (d *Detector) sizes() (values, level int) {
	k := len(d.Roles)
	return yardstickSize(k) + burstsSize(rankScores+k) + scoreCount(k), keptBlocks * (scoreCount(k) + 1)
}

// MostValues returns the number of float64s that a detector with so many side columns may come to hold.
func MostValues(columns int) int {
	values, level := (&Detector{Roles: make([]Role, columns)}).sizes()
	return values + levels*level
}

// Consistent reports whether a detector that was read has the shapes that the code relies on.
func (d *Detector) Consistent(rows int64) bool {
	values, level := d.sizes()
	shaped := len(d.Values) == values && len(d.Blocks) == level*min(levels, bits.Len64(uint64(d.Cells)))
	return (d.Cells == 0 && (len(d.Values) == 0 || len(d.Values) == values) || shaped) && d.Seen%CellRows == 0 &&
		d.Cells <= rows && slices.IsSorted([]int64{0, d.Cells * CellRows, d.Seen, rows, d.Seen + CellRows - 1}) && 0 <= d.Start && d.Start <= rows
}

func (d *Detector) judge() judge {
	k := len(d.Roles)
	rest := d.Values[yardstickSize(k):]
	return judge{yardstickIn(d.Values, d.Roles), rest[:burstsSize(rankScores+k)], rest[burstsSize(rankScores+k):], float64(d.Cells * CellRows)}
}

// Advance judges the whole cells among the rows before end. It stops early, and returns true, at a change.
func (d *Detector) Advance(w *work.Space, from Source, end int64) (changed bool) {
	for end -= end % CellRows; d.Seen < end && !changed; {
		mark := w.Mark()
		refit := d.Start + max(d.RefitAt, firstReference)
		refit = max(d.Seen+CellRows, (refit+CellRows-1)/CellRows*CellRows)
		if stop := min(end, refit); d.Cells == 0 {
			d.Seen = stop
		} else {
			changed = d.compare(w, from, stop)
		}
		if !changed && d.Seen == refit {
			changed = d.refit(w, from)
		}
		w.Release(mark)
	}
	return changed
}

// compare adds cells, and tests the latest rows after each.
func (d *Detector) compare(w *work.Space, from Source, end int64) bool {
	j, first := d.judge(), d.Seen
	reading, block := from.Read(w, d.Fit, first, end), w.Take(j.scores()+1)
	for d.Seen < end {
		at := int(d.Seen - first)
		j.sum(block, reading.slice(at, at+CellRows))
		block[j.scores()] = from.Clock(d.Seen)
		d.Seen += CellRows
		suspect := false
		for level := range d.push(&j, block) {
			if d.Cells>>level >= keptBlocks {
				j.bursts.learn(level, d.block(&j, level, 1), d.block(&j, level, 2))
			}
			d.splits(&j, level, block, func(s split) { suspect = suspect || s.evidence > threshold })
		}
		if suspect && d.locate(w, from, &j, j.each(w, from.Read(w, d.Fit, d.Seen-d.recent(), d.Seen))) {
			return true
		}
	}
	return false
}

// recent returns the number of compared rows that can be read again.
func (d *Detector) recent() int64 { return min(ReferenceRows, d.Cells*CellRows) }

// block returns one of a level's last blocks, counted back from the latest.
func (d *Detector) block(j *judge, level, back int) []float64 {
	size, place := j.scores()+1, int((d.Cells>>level-int64(back))%keptBlocks)
	return d.Blocks[(level*keptBlocks+place)*size:][:size]
}

// push adds a cell, and returns the number of levels at which that completes a block.
func (d *Detector) push(j *judge, cell []float64) (completed int) {
	d.Cells++
	j.rows += CellRows
	floats.Add(j.total, cell[:len(j.total)])
	completed = min(levels, 1+bits.TrailingZeros64(uint64(d.Cells)))
	if short := completed*keptBlocks*len(cell) - len(d.Blocks); short > 0 {
		d.Blocks = append(d.Blocks, make([]float64, short)...)
	}
	copy(d.block(j, 0, 0), cell)
	for level := 1; level < completed; level++ {
		joined, earlier, later := d.block(j, level, 0), d.block(j, level-1, 1), d.block(j, level-1, 0)
		copy(joined, earlier)
		floats.Add(joined[:len(j.total)], later[:len(j.total)])
	}
	return completed
}

// splits visits those before the last blocks of a level that has just completed one. It overwrites sums.
func (d *Detector) splits(j *judge, level int, sums []float64, visit func(split)) {
	blocks := min(keptBlocks, d.Cells>>level/2)
	if level == 0 { // Two cells wait for the next level, which halves the cost of the tests.
		blocks = min(blocks, 1)
	}
	for back := range int(blocks) {
		block, rows := d.block(j, level, back), int64(back+1)*CellRows<<level
		if back == 0 {
			copy(sums, block)
		} else {
			floats.Add(sums, block[:len(sums)])
		}
		if back > 0 || level <= 1 { // The level below has tested one block as two of its own.
			visit(split{rows, block[len(j.total)], j.evidence(sums, float64(rows))})
		}
	}
}

// locate looks for the best split: before each of the recent rows, whose scores it is given, and before longer blocks.
func (d *Detector) locate(w *work.Space, from Source, j *judge, scores []float64) bool {
	var splits []split
	note := func(s split) {
		if s.evidence > 0 {
			splits = append(splits, s)
		}
	}
	sums := w.Zeros(j.scores())
	for rows := int64(1); rows <= d.recent(); rows++ {
		floats.Add(sums, scores[len(scores)-int(rows)*len(sums):][:len(sums)])
		note(split{rows, from.Clock(d.Seen - rows), j.evidence(sums, float64(rows))})
	}
	for level := range min(levels, 1+bits.TrailingZeros64(uint64(d.Cells))) {
		d.splits(j, level, sums, note)
	}
	chosen, ok := choose(splits)
	if ok {
		d.Count, d.Start, d.Clock = d.Count+1, d.Seen-chosen.rows, chosen.clock
		d.Cells, d.RefitAt, d.Blocks = 0, 0, d.Blocks[:0]
	}
	return ok
}

// refit fits the yardstick to the latest rows, at the present fit, and starts the comparison again from them.
// It also tries every split among them, which finds the end of an incident that was over before it had a yardstick.
func (d *Detector) refit(w *work.Space, from Source) bool {
	if d.Values == nil {
		values, _ := d.sizes()
		d.Values = make([]float64, values)
	}
	age := d.Seen - d.Start
	switch {
	case age < ReferenceRows:
		d.RefitAt = 2 * age
	case len(d.Roles) > 0: // Only the fit can still improve.
		d.RefitAt = 8 * age
	default: // The ranks do not depend on the fit.
		d.RefitAt = never
	}
	d.Fit, d.Cells, d.Blocks = append(d.Fit[:0], from.Fit(w)...), 0, d.Blocks[:0]
	j, first := d.judge(), d.Seen-min(age/CellRows*CellRows, ReferenceRows)
	reading, cell := from.Read(w, d.Fit, first, d.Seen), w.Take(j.scores()+1)
	scores := j.fit(w, reading)
	clear(j.total)
	for at := 0; at < len(reading.Main); at += CellRows {
		j.sum(cell, reading.slice(at, at+CellRows))
		cell[j.scores()] = from.Clock(first + int64(at))
		d.push(&j, cell)
	}
	return d.locate(w, from, &j, scores)
}
