package calibrate

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// shortPast is the most rows for which a pass at each measurement is cheaper than keeping slopes.
const shortPast = 512

// slopes describe independent units of the rows: batches or single rows. Each unit has a level and a slope
// of its α·loss, less its share of their totals. A slope, in whitened coordinates, is also how far the unit
// pulls the posterior mean.
type slopes struct {
	table    loss.Points // A column of levels, then one for each coordinate.
	exposure []float64   // Of each unit.
	decay    []float64   // Of each batch. Nil for rows.
}

func (s *slopes) levels() []float64      { return s.table.Parameter(0) }
func (s *slopes) column(j int) []float64 { return s.table.Parameter(1 + j) }
func (s *slopes) dim() int               { return work.Dim(s.table) - 1 }

// along returns the slopes along a direction.
func (s *slopes) along(w *work.Space, direction []float64) []float64 {
	series := w.Zeros(s.table.N)
	for j, share := range direction {
		if share != 0 {
			floats.AddScaled(series, share, s.column(j))
		}
	}
	return series
}

// transform makes column j the slopes along direction j.
func (s *slopes) transform(w *work.Space, directions loss.Points) {
	defer w.Release(w.Mark())
	old := slopes{table: loss.Points{Values: w.Clone(s.table.Values), N: s.table.N}}
	for j := range s.dim() {
		mark := w.Mark()
		copy(s.column(j), old.along(w, directions.Parameter(j)))
		w.Release(mark)
	}
}

// centre takes each unit's share of the total from every column, and multiplies what is left by scale.
// A column in which only rounding error is left becomes zero.
func (s *slopes) centre(scale float64) {
	const rounding = 1e-12
	size := floats.Norm(s.levels(), 2)
	for j := range work.Dim(s.table) {
		column := s.table.Parameter(j)
		noise := rounding * (size + floats.Norm(column, 2))
		subtractShares(column, s.exposure)
		if floats.Norm(column, 2) > noise {
			floats.Scale(scale, column)
		} else {
			clear(column)
		}
	}
}

// faded reports whether the slopes along a direction are mostly those of rows that are all but forgotten, as when
// a category has stopped arriving. Their sampling variance falls with their weight, which is no reason to be surer.
func (s *slopes) faded(w *work.Space, direction []float64) bool {
	const forgotten = 0.1 // The mean decay of the information, which is 1/2 on a steady stream.
	var information, decayed float64
	x := s.along(w, direction)
	for k, decay := range s.decay {
		information, decayed = information+x[k]*x[k]/decay, decayed+x[k]*x[k]
	}
	return decayed < forgotten*information
}

// deleteOne turns each unit's slopes into the shift of the mean when that unit is left out, as the jackknife does.
// A unit with most of the exposure pulls the fit to itself, which hides its error.
func (s *slopes) deleteOne() {
	const mostLeverage = 0.999
	total := floats.Sum(s.exposure)
	for k, exposure := range s.exposure {
		for j := range s.dim() {
			s.column(j)[k] *= (1 - 1/float64(len(s.exposure))) / (1 - min(exposure/total, mostLeverage))
		}
	}
}

// A survey is one look at the rows from a cloud's bulk.
type survey struct {
	*Subject
	objective *past.Objective
	basis     smc.Whitening
	sloper    summary
	toBasis   loss.Points // The basis's axes, in the whitened coordinates of the sloper.
}

// survey returns the batches' slopes. It makes a pass over the rows unless the kept slopes still serve.
func (s *State) survey(w *work.Space, of *Subject, bulk *smc.Cloud, basis smc.Whitening) (survey, slopes) {
	o, batches, probes := s.Batches.objective, s.Batches, s.Probes
	pass := o.Sufficient == nil && (!probes.serve(w, of, basis) || !num.AllFinite(batches.Values))
	if pass {
		probes, batches = newProbes(w, bulk, basis, of.Rows.Len()), newBatches(o)
	} else if o.Sufficient != nil {
		probes = newProbes(w, bulk, basis, 8*int64(batches.len())) // A statistic costs as much as several rows.
	}
	v := survey{of, o, basis, probes.sloper(w, o, s.link), probes.Basis.Ratio(w, basis)}
	if pass {
		room := work.Reuse[[]float64](w)
		batches.Values = (*room)[:0]
		batches.addPast(w, v.sloper, of.Rows, of.Totals.Span)
		*room, *s = batches.Values, NewState(o, s.link)
		if of.Rows.Len() > shortPast {
			s.Batches, s.Probes = batches, probes.clone()
			s.Batches.Values = slices.Clone(batches.Values)
		}
	}
	return v, v.ofBatches(w, &batches)
}

// ofBatches returns the slopes of the batches that have any weight, not yet centred.
func (v *survey) ofBatches(w *work.Space, b *Batches) slopes {
	o, filled := b.objective, 0
	for k := range b.len() {
		if b.at(k)[recordExposure] > 0 {
			filled++
		}
	}
	s := slopes{w.Points(filled, 1+v.basis.Dim()), w.Take(filled)[:0], w.Take(filled)[:0]}
	fitted := w.Take(1 + v.basis.Dim())
	for k := range b.len() {
		record := b.at(k)
		if !(record[recordExposure] > 0) {
			continue
		}
		if o.Sufficient == nil {
			copy(fitted, record[recordHeader:])
		} else {
			clear(fitted)
			v.sloper.(*regression).addStatistic(w, fitted, record[recordHeader:])
		}
		decay := o.Decay(v.Totals.Clock - record[recordClock])
		floats.Scale(decay, fitted)
		work.CopyPoint(s.table, len(s.exposure), loss.Points{Values: fitted, N: 1}, 0)
		s.exposure, s.decay = append(s.exposure, decay*record[recordExposure]), append(s.decay, decay)
	}
	if filled > 0 {
		s.transform(w, v.toBasis)
	}
	return s
}

// ofRows returns the centred slopes of single observations, from the reservoir. They are scaled so that
// their squares sum to what all of the rows would give if they were independent.
func (v *survey) ofRows(w *work.Space, sample loss.Rows) slopes {
	o := v.objective
	past.SpellOutWeights(&sample)
	// A sampled row of weight W stands for W/decay rows, each of which adds (decay·own weight·slope)².
	inflate, variances := v.Totals.Span/floats.Sum(sample.Weights), w.Take(sample.Len())
	for i, weight := range sample.Weights {
		variances[i] = inflate * weight * o.Decay(v.Totals.Clock-o.ClockOf(sample, i)) * num.Square(o.WeightOf(sample.Row(i)))
	}
	if sample.Weights = variances; o.Bundler != nil {
		sample = o.Bundler.Unbundle(sample)
	}
	s, fitted := slopes{table: w.Points(sample.Len(), 1+v.basis.Dim()), exposure: sample.Weights}, w.Take(1+v.basis.Dim())
	for i := range sample.Len() {
		clear(fitted)
		v.sloper.add(w, fitted, sample.Slice(i, i+1))
		work.CopyPoint(s.table, i, loss.Points{Values: fitted, N: 1}, 0)
	}
	s.transform(w, v.toBasis)
	s.centre(v.Target.Alpha)
	for i, variance := range s.exposure {
		s.exposure[i] = math.Sqrt(variance)
	}
	for j := range work.Dim(s.table) {
		floats.Div(s.table.Parameter(j), s.exposure)
	}
	return s
}

// sortedByTarget reports whether rows come in the order of their first field, and no other field explains that.
// Neighbours are then alike because of the sorting, and their batches say nothing about dependence.
func sortedByTarget(w *work.Space, sample loss.Rows, fields int) bool {
	defer w.Release(w.Mark())
	column := w.Take(sample.Len())
	for j := range fields {
		for i := range column {
			column[i] = sample.Row(i)[j]
		}
		if monotone(column) != (j == 0) {
			return false
		}
	}
	return true
}

// monotone reports whether a series changes often enough to tell, and nearly always in one direction.
func monotone(x []float64) bool {
	const leastChanges, share = 12, 0.95
	var ups, downs float64
	for i := 1; i < len(x); i++ {
		if x[i] > x[i-1] {
			ups++
		} else if x[i] < x[i-1] {
			downs++
		}
	}
	return ups+downs >= leastChanges && max(ups, downs) >= share*(ups+downs)
}
