package pool

import (
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/arrow"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// ErrSingular says that the sites give no normal law that float64 can hold.
var ErrSingular = errors.New("degenerate")

// ErrOutgrown says that an sd has grown so far that sites which were set before no longer hold.
var ErrOutgrown = errors.New("misfit")

const (
	mostPasses       = 40
	mostSpreadSteps  = 12
	mostSpreadFactor = 3
	settledSpread    = 0.15 // A step in an sd, in its posterior sds, after which no other is taken.
	settledAlpha     = 0.05 // A step in log α, likewise.
	settledError     = 0.05 // In posterior sds: the error of smooth sites that were set a step away.
	settledKinks     = 1.5  // In posterior sds: a step that stays within the range of the sites of a loss with kinks.
	longStep         = 4    // A step's error, over what is settled, from which it is checked against the exact loss.
	trustedReach     = 2    // How far an effect may go in one step: in the noise's sds, or for kinks in those of its sites.

	// New sites are averaged with the old where the loss has kinks, and the more so after this many passes with no gain.
	patience     = 3
	leastDamping = 1.0 / 8
)

// A fit brings the sites of some rows and the posterior into agreement, beside other sites that stay as they are.
type fit struct {
	*Model
	Estimate
	w       *work.Space
	base    *Sites
	rows    Source
	holdAll bool
	given   Step

	normal *Normal
	probes []float64
	widths []float64

	passed           // The last.
	total  Sites     // Of the base and all rows.
	step   []float64 // From the mean at which the sites were last set, to the estimate's.
}

// run iterates. If fresh, the estimate has not seen these rows yet, and one pass is not enough.
func (f *fit) run(fresh bool) error {
	f.normal, f.probes = NewNormal(&f.Layout), vec.Make(f.Size*lanes)
	exact := f.Exact()
	p := pass{Model: f.Model, Estimate: &f.Estimate, holdAll: f.holdAll, meanWeight: f.given.MeanWeight, neutral: f.given.Alphas.Neutral, sum: newSiteSum(&f.Layout, f.Model.Alpha == 0)}
	if !exact {
		if !f.normal.Set(new(f.Curvature), f.Estimate.Alpha/num.Square(f.Noise()), f.Ridge(f.Estimate.Spreads)) {
			return ErrSingular
		}
		p.probes = f.probes
		probe(f.probes, f.normal.Factor)
	}
	damping, leastError, stalled, start := 1.0, math.Inf(1), 0, f.Estimate.Spreads
	for passes := 1; ; passes++ {
		this := p
		f.passed = this.run(f.w, f.rows)
		f.folded = mixed(1, f.base, 1, &f.folded)
		total := mixed(1, &f.folded, 1, &f.heldSites)
		if damping < 1 {
			total = mixed(1-damping, &f.total, damping, &total)
		}
		f.total, f.Curvature, f.Counts = total, total.A, total.Counts
		settled, spreads := f.tuneAlpha(), f.Estimate.Spreads
		trusted := f.trusted(p.stride)
		if err := f.solve(trusted); err != nil {
			return err
		}
		if f.outgrew(start) {
			return ErrOutgrown
		}
		f.step = floats.SubTo(make([]float64, f.Size), f.normal.Mean, f.Mean)
		stepError := f.stepError(&trusted.A)
		if !f.Link.Gaussian() {
			settled = settled && noiseError(spreads[f.Terms()], f.Noise(), f.Estimate.Alpha*total.Power) < settledError
		}
		if f.given.Drawing && 2*f.heldSites.Counts[f.Named] > f.Counts[f.Named] { // The sites then depend much on the sds.
			settled = settled && f.spreadsNear(spreads, 2*settledSpread*damping)
		}
		if exact || passes == mostPasses || stepError <= damping && settled && (!fresh || passes > 1) {
			f.Mean = f.normal.Mean
			return nil
		}
		if stepError > longStep && !f.Link.Gaussian() {
			floats.Scale(f.safeShare(), f.step)
		}
		if stalled++; stepError/damping < leastError {
			leastError, stalled = stepError/damping, 0
		}
		if stalled >= patience || damping == 1 && passes > 1 && !f.smooth() {
			damping, stalled = max(damping/2, leastDamping), 0
		}
		f.Mean, p.stride = floats.AddTo(make([]float64, f.Size), f.Mean, f.step), f.step
	}
}

// outgrew reports whether an sd is running away on the base. Rows far from their kinks are straight lines there,
// and promise ever more as it grows.
func (f *fit) outgrew(start []float64) bool {
	const mostGrowth = 2 * mostSpreadFactor
	return !f.smooth() && floats.Max(floats.DivTo(make([]float64, len(start)), f.Estimate.Spreads, start)) > mostGrowth && !f.base.Empty()
}

// trusted returns the total sites with Levenberg's damping: each effect is tied to its present mean just firmly
// enough that its own slope would not carry it past the range in which its rows' sites hold. A level whose rows
// all lie far from a kink, or in a flat tail, has next to no curvature, and Newton's step would throw it far.
func (f *fit) trusted(stride []float64) *Sites {
	sites := f.total
	if f.Link.Gaussian() {
		return &sites
	}
	pull, variance, ridge := sites.A.Times(f.Mean), variances(f.probes), f.Ridge(f.Estimate.Spreads)
	scale := f.Estimate.Alpha / num.Square(f.Noise())
	sites.A.Diagonal, sites.B = slices.Clone(sites.A.Diagonal), slices.Clone(sites.B)
	for t, slope := range f.Slopes {
		for j, to := f.Effects(t); j < to; j++ {
			if stride != nil {
				variance[j] += num.Square(stride[j])
			}
			reach := trustedReach * math.Sqrt(variance[j])
			if f.smooth() && slope == 0 {
				reach = trustedReach * f.Noise()
			}
			gradient := sites.B[j] - pull[j] - ridge[j]/scale*f.Mean[j]
			if tie := max(math.Abs(gradient)/reach-ridge[j]/scale, 0) - sites.A.Diagonal[j]; tie > 0 && num.Finite(tie) {
				sites.A.Diagonal[j], sites.B[j], sites.C = sites.A.Diagonal[j]+tie, sites.B[j]+tie*f.Mean[j], sites.C+tie*f.Mean[j]*f.Mean[j]/2
			}
		}
	}
	return &sites
}

// spreadsNear reports whether every sd is within so many of its posterior sds of another value.
func (f *fit) spreadsNear(others []float64, tolerance float64) bool {
	for t, sd := range others {
		if math.Abs(math.Log(sd/f.Estimate.Spreads[t])) >= tolerance*f.widths[t] {
			return false
		}
	}
	return true
}

// tuneAlpha moves an automatic α towards the balance, and reports whether it was there already.
func (f *fit) tuneAlpha() (settled bool) {
	const mostFactor = 8
	next := f.alpha(f.total.Balance, f.given.Alphas) / f.Dependence.Typical
	if f.Model.Alpha != 0 || math.IsNaN(next) {
		return true
	}
	ratio := min(max(next/f.Estimate.Alpha, 1.0/mostFactor), mostFactor)
	f.Estimate.Alpha *= ratio
	return math.Abs(math.Log(ratio)) < settledAlpha
}

// solve finds the likeliest sds under some sites, and the law of θ there.
func (f *fit) solve(total *Sites) error {
	start := f.Estimate.Spreads
	for range mostSpreadSteps {
		work.AbortOn(f.w.Context().Err())
		if !f.normal.Condition(&f.Estimate, total, f.Estimate.Spreads) {
			return ErrSingular
		}
		probe(f.probes, f.normal.Factor)
		variance := variances(f.probes)
		var spreads []float64
		spreads, f.widths = f.likeliestSpreads(&f.Estimate, total, f.normal, variance)
		for t, sd := range start {
			if !f.Link.Gaussian() { // The sites say little of sds far from those at which they were set.
				spreads[t] = min(max(spreads[t], sd/mostSpreadFactor), sd*mostSpreadFactor)
			}
		}
		settled := f.standIn(f.normal.Mean, variance) && f.spreadsNear(spreads, settledSpread)
		if f.Estimate.Spreads = spreads; settled {
			break
		}
	}
	return nil
}

// standIn sets the normals that stand in for the coefficients' priors, and reports whether they stayed much the same.
func (f *fit) standIn(mean, variance []float64) (settled bool) {
	before := f.Precisions
	f.Centres, f.Precisions, settled = nil, nil, true
	for j, law := range f.Coefficients {
		origin := 0.0
		if j == 0 {
			origin = f.Origin
		}
		centre, precision := normalNear(law, origin+mean[f.Named+j], variance[f.Named+j])
		f.Centres, f.Precisions = append(f.Centres, centre-origin), append(f.Precisions, precision)
		settled = settled && (before == nil || math.Abs(precision-before[j]) < precision/2)
	}
	return settled
}

// stepError says how far the step has left the sites behind. At 1 or less they need not be set again.
func (f *fit) stepError(solved *arrow.Matrix) (worst float64) {
	scale := f.normal.scale
	for j, pull := range solved.Times(f.step) {
		precision := scale*max(f.total.A.Diagonal[j], 0) + f.normal.ridge[j]
		z := math.Abs(scale*pull+f.normal.ridge[j]*f.step[j]) / math.Sqrt(precision)
		if f.smooth() {
			worst = max(worst, z*z*f.bend(&f.Estimate, j, precision)/settledError)
		} else {
			worst = max(worst, z/settledKinks)
		}
	}
	return worst
}

// bend returns the error, in sds, of the smooth sites that entry j of θ enters, one sd away from where they
// were set: ℓ‴/ℓ″ is about 1/σ, so that is half the sd of those rows' mean η, over σ.
func (m *Model) bend(e *Estimate, j int, precision float64) float64 {
	noise := e.Noise()
	information := precision * noise * noise
	if !m.plainEffect(&e.Layout, j) { // The precision is in a feature's units, so go by the rows' share of the intercept's.
		information = 1 + e.Alpha*max(e.Curvature.Diagonal[e.Named], 0)*e.Counts[j]/max(e.Counts[e.Named], math.SmallestNonzeroFloat64)
	}
	return 0.5 / math.Sqrt(information)
}

// plainEffect reports whether entry j of θ is an effect that multiplies no feature.
func (m *Model) plainEffect(l *Layout, j int) bool {
	for t, slope := range m.Slopes {
		if from, to := l.Effects(t); from <= j && j < to {
			return slope == 0
		}
	}
	return false
}

// safeShare returns how much of the step to take. It tries a share in each lane, 1, 1/2, 1/4 … and last 0,
// and takes the largest that gains half as much in the exact log posterior as the best. The variational
// mean is not the mode, so it allows for a loss of a fraction of a nat for each entry of θ.
func (f *fit) safeShare() float64 {
	line := vec.Matrix{Values: vec.Make(2 * lanes), Rows: 2, Cols: lanes, Stride: lanes}
	num.Fill(line.Row(0), 1)
	shares := line.Row(1)
	for i := range lanes - 1 {
		shares[i] = math.Ldexp(1, -i)
	}
	energy := f.lossesAlong(line)
	pull, scale := f.base.A.Times(f.step), f.normal.scale
	slope, curvature := scale*(floats.Dot(pull, f.Mean)-floats.Dot(f.base.B, f.step)), scale*floats.Dot(pull, f.step)
	offset := slices.Clone(f.Mean)
	floats.Sub(offset[f.Named:f.Side], f.Centres)
	for j, ridge := range f.normal.ridge {
		slope, curvature = slope+ridge*offset[j]*f.step[j], curvature+ridge*f.step[j]*f.step[j]
	}
	for i, share := range shares {
		energy[i] = f.Estimate.Alpha*energy[i] + share*(slope+share*curvature/2)
	}
	num.ReplaceNonFinite(energy, math.Inf(1))
	enough := (slices.Min(energy)+energy[lanes-1])/2 + float64(f.Size)/4
	return shares[max(0, slices.IndexFunc(energy, func(e float64) bool { return e <= enough }))]
}

// lossesAlong returns the rows' loss at mean·line[0] + step·line[1], for each lane.
func (f *fit) lossesAlong(line vec.Matrix) []float64 {
	sums, eta, losses := vec.Make(lanes), vec.Make(chunkRows*lanes), vec.Make(chunkRows*lanes)
	noise := f.Link.Noise(slices.Repeat([]float64{f.Noise()}, lanes))
	var x vec.Sparse
	var ends [2 * chunkRows]float64
	f.rows(func(all loss.Rows) {
		for from := 0; from < all.Len(); from += chunkRows {
			rows := all.Slice(from, min(from+chunkRows, all.Len()))
			f.Design(&x, &f.Layout, rows)
			for r := range rows.Len() {
				ends[2*r], ends[2*r+1] = f.Origin+x.Dot(r, f.Mean), x.Dot(r, f.step)
			}
			vec.Product(eta, nil, vec.Matrix{Values: ends[:], Rows: rows.Len(), Cols: 2, Stride: 2}, line)
			f.Link.Each(losses, eta, rows, &noise)
			vec.AddRows(sums, rows.Len(), losses[:rows.Len()*lanes], WeightsOf(rows))
		}
	})
	return sums
}

// WeightsOf returns the weights of rows as a column.
func WeightsOf(rows loss.Rows) vec.Column {
	if rows.Weights == nil {
		return vec.Ones
	}
	return vec.Column{Values: rows.Weights, Stride: 1}
}
