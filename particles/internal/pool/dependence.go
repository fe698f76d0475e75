package pool

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/arrow"
	"example.com/gibbs/particles/internal/calibrate"
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/work"
)

// Dependence says how much more the summed slope of the loss varies than [Sites.Scores] allows for, because rows
// are serially correlated or come in clusters. Its slices never change once they are made.
type Dependence struct {
	// Typical is the ratio by which an automatic α has been divided: about that of the largest term.
	Typical float64
	// Ratios has one for each term, and then one for each coefficient. All are at least 1.
	Ratios []float64
	// Shares has, for each coefficient, the rows' share of its variance. The rest is the prior's.
	Shares []float64
	// Units is the effective number of batches that were measured.
	Units float64
}

func (m *Model) independence() Dependence {
	ones := slices.Repeat([]float64{1}, m.Terms()+len(m.Coefficients))
	return Dependence{Typical: 1, Ratios: ones, Shares: ones[m.Terms():]}
}

// Sandwich returns the factors of the two matrices in the covariance P⁻¹RP⁻¹ of the posterior mean's error.
// P is the posterior's precision. R is the same with the variance of α·loss's slope in place of its curvature.
func (r *Result) Sandwich() (precision, filling *arrow.Factor, ok bool) {
	precision, filling = arrow.NewFactor(r.Side), arrow.NewFactor(r.Side)
	ok = precision.Set(&r.Total.A, r.Alpha/num.Square(r.Noise()), r.Ridge(r.Spreads)) && filling.Set(&r.Total.Scores, r.scoreScale(), r.priorFilling())
	return precision, filling, ok
}

// priorFilling returns the variance of the log prior's slope, for each entry of θ. A term's margin counts for
// more where its sd is loose, since a small bias in the evidence then moves it far.
func (r *Result) priorFilling() []float64 {
	filling := r.Ridge(r.Spreads)
	for t, margin := range r.Margins {
		from, to := r.Effects(t)
		floats.Scale(1+(margin-1)*(1+4*r.Widths[t]), filling[from:to])
	}
	return filling
}

func (r *Result) scoreScale() float64 { return r.Alpha * r.Alpha * r.Dependence.Typical }

// Stretches returns, for each axis of the filling's factor, the factor on its sd that dependence calls for.
func (r *Result) Stretches() []float64 {
	d, stretches, ridge := &r.Dependence, make([]float64, r.Size), r.priorFilling()
	stretch := func(ratio, share float64) float64 { return math.Sqrt(1 + (ratio/d.Typical-1)*share) }
	for t := range r.Levels {
		for j, to := r.Effects(t); j < to; j++ {
			rows := r.scoreScale() * r.Total.Scores.Diagonal[j]
			stretches[j] = stretch(d.Ratios[t], rows/(rows+ridge[j]))
		}
	}
	for j, share := range d.Shares {
		stretches[r.Named+j] = stretch(d.Ratios[len(r.Levels)+j], share)
	}
	return stretches
}

const (
	batches      = 256 // Buckets of clusters, and the most runs of a long past.
	leastBatches = 16  // Runs. With fewer rows than make these, they are taken as independent.
	axesPerTerm  = 4
)

// MeasureDependence makes one pass over the rows. It sums their slopes in batches, along each coefficient's axis of
// the filling's factor, and along a few random blends of each term's. A batch is a run of rows or, given the
// column of a cluster, the clusters that share a hash. Typical stays as it is.
func (m *Model) MeasureDependence(w *work.Space, r *Result, step Step, history History, cluster int) Dependence {
	found := m.independence()
	found.Typical = r.Dependence.Typical
	precision, filling, ok := r.Sandwich()
	serial, n := cluster == past.None, float64(history.Len)
	if !ok || serial && n < 2*leastBatches {
		return found
	}
	length := int(min(max(math.Sqrt(n)/2, n/batches, 2), n/leastBatches))
	b := newBatchSums(m, r, filling)
	b.batchOf = func(number int, row []float64) int {
		if serial {
			return number / length
		}
		return calibrate.Bucket(row[cluster], batches)
	}
	p := pass{Model: m, Estimate: &r.Estimate, probes: vec.Make(r.Size * lanes), meanWeight: step.MeanWeight}
	probe(p.probes, precision)
	p.eachSite(w, history.Rows, func(row []float64, weight float64, s *site, at int) { b.add(&p.x, at, row, weight, s) })

	terms := m.Terms()
	for k := range found.Ratios {
		first, count := terms*axesPerTerm+k-terms, 1
		if k < terms {
			first, count = k*axesPerTerm, axesPerTerm
		}
		v, expected := b.variance(w, first, count, serial)
		if k >= terms {
			found.Shares = append(found.Shares[:k-terms:k-terms], min(1, r.scoreScale()*expected))
		}
		found.Ratios[k] = beyondChance(v, expected, k < terms)
	}
	found.Units = num.Square(floats.Sum(b.exposure)) / floats.Dot(b.exposure, b.exposure)
	return found
}

// beyondChance returns a variance over what was expected, if that is above 1. An excess counts for more, the
// fewer units it rests on. One that is to change α must be more than chance would give.
func beyondChance(v calibrate.Variance, expected float64, changesAlpha bool) float64 {
	ratio := v.Value / expected
	if !(ratio > 1 && num.Finite(ratio)) || changesAlpha && ratio < v.Chance() {
		return 1
	}
	return 1 + (ratio-1)*v.Margin()
}

// batchSums gathers the rows' slopes along some axes.
type batchSums struct {
	axes    [][]float64 // Strips, with an axis in each lane: each term's, and then each coefficient's.
	batchOf func(number int, row []float64) int
	noise   float64

	rows     int
	sums     [][]float64 // For each batch, along each axis.
	exposure []float64   // Of each batch.
	expected []float64   // Along each axis, the variance of the sum if rows were independent.
}

func newBatchSums(m *Model, r *Result, filling *arrow.Factor) *batchSums {
	count := m.Terms()*axesPerTerm + len(m.Coefficients)
	b := &batchSums{noise: r.Noise(), expected: vec.Make(num.Pad(count))}
	for range num.Pad(count) / lanes {
		b.axes = append(b.axes, vec.Make(r.Size*lanes))
	}
	for axis := range count {
		strip, lane := b.axes[axis/lanes], axis%lanes
		if t := axis / axesPerTerm; t >= m.Terms() {
			strip[(r.Named+axis-m.Terms()*axesPerTerm)*lanes+lane] = 1
		} else {
			for j, to := r.Effects(t); j < to; j++ {
				strip[j*lanes+lane] = float64(int(num.Mix(uint64(j*lanes+lane))&2) - 1)
			}
		}
	}
	for _, strip := range b.axes {
		filling.Colour(strip)
	}
	return b
}

// add takes the next row, which is row at of a design.
func (b *batchSums) add(x *vec.Sparse, at int, row []float64, weight float64, s *site) {
	batch := b.batchOf(b.rows, row)
	for b.rows++; batch >= len(b.sums); {
		b.sums, b.exposure = append(b.sums, vec.Make(len(b.expected))), append(b.exposure, 0)
	}
	b.exposure[batch] += weight
	var along [lanes]float64
	for k, strip := range b.axes {
		x.RowTimes(along[:], at, strip)
		vec.AddScaled(b.sums[batch][k*lanes:][:lanes], along[:], weight*s.slope/(b.noise*b.noise))
		vec.Mul(along[:], along[:], along[:])
		vec.AddScaled(b.expected[k*lanes:][:lanes], along[:], weight*weight*s.score)
	}
}

// variance returns that of the summed slope, and what was expected of it, both added over some axes.
func (b *batchSums) variance(w *work.Space, first, count int, serial bool) (sum calibrate.Variance, expected float64) {
	for axis := first; axis < first+count; axis++ {
		var slopes, exposure []float64
		for batch, e := range b.exposure {
			if e > 0 {
				slopes, exposure = append(slopes, b.sums[batch][axis]), append(exposure, e)
			}
		}
		if len(slopes) < 2 {
			break
		}
		v := calibrate.SumVariance(w, slopes, exposure, serial)
		sum = calibrate.Variance{Value: sum.Value + v.Value, Units: max(sum.Units, v.Units), DOF: sum.DOF + v.DOF}
		expected += b.expected[axis]
	}
	return sum, expected
}
