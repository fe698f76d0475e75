package calibrate

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/internal/work"
)

// A Variance is that of a sum of slopes, with how well it is known.
type Variance struct {
	Value float64
	Units float64 // How many independent units it rests on: 1 if one unit holds all of it.
	DOF   float64 // Its degrees of freedom (Satterthwaite 1946).
}

// Margin returns the factor that makes up for the variance's own error. Like Student's t, it keeps a 90% interval's
// coverage on a few units, and also where their slopes are skewed, so that a low estimate goes with a large error.
func (v Variance) Margin() float64 { return num.Square(1 + 1.5/v.Units) }

// upperLimit returns the 75% upper confidence limit, by the χ² law on v.Units degrees of freedom.
func (v Variance) upperLimit() float64 {
	return v.Value * v.Units / distuv.ChiSquared{K: v.Units}.Quantile(0.25)
}

// Chance returns the factor by which the variance may be off: two standard errors.
func (v Variance) Chance() float64 { return 1 + 2*math.Sqrt(2/v.DOF) }

// effectiveUnits returns how many equal units would give as steady a sum of squares as these: (Σe²)²/Σe⁴.
func effectiveUnits(exposure []float64) float64 {
	var squares, fourths float64
	top := floats.Max(exposure)
	for _, e := range exposure {
		square := num.Square(e / top)
		squares, fourths = squares+square, fourths+square*square
	}
	return squares * squares / fourths
}

// lagOne returns the correlation of a centred series with itself one place on.
func lagOne(x []float64) float64 { return floats.Dot(x[1:], x[:len(x)-1]) / floats.Dot(x, x) }

// varianceOf returns g·Σx² for a centred series of so many effective units.
//
// If they are serial, g = (1 + φ)/(1 − φ) allows for what correlation is left between them, as in an AR(1)
// series. φ is their lag-one correlation. So that chance seldom widens an interval, it is lowered by its
// standard error or more, unless it is clearly real: the doubt is gone at three standard errors.
func varianceOf(x []float64, units float64, serial bool) Variance {
	const maxCorrelation = 0.9
	squares, g := floats.Dot(x, x), 1.0
	if !(squares > 0 && num.Finite(squares)) {
		return Variance{Units: 1, DOF: 1}
	}
	if serial {
		phi := lagOne(x)
		phi += (1 + 3*phi) / units // Its bias (Kendall 1954).
		doubt := min(max((3-phi*math.Sqrt(units))/1.5, 0), 1.5)
		phi = min(max(phi-doubt/math.Sqrt(units), 0), maxCorrelation)
		g = (1 + phi) / (1 - phi)
	}
	concentration := 0.0 // Σx⁴/(Σx²)², which is 3/units for normal slopes.
	for _, v := range x {
		concentration += num.Square(v * v / squares)
	}
	dof := min(2/max(concentration-1/units, 0), units-1)
	return Variance{g * squares, max(1, 1/(math.Sqrt(g)*concentration)), max(1, dof/g)}
}

// lowFrequencyVariance returns the variance of a centred series' sum from its first few cosine coefficients
// (Lazarus, Lewis, Stock and Watson 2018). It is rough, but a cycle that has repeated often leaves it alone.
func lowFrequencyVariance(x, exposure []float64) Variance {
	const terms = 8
	total, sum := floats.Dot(exposure, exposure), 0.0
	for j := 1; j <= terms; j++ {
		var before, coefficient float64
		for k, e := range exposure { // Time runs by variance, so that faded batches take up little of it.
			coefficient += x[k] * math.Cos(math.Pi*float64(j)*(before+e*e/2)/total)
			before += e * e
		}
		sum += 2 * coefficient * coefficient
	}
	return Variance{sum / terms, terms, terms}
}

// mayHoldChange reports whether a centred series is correlated enough to be worth a search for changes.
func mayHoldChange(x []float64) bool { return len(x) >= 2*leastLevel && lagOne(x) > 0.25 }

// Limits on the search for changes.
const (
	maxChanges = 6
	leastLevel = 4   // Batches at one level. Fewer may be an outlier.
	leastCut   = 0.3 // Of the sum of squares.
	changeCost = 25  // Twice the log likelihood ratio that each change must bring.
)

// withoutChanges returns a centred series less the steps and the trend in its rate, or nil if it has none.
// A level shift looks like strong correlation, but is no noise.
//
// Terms are fitted by orthogonal matching pursuit. They must cut the variance of the series' AR(1)
// innovations, which those fitted to a merely correlated series do not.
func withoutChanges(w *work.Space, x, exposure []float64, units float64) (best []float64) {
	if !mayHoldChange(x) {
		return nil
	}
	innovations := func(x []float64) float64 { return floats.Dot(x, x) * (1 - num.Square(max(lagOne(x), 0))) }
	fit := pursuit{residual: w.Clone(x), exposure: exposure, basis: w.Take((1 + maxChanges) * len(x))[:0]}
	fit.take(fit.orthogonal(w, func(int) float64 { return 1 }))
	bestGain := 0.0
	for terms := 1; terms <= maxChanges && fit.addTerm(w); terms++ {
		left := fit.leftOf(w, x)
		squares := floats.Dot(left, left)
		gain := units*math.Log(innovations(x)/innovations(left)) - changeCost*float64(terms)
		if squares == 0 || gain > bestGain && squares < (1-leastCut)*floats.Dot(x, x) {
			best, bestGain = left, gain
		}
	}
	return best
}

// A pursuit fits a series by terms of the form exposureₖ·rate(k).
type pursuit struct {
	residual, exposure []float64
	basis              []float64 // The terms so far, orthonormal, end to end.
	steps              []int     // The first batch after each step.
}

// A term is a candidate for the fit.
type term struct {
	unit  []float64 // Its part that is orthogonal to the basis, with length 1.
	along float64   // The residual's component along that.
}

func (p *pursuit) orthogonal(w *work.Space, rate func(k int) float64) term {
	n := len(p.residual)
	unit := w.Take(n)
	for k := range unit {
		unit[k] = p.exposure[k] * rate(k)
	}
	whole := floats.Norm(unit, 2)
	for rest := p.basis; len(rest) > 0; rest = rest[n:] {
		floats.AddScaled(unit, -floats.Dot(unit, rest[:n]), rest[:n])
	}
	length := floats.Norm(unit, 2)
	if !(length > 1e-9*whole) { // The basis has it already.
		return term{}
	}
	floats.Scale(1/length, unit)
	along := floats.Dot(unit, p.residual)
	return term{unit, along}
}

func (p *pursuit) take(t term) {
	if t.unit != nil {
		floats.AddScaled(p.residual, -t.along, t.unit)
		p.basis = append(p.basis, t.unit...)
	}
}

// addTerm fits a line or the best step, whichever explains more, and reports whether either explains anything.
func (p *pursuit) addTerm(w *work.Space) bool {
	defer w.Release(w.Mark())
	at := p.bestStep()
	line := p.orthogonal(w, func(k int) float64 { return float64(k) })
	step := p.orthogonal(w, func(k int) float64 { return float64(min(max(k-at+1, 0), 1)) })
	if math.Abs(line.along) >= math.Abs(step.along) {
		p.take(line)
		return line.along != 0
	}
	p.take(step)
	p.steps = append(p.steps, at)
	return true
}

// bestStep returns the first batch after the step that the CUSUM statistic prefers, or 0 if there is no room for one.
func (p *pursuit) bestStep() (at int) {
	var sum, before, best float64
	total := floats.Dot(p.exposure, p.exposure)
	for k, e := range p.exposure[:len(p.exposure)-leastLevel] {
		sum, before = sum+e*p.residual[k], before+e*e
		near := func(step int) bool { return max(k+1-step, step-k-1) < leastLevel }
		if score := sum * sum / (before * (total - before)); score > best && !near(0) && !slices.ContainsFunc(p.steps, near) {
			at, best = k+1, score
		}
	}
	return at
}

// leftOf returns what the fit leaves of the series. A step may lie within the batch on either side of it, so
// it explains as much as its own height there.
func (p *pursuit) leftOf(w *work.Space, x []float64) []float64 {
	left := w.Clone(p.residual)
	rate := func(k int) float64 { return (x[k] - p.residual[k]) / p.exposure[k] }
	for _, at := range p.steps {
		height := math.Abs(rate(at) - rate(at-1))
		for k := at - 1; k <= at; k++ {
			left[k] = math.Copysign(max(math.Abs(left[k])-height*p.exposure[k], 0), left[k])
		}
	}
	return left
}
