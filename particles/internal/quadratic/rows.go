package quadratic

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/hermite"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

const (
	lanes     = loss.Lanes
	chunkRows = 104 // Rows that are fitted at once: their strip fits the first-level cache, and no stride is a power of 2.
	partRows  = 10 * chunkRows
)

// AddRows adds scale times the weighted loss of a regression's rows. Such a loss sees z only through η = m + x·z, with x the
// row's whitened features. So each row is fitted in that one dimension, and its curvature c adds c·xxᵀ to the form's.
//
// It leaves out the rows whose weighted misfit is not within the limit. It returns each row's, which is NaN where
// the loss is not finite.
func (q *Form) AddRows(w *work.Space, link *loss.Link, rows loss.Rows, scale, limit float64) (misfits []float64) {
	misfits = w.Take(rows.Len())
	defer w.Release(w.Mark())
	d, parts := q.Basis.Dim(), (rows.Len()+partRows-1)/partRows
	job := work.New(w, rowsJob{link, q.Basis.Mean, padded(w, d), rows, limit, misfits, w.Zeros(parts * len(q.Terms))})
	for j := range d {
		copy(job.factor.Row(j), q.Basis.Row(j))
	}
	w.Parallel(job, parts, rows.Len()*(d+lanes)*(d+lanes))
	for part := range parts {
		floats.AddScaled(q.Terms, scale, job.terms[part*len(q.Terms):][:len(q.Terms)])
	}
	return misfits
}

// A rowsJob has one task for each part of the rows.
type rowsJob struct {
	link   *loss.Link
	mean   []float64
	factor vec.Matrix // L, with its rows padded.
	rows   loss.Rows
	limit  float64

	misfits []float64
	terms   []float64 // Those of a form for each part.
}

func (j *rowsJob) Do(part int) error {
	s, d := vec.Borrow(), len(j.mean)
	defer s.Release()
	q := Form{Terms: j.terms[part*TermCount(d):][:TermCount(d)]}
	q.Basis.Mean = j.mean
	sums := s.Take((d + 1) * j.factor.Cols)
	clear(sums)
	for from, end := part*partRows, min((part+1)*partRows, j.rows.Len()); from < end; from += chunkRows {
		q.Terms[0] += j.addChunk(sums, j.rows.Slice(from, min(from+chunkRows, end)), j.misfits[from:])
	}
	for first := 0; first < d; first += lanes {
		strip := sums[first*(d+1):]
		for k := first; k < d; k++ {
			copy(q.products(k)[first:], strip[(k-first)*lanes:][:lanes])
		}
		copy(q.slope()[first:], strip[(d-first)*lanes:][:lanes])
	}
	for k := range d {
		q.products(k)[k] /= 2
	}
	return nil
}

// addChunk adds Σ c·xxᵀ to sums, with Σ slope·xᵀ as one more row, and returns the rows' level. For each strip of
// columns, sums has room for d + 1 rows, and holds those from the strip's first column on.
func (j *rowsJob) addChunk(sums []float64, rows loss.Rows, misfits []float64) (level float64) {
	s, d, n := vec.Borrow(), len(j.mean), rows.Len()
	defer s.Release()
	x, xT := s.Take(n*j.factor.Cols), vec.Matrix{Values: s.Take((d + 1) * chunkRows), Rows: d + 1, Cols: n, Stride: chunkRows}
	strip := func(first int) vec.Matrix {
		return vec.Matrix{Values: x[first*n:][:n*lanes], Rows: n, Cols: lanes, Stride: lanes}
	}
	squares, laws := s.Take(n*lanes), s.Take(2*n)
	clear(squares)
	for first := 0; first < d; first += lanes { // x = Lᵀ·(1, features).
		from := max(first, 1)
		features := vec.Matrix{Values: rows.Values[from:], Rows: n, Cols: d - from, Stride: rows.Stride}
		factor := vec.Matrix{Values: j.factor.Values[from*j.factor.Stride+first:], Rows: d - from, Cols: lanes, Stride: j.factor.Stride}
		vec.Product(strip(first).Values, j.factor.Values[first:], features, factor)
		vec.AddProduct(squares, strip(first).Values, strip(first).Values)
	}
	for r := range n {
		laws[2*r] = j.mean[0] + floats.Dot(j.mean[1:], rows.Row(r)[1:d])
		laws[2*r+1] = math.Sqrt(floats.Sum(squares[r*lanes:][:min(d, lanes)]))
	}
	losses, moments := s.Take(n*lanes), squares
	hermite.Nodes(moments, laws)
	j.link.Each(losses, moments, rows, &noNoise)
	hermite.Integrate(moments, losses)

	for r := range n {
		m, weight, sd := moments[r*lanes:], rows.Weight(r), laws[2*r+1]
		slope, curvature := weight*m[hermite.First]/sd, weight*m[hermite.Second]/(sd*sd)
		if misfits[r] = weight * hermite.Misfit(m); !num.Finite(slope + curvature + misfits[r]) {
			misfits[r] = math.NaN()
		}
		if misfits[r] <= j.limit {
			level += weight * (m[hermite.Mean] - m[hermite.Second]/2 + j.link.Constant(rows.Row(r)))
		} else {
			slope, curvature = 0, 0
			for first := 0; first < d; first += lanes {
				clear(x[first*n+r*lanes:][:lanes])
			}
		}
		for first := 0; first < d; first += lanes {
			column := xT.Values[first*chunkRows+r:]
			for k, v := range x[first*n+r*lanes:][:min(lanes, d-first)] {
				column[k*chunkRows] = curvature * v
			}
		}
		xT.Values[d*chunkRows+r] = slope
	}

	added := s.Take((d + 1) * lanes)
	for first := 0; first < d; first += lanes {
		below := vec.Matrix{Values: xT.Values[first*chunkRows:], Rows: d + 1 - first, Cols: n, Stride: chunkRows}
		vec.Product(added, nil, below, strip(first))
		sum := sums[first*(d+1):][:below.Rows*lanes]
		vec.Add(sum, sum, added[:len(sum)])
	}
	return level
}

// noNoise serves a loss that has no sd.
var noNoise loss.Noise
