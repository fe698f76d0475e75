package calibrate

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack"
	"gonum.org/v1/gonum/lapack/lapack64"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// roughness is the factor on the variance for a stepwise loss. Its sum is like a random walk at every scale, so a
// narrow cloud sits in one dip of many, and the slopes there do not show how far the others lie.
const roughness = 2

// Measure returns the sandwich of a posterior, whose rows the state has filed. It is empty if they are too few.
//
// In whitened coordinates, let S have a row of slopes for each batch, and let P be the prior's share of the
// precision. SᵀS + P is then the variance of the posterior mean's error, and its eigenvectors are the axes.
func (s *State) Measure(w *work.Space, of *Subject) Sandwich {
	defer w.Release(w.Mark())
	o, n := s.Batches.objective, of.Totals.Span
	block := ordinary(o.Facts)
	free := n - float64(len(block)) // The residuals' degrees of freedom.
	if free < 1 {
		return Sandwich{}
	}
	b := bulkOf(w, of.Cloud, s.Probes.Basis.Mean)
	v, batches := s.survey(w, of, &b.Cloud, b.basis(w, o.Facts))
	if batches.table.N < 2 {
		return Sandwich{}
	}
	m := measurement{survey: v, w: w, slopes: batches, units: effectiveUnits(batches.exposure), serial: !s.Batches.clustered()}
	k := float64(batches.table.N)
	inflation := max(n/free, k/(k-1)) // Residuals are smaller than errors.
	if o.Facts.Stepwise {
		inflation *= roughness
	}
	m.slopes.centre(of.Target.Alpha * math.Sqrt(inflation))
	sandwich := Sandwich{Basis: v.basis.Clone(), Multimodal: b.split, Units: min(m.units, free)}
	m.slopes.deleteOne()
	sandwich.Scatter = floats.Dot(m.slopes.levels(), m.slopes.levels())

	m.prepare(&b)
	prior, z := priorShares(w, of.Target, v.basis), v.basis.Whiten(w, b.U)
	for k, direction := range m.directions(prior) {
		mark := w.Mark()
		a := Axis{Direction: direction, Variance: m.varianceAlong(direction), Prior: shareAlong(prior, direction)}
		a.Scale, a.Faded = k >= len(block), m.slopes.faded(w, direction)
		a.DOF, a.Normal = max(1, min(a.DOF, free)), shapeOf(w, b.weights, project(w, z, direction)).normal()
		sandwich.Axes = append(sandwich.Axes, a)
		w.Release(mark)
	}
	sandwich.LoneCluster = m.borrowForLoneCluster(sandwich.Axes)
	sandwich.findTypical(func(j int) bool { return shapeOf(w, b.weights, b.U.Parameter(j)).normal() })
	return sandwich
}

// ordinary returns the parameters that are not scales.
func ordinary(facts loss.Facts) (parameters []int) {
	for j := range facts.Parameters {
		if facts.Role(j) != loss.Scale {
			parameters = append(parameters, j)
		}
	}
	return parameters
}

// A measurement turns slopes into variances.
type measurement struct {
	survey
	w      *work.Space
	slopes slopes
	units  float64 // The effective number of slopes.
	serial bool    // They are in order of time.
	rows   slopes  // Those of single rows, if the order may hold a change.
	young  int     // The last batches, which follow a known change and are too few to show it themselves.
}

// prepare looks at single rows if the batches are correlated, and refines the slopes if some dwarf the others.
func (m *measurement) prepare(b *bulk) {
	m.young = m.youngBatches()
	o, correlated := m.objective, m.young > 0
	for j := range m.slopes.dim() {
		correlated = correlated || m.serial && mayHoldChange(m.slopes.column(j))
	}
	if correlated {
		sample := m.Reservoir.Before(m.Totals.Rows, m.Totals.Clock)
		if sample.Len() > 1 {
			m.rows = m.ofRows(m.w, sample)
		}
		if _, hasTarget := o.Loss.(loss.Predictor); hasTarget && sortedByTarget(m.w, sample, o.Fields) {
			m.slopes, m.units, m.serial = m.rows, effectiveUnits(m.rows.exposure), false
		}
	}
	const lopsided = 20 // Beyond this ratio, the cloud's chance correlations begin to matter.
	least, most := math.Inf(1), 0.0
	for _, j := range ordinary(o.Facts) {
		squares := floats.Dot(m.slopes.column(j), m.slopes.column(j))
		least, most = min(least, squares), max(most, squares)
	}
	if most > lopsided*max(least, 1) {
		m.slopes.transform(m.w, inverseCurvature(m.w, m.Subject, m.basis, 1/vec.Dot(b.weights, b.weights)))
	}
}

// varianceAlong returns that of the summed slope along a direction. Where the batches show a change, a cycle or a
// sorted order, it is what is left without that, but never less than independent rows would give.
func (m *measurement) varianceAlong(direction []float64) Variance {
	x := m.slopes.along(m.w, direction)
	if !m.serial || m.rows.table.N == 0 || m.young == 0 && !mayHoldChange(x) {
		return varianceOf(x, m.units, m.serial)
	}
	var left Variance
	if m.young > 0 {
		left = m.varianceBeforeChange(x)
	} else if rates := floats.DivTo(m.w.Take(len(x)), x, m.slopes.exposure); !monotone(rates) {
		residual := withoutChanges(m.w, x, m.slopes.exposure, m.units)
		changed := residual != nil
		if !changed {
			residual = x
		}
		const cyclic = 10 // A cycle's batches are alike, but they cancel, and its long-run variance is far lower.
		left = varianceOf(residual, m.units, true)
		if low := lowFrequencyVariance(residual, m.slopes.exposure); cyclic*low.Value < left.Value {
			left = low
		} else if !changed {
			return left
		}
	}
	independent := varianceOf(m.rows.along(m.w, direction), effectiveUnits(m.rows.exposure), false)
	if left.Value > independent.Value {
		return left
	}
	return independent
}

// directions returns the eigenvectors of SᵀS + P among the ordinary parameters, and then each scale's own axis.
func (m *measurement) directions(prior loss.Points) (directions [][]float64) {
	w, facts := m.w, m.objective.Facts
	defer w.Release(w.Mark())
	d, block := facts.Parameters, ordinary(facts)
	p, trace := len(block), 0.0
	a := w.Zeros(p * p)
	for row, j := range block {
		for column, k := range block[:row+1] {
			a[row*p+column] = floats.Dot(m.slopes.column(j), m.slopes.column(k)) + floats.Dot(prior.Parameter(j), prior.Parameter(k))
		}
		trace += a[row*p+row]
	}
	if !(trace > 1e-100 && trace < 1e100) {
		clear(a)
		trace = 1
	}
	for row := range p { // This keeps the eigenvectors, and keeps LAPACK away from underflow.
		floats.Scale(1/trace, a[row*p:][:p])
		a[row*p+row]++
	}
	if p > 0 {
		lapack64.Syev(lapack.EVCompute, blas64.Symmetric{Uplo: blas.Lower, N: p, Stride: p, Data: a}, w.Take(p), w.Take(3*p), 3*p)
	}
	for column := range p {
		direction := make([]float64, d)
		for row, j := range block {
			direction[j] = a[row*p+column]
		}
		directions = append(directions, direction)
	}
	for j := range d {
		if !slices.Contains(block, j) {
			directions = append(directions, make([]float64, d))
			directions[len(directions)-1][j] = 1
		}
	}
	return directions
}

// priorShares returns the columns of a matrix A whose AᵀA is the priors' precision in whitened coordinates.
// A prior's precision is its second difference, √3 sds to either side of the mean, and no more than the cloud's.
func priorShares(w *work.Space, t smc.Target, basis smc.Whitening) loss.Points {
	d := basis.Dim()
	a, u, density := w.Points(d, d), w.Take(loss.Lanes), w.Take(loss.Lanes)
	for j, law := range t.Laws {
		sd := basis.SD(j)
		num.Fill(u, basis.Mean[j])
		u[1], u[2] = u[0]-math.Sqrt(3)*sd, u[0]+math.Sqrt(3)*sd
		law.LogDensity(density, u)
		if share := min((2*density[0]-density[1]-density[2])/3, 1); share > 0 {
			for k, entry := range basis.Row(j) {
				a.Parameter(k)[j] = math.Sqrt(share) * entry / sd
			}
		}
	}
	return a
}

// shareAlong returns ‖A·direction‖², at most 1.
func shareAlong(a loss.Points, direction []float64) (share float64) {
	for j := range direction {
		sum := 0.0
		for k, entry := range direction {
			sum += a.Parameter(k)[j] * entry
		}
		share += sum * sum
	}
	return min(share, 1)
}

// project returns the component of each point along a direction.
func project(w *work.Space, z loss.Points, direction []float64) []float64 {
	x := w.Zeros(z.N)
	for j, share := range direction {
		vec.AddScaled(x, z.Parameter(j), share)
	}
	return x
}

// findTypical sets the ratio of sampling to posterior variance by which α goes. It is the lower median over the
// parameters that fresh rows inform and that are near normal, or without any, the largest.
//
// It is also low enough that no such parameter needs narrowing by more than a half, which would magnify the
// Monte Carlo error of its mean.
func (s *Sandwich) findTypical(normal func(parameter int) bool) {
	var regular, others []Variance
	ceiling := math.Inf(1)
	for j := range s.Basis.Dim() {
		var ratio Variance
		var rows, faded, largest float64
		for _, a := range s.Axes {
			share := s.share(j, a)
			if rows += share * (1 - a.Prior); share*a.Value >= largest {
				ratio.Units, ratio.DOF, largest = a.Units, a.DOF, share*a.Value
			}
			if ratio.Value += share * a.Value; a.Faded {
				faded += share
			}
		}
		if ratio.Value /= max(rows, leastInformed); rows > 0.5 && faded < 0.5 && ratio.Value > 0 && normal(j) {
			regular, ceiling = append(regular, ratio), min(ceiling, 4*ratio.upperLimit())
		} else {
			others = append(others, ratio)
		}
	}
	byValue := func(a, b Variance) int { return cmp.Compare(a.Value, b.Value) }
	if slices.SortFunc(regular, byValue); len(regular) > 0 {
		s.Typical = regular[(len(regular)-1)/2]
		s.Typical.Value, s.Regular = min(s.Typical.Value, ceiling), true
	} else {
		s.Typical = slices.MaxFunc(others, byValue)
	}
}
