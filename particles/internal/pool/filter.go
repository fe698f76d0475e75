package pool

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/loss"
)

// A Filter predicts rows from an estimate, and learns each one's effects at once, taking them as independent normals
// (an iterated Kalman filter; Bell and Cathey 1993). So a level that is new since the estimate is soon predicted well.
// The coefficients and the sds stay as they were.
type Filter struct {
	Coefficients, Spreads []float64
	Means, Variances      [][]float64 // For each term and level. Later levels are at their term's law.

	// The slope of the log likelihood in η is Precision·(target − its mean − Centre). For a count these are α, up to 1, and 0.
	Centre, Precision float64
	Information       float64 // That of a typical row on its η, in the estimate.
	Leverage          float64 // The mean over the estimate's last rows.
}

// A Prediction is what a filter expects of a row.
type Prediction struct {
	Fitted, Doubt float64 // The fitted value, and its sd, by its longer side.
	Shrink        float64 // The factor that takes the fitted value's own error out of the residual's spread.

	eta, variance, size float64
}

// NewFilter starts from an estimate, and takes the residuals' scatter from some of its rows. The mean weight is a row's own.
func (m *Model) NewFilter(e *Estimate, meanWeight float64, rows loss.Rows) Filter {
	precisions, scale := e.precisions()
	f := Filter{Coefficients: slices.Clone(e.Mean[e.Named:e.Side]), Spreads: e.Spreads, Precision: min(e.Alpha*meanWeight, 1)}
	f.Coefficients[0] += e.Origin
	f.Information = scale * meanWeight * max(e.Curvature.Diagonal[e.Named], 0) / max(e.Counts[e.Named], math.SmallestNonzeroFloat64)
	for t := range e.Levels {
		from, to := e.Effects(t)
		variances := slices.Repeat([]float64{1}, to-from)
		floats.Div(variances, precisions[from:to])
		f.Means, f.Variances = append(f.Means, slices.Clone(e.Mean[from:to])), append(f.Variances, variances)
	}
	residuals, shrinks := make([]float64, rows.Len()), make([]float64, rows.Len())
	for r := range residuals {
		p := m.Recall(&f, rows.Row(r))
		residuals[r], shrinks[r] = rows.Row(r)[0]-p.Fitted, p.Shrink
		f.Leverage += (1 - 1/num.Square(p.Shrink)) / float64(len(residuals))
	}
	if m.Outcome.Count || rows.Len() == 0 {
		return f
	}
	ordered, n := slices.Sorted(slices.Values(residuals)), len(residuals)
	for r, x := range residuals { // Winsorised at 1%, and at one row or more.
		residuals[r] = min(max(x, ordered[min(n/100+1, (n-1)/2)]), ordered[max(n-2-n/100, n/2)])
	}
	f.Centre = stat.Mean(residuals, nil)
	floats.AddConst(-f.Centre, residuals)
	floats.Mul(residuals, shrinks)
	if f.Precision = float64(n) / floats.Dot(residuals, residuals); !num.Finite(f.Precision) {
		f.Precision = f.Information
	}
	return f
}

// Predict is for a row that the filter has not learnt.
func (m *Model) Predict(f *Filter, row []float64) Prediction {
	p, slope := m.predict(f, row)
	p.Shrink = 1 / math.Sqrt(1+p.variance*f.Precision*p.size*slope)
	return p
}

// Recall is for one of the estimate's own rows, whose residual is smaller than its noise by its leverage.
func (m *Model) Recall(f *Filter, row []float64) Prediction {
	p, slope := m.predict(f, row)
	information := f.Information
	if m.Outcome.Count {
		information = f.Precision * p.size * slope
	}
	p.Shrink = 1 / math.Sqrt(1-min(p.variance*information, mostLeverage))
	return p
}

// predict also returns the fitted value's slope in η.
func (m *Model) predict(f *Filter, row []float64) (p Prediction, slope float64) {
	p.eta, p.size = f.Coefficients[0]+floats.Dot(f.Coefficients[1:], row[1:len(f.Coefficients)]), 1
	for t := range m.Slopes {
		level, x := m.Level(row, t), m.Multiplier(row, t)
		for level >= len(f.Means[t]) {
			f.Means[t], f.Variances[t] = append(f.Means[t], 0), append(f.Variances[t], num.Square(f.Spreads[t]))
		}
		p.eta, p.variance = p.eta+x*f.Means[t][level], p.variance+x*x*f.Variances[t][level]
	}
	if p.Fitted, p.Doubt, slope = p.eta, math.Sqrt(p.variance), 1; m.Outcome.Count {
		const step, z95 = 1e-4, 1.645
		fitted := [lanes]float64{p.eta, p.eta + step, p.eta - z95*p.Doubt, p.eta + z95*p.Doubt}
		m.Link.Fit(fitted[:])
		p.Fitted, p.Doubt = fitted[0], max(fitted[0]-fitted[2], fitted[3]-fitted[0])/z95
		if slope = 0; m.smooth() { // A predicted label has none.
			slope = (fitted[1] - fitted[0]) / step
		}
	}
	if m.Outcome.Sized {
		p.size = row[m.Link.Facts().Fields-1]
	}
	return p, slope
}

// Learn takes the row of a prediction. Each effect gets its share, by variance, of the step to the likeliest η.
func (m *Model) Learn(f *Filter, row []float64, p Prediction) {
	step, information := m.likeliestStep(f, row[0], p)
	if !(p.variance > 0 && num.Finite(step+information)) {
		return
	}
	for t := range m.Slopes {
		level, x := m.Level(row, t), m.Multiplier(row, t)
		variance := f.Variances[t][level]
		f.Means[t][level] += step * x * variance / p.variance
		f.Variances[t][level] = variance * (1 + (p.variance-x*x*variance)*information) / (1 + p.variance*information)
	}
}

// likeliestStep returns that in η, and the row's information there. No row counts as more than a few sds out.
func (m *Model) likeliestStep(f *Filter, target float64, p Prediction) (step, information float64) {
	const reach = 5
	clip := func(x, variance float64) float64 {
		return math.Copysign(min(math.Abs(x), reach*math.Sqrt(variance)), x)
	}
	if !m.Outcome.Count {
		total := p.variance + 1/f.Precision
		return clip(target-p.eta-f.Centre, total) * p.variance / total, f.Precision
	}
	if !m.smooth() {
		return 0, 0
	}
	// The step solves step = variance·pull(η + step). The pull falls with η, so it lies within the first pull's.
	pull := func(fitted float64) float64 { return f.Precision * (target - p.size*fitted) }
	spacing := clip(p.variance*pull(p.Fitted), p.variance) / (lanes - 1)
	var fitted [lanes]float64
	floats.Span(fitted[:], p.eta, p.eta+spacing*(lanes-1))
	m.Link.Fit(fitted[:])
	left := func(i int) float64 { return p.variance*pull(fitted[i])/spacing - float64(i) }
	i := 0
	for i < lanes-2 && left(i+1) > 0 {
		i++
	}
	return spacing * (float64(i) + min(left(i)/(left(i)-left(i+1)), 1)), (pull(fitted[i]) - pull(fitted[i+1])) / spacing
}

// FilterConsistent reports whether a filter that was read from storage fits the model.
func (m *Model) FilterConsistent(f *Filter) bool {
	return len(f.Coefficients) == len(m.Coefficients) && len(f.Spreads) == len(m.Spreads) &&
		slices.EqualFunc(f.Means, f.Variances, func(a, b []float64) bool { return len(a) == len(b) })
}
