// Package change finds the rows at which a stream stops being as it was.
//
// Each row gets a few bounded scores: for the level, the spread and the two tails of its residual, and for the
// loss's slope along each parameter. For m = 16, 32, 48, 64, 96, … the latest m rows are compared with the rest
// since the last change, allowing for the stream's own bursts and blips. Running sums, kept at the starts of blocks
// of doubling length, make that a constant cost per row.
//
// The package changes only its own [Detector]. It reads rows through a [Source], in whole cells, so that
// nothing depends on how they were batched.
package change

import (
	"math/bits"
	"slices"

	"example.com/gibbs/particles/internal/work"
)

const (
	CellRows      = 16   // Rows that are scored together.
	ReferenceRows = 1024 // The most rows that a yardstick is fitted to, and that a Source must give again.

	firstReference = 2 * CellRows
	levels         = 15 // The longest split has 524,288 rows.
	wildRows       = 4  // In the tails of one cell, which one in thirty has by chance.
	never          = 1 << 61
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
	Values []float64 // The yardstick, the bursts, the blips, and the summed scores of the cells.
	Blocks []float64 // Those sums where each level's last two blocks began, each followed by the time of that row.
}

// sizes returns the length of Values, and that of each level in Blocks.
func (d *Detector) sizes() (values, level int) {
	k := len(d.Roles)
	return yardstickSize(k) + burstsSize(rankScores+k) + len(blips{}) + scoreCount(k), 2 * (scoreCount(k) + 1)
}

// MostValues returns the number of float64s that a detector with so many side columns may come to hold.
func MostValues(columns int) int {
	values, level := (&Detector{Roles: make([]Role, columns)}).sizes()
	return values + levels*level
}

// Consistent reports whether a detector that was read has the shapes that the code relies on.
func (d *Detector) Consistent(rows int64) bool {
	values, level := d.sizes()
	if len(d.Values) != values {
		return len(d.Values) == 0 && d.Cells == 0 && len(d.Blocks) == 0 && d.placed(rows)
	}
	wait := d.judge().blips[patience]
	return d.placed(rows) && len(d.Blocks) == level*d.levels() && 0 <= wait && wait <= mostPatience
}

func (d *Detector) placed(rows int64) bool {
	return d.Seen%CellRows == 0 && 0 <= d.Cells && d.Cells <= rows && 0 <= d.Start && d.Start <= rows &&
		slices.IsSorted([]int64{d.Cells * CellRows, d.Seen, rows, d.Seen + CellRows - 1})
}

func (d *Detector) judge() judge {
	k, values := len(d.Roles), cursor(d.Values)
	return judge{
		yardstickIn(&values, d.Roles), values.next(burstsSize(rankScores + k)), (*blips)(values.next(len(blips{}))),
		values, float64(d.Cells * CellRows),
	}
}

// A cursor hands out the parts of a slice in turn.
type cursor []float64

func (c *cursor) next(n int) (part []float64) {
	part, *c = (*c)[:n], (*c)[n:]
	return part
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
	reading := from.Read(w, d.Fit, first, end)
	for d.Seen < end {
		outlying := d.push(&j, &reading, int(d.Seen-first), from.Clock(d.Seen))
		d.Seen += CellRows
		round := bits.TrailingZeros64(uint64(d.Cells))
		for level := 0; level <= round && level < burstLevels && d.Cells > 2<<level; level++ {
			if level < round || j.bursts.young(level) {
				j.bursts.learn(level, d.before(&j, d.Cells-2<<level), d.before(&j, d.Cells-1<<level), j.total)
			}
		}
		if d.suspects(&j, round, outlying >= wildRows) && d.locate(w, from, &j) {
			return true
		}
	}
	return false
}

// A block of level l begins at each odd multiple of 2^l cells, and at the top level at every multiple.
func levelAt(cell int64) int { return min(bits.TrailingZeros64(uint64(cell)), levels-1) }

// levels returns the number at which a block has begun. None begins at the first cell.
func (d *Detector) levels() int { return min(bits.Len64(uint64(max(d.Cells-1, 0))), levels) }

// before returns the summed scores of the cells before one, then its time. One of its level's last two blocks must begin there.
func (d *Detector) before(j *judge, cell int64) []float64 {
	level, size := levelAt(cell), len(j.total)+1
	return d.Blocks[(2*level+int(cell>>min(level+1, levels-1)&1))*size:][:size]
}

// push adds the cell that begins at a row of a reading, and returns how many of its rows lie in a tail.
func (d *Detector) push(j *judge, r *Reading, at int, clock float64) (outlying int) {
	cell := d.Cells
	d.Cells, j.rows = cell+1, j.rows+CellRows
	if short := 2*d.levels()*(len(j.total)+1) - len(d.Blocks); short > 0 {
		d.Blocks = append(d.Blocks, make([]float64, short)...)
	}
	if cell > 0 {
		sums := d.before(j, cell)
		sums[copy(sums, j.total)] = clock
	}
	return j.add(j.total, r, at, at+CellRows)
}

// starts returns the cells at which the third and fourth latest blocks of 2^level cells began.
func (d *Detector) starts(level int) [2]int64 {
	latest := (d.Cells - 1) >> level
	return [2]int64{(latest - 2) << level, (latest - 3) << level}
}

// suspects tests the splits that are due when the cells are a multiple of 2^round. A level's turn comes every
// 2^(2 + level/3) cells, so long splits are tested many times in their own length, at little cost. A wild cell has the
// shortest tested at once.
func (d *Detector) suspects(j *judge, round int, wild bool) bool {
	suspect := func(cell int64) bool {
		return cell > 0 && j.evidence(d.before(j, cell), float64(cell*CellRows)) > threshold
	}
	due := min(3*round-3, levels-1)
	if wild {
		if suspect(d.Cells-1) || suspect(d.Cells-2) {
			return true
		}
		due = max(due, 1)
	}
	for level := range due {
		if starts := d.starts(level); suspect(starts[0]) || suspect(starts[1]) {
			return true
		}
	}
	return false
}

// locate looks for the best split: before each of the rows that can be read again, and before longer blocks.
func (d *Detector) locate(w *work.Space, from Source, j *judge) bool {
	defer w.Release(w.Mark())
	recent := min(ReferenceRows, d.Cells*CellRows)
	sums := j.running(w, from.Read(w, d.Fit, d.Seen-recent, d.Seen))
	chosen, ok := choose(d.splits(from, j, sums))
	if !ok || !j.admit(chosen, sums, d.Seen, d.Seen-chosen.rows-d.Start) {
		return false
	}
	d.Count, d.Start, d.Clock = d.Count+1, d.Seen-chosen.rows, chosen.clock
	d.Cells, d.RefitAt, d.Blocks = 0, 0, d.Blocks[:0]
	return true
}

// splits returns those that have some evidence, given the running sums before each recent row and after the last.
func (d *Detector) splits(from Source, j *judge, sums []float64) (splits []split) {
	note := func(before []float64, earlier, clock float64) {
		if evidence := j.evidence(before, earlier); evidence > 0 {
			splits = append(splits, split{int64(j.rows - earlier), clock, evidence, before})
		}
	}
	recent := len(sums)/len(j.total) - 1
	for i := range recent {
		note(sums[i*len(j.total):], j.rows-float64(recent-i), from.Clock(d.Seen-int64(recent-i)))
	}
	for level := range levels - 1 {
		for _, cell := range d.starts(level) {
			if cell > 0 && (d.Cells-cell)*CellRows > ReferenceRows {
				before := d.before(j, cell)
				note(before, float64(cell*CellRows), before[len(j.total)])
			}
		}
	}
	return splits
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
	reading, suspect := from.Read(w, d.Fit, first, d.Seen), false
	j.fit(w, &reading)
	clear(j.total)
	size := len(j.total)
	sums := w.Take(len(reading.Main) / CellRows * size)
	for at := 0; at < len(reading.Main); at += CellRows {
		copy(sums[at/CellRows*size:], j.total)
		d.push(&j, &reading, at, from.Clock(first+int64(at)))
	}
	for cell := 1; cell < int(d.Cells) && !suspect; cell++ { // A split within a cell may have far more evidence than one at its edge.
		suspect = j.worthWeighing(sums[cell*size:], float64(cell*CellRows))
	}
	return suspect && d.locate(w, from, &j)
}
