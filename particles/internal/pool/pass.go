package pool

import (
	"cmp"
	"math"
	"slices"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// When a row is held.
const (
	// fewRows is as many as are all held, since they cost little and leave the sds loose.
	fewRows = 2048
	// widestEta is the variance of η, over the noise's, up to which a smooth loss is near enough to a quadratic.
	widestEta = 0.1
	// thinInformation is the curvature, over the noise's, below which a level of a thin term holds its rows.
	thinInformation = 4
	// thinTerm is the like for a term's typical level, below which the term is thin.
	thinTerm = 2
	// worstMisfit is what a site may leave of a loss with kinks, in nats.
	worstMisfit = 2e-5

	// MaxHeld bounds memory and the cost of a sweep. Past it, the rows that need it least are folded.
	MaxHeld = 1 << 18
	// The needs from which a folded row makes the posterior doubtful, for a smooth loss and for one with kinks.
	graveSmoothNeed, graveKinkedNeed = 1.5, 2000
)

// widestNodes caps the sd of a logit or a log rate for its site. Past it E exp η is all in the far tail.
const widestNodes = 4

// A Source visits weighted rows, always the same and in the same order.
type Source func(visit func(loss.Rows))

// A pass sets the site of every row once, under one posterior.
type pass struct {
	*Model
	*Estimate
	probes     []float64 // A strip of centred draws of θ. Nil if the sites do not depend on them.
	stride     []float64 // The step that led to the mean, or nil.
	holdAll    bool
	meanWeight float64 // Of a row, but for its decay.
	neutral    float64 // The α of a model that is right, or 0 for a loss with units.
	thin       []bool  // For each term.

	rule   *quadrature
	sum    *siteSum
	x, one vec.Sparse // The designs of the chunk, and of one held row.
	held   loss.Rows
	sites  []site // Of the held rows.
	grave  float64
}

// What a pass made of its rows.
type passed struct {
	folded, heldSites Sites
	held              loss.Rows
	grave             float64 // The weight of the rows that were folded only for want of room, at a cost.
}

func (p *pass) run(w *work.Space, rows Source) passed {
	p.eachSite(w, rows, func(row []float64, weight float64, s *site, at int) {
		if s.need < 1 {
			columns, x := p.x.Row(at)
			p.sum.add(s, weight, columns, x)
			return
		}
		p.held.Values, p.held.Weights, p.held.Stride = append(p.held.Values, row...), append(p.held.Weights, weight), len(row)
		if p.sites = append(p.sites, *s); len(p.sites) >= MaxHeld+MaxHeld/2 {
			p.shed()
		}
	})
	p.shed()
	folded := p.sum.take(&p.Layout)
	for i := range p.sites {
		p.add(i, p.bounded(p.sites[i]))
	}
	return passed{folded, p.sum.take(&p.Layout), p.held, p.grave}
}

// eachSite visits every row with its site, and its place in the pass's design.
func (p *pass) eachSite(w *work.Space, source Source, visit func(row []float64, weight float64, s *site, at int)) {
	p.rule, p.thin = newQuadrature(p.Link, p.Noise()), p.thinTerms()
	var sites [chunkRows]site
	source(func(all loss.Rows) {
		work.AbortOn(w.Context().Err())
		for from := 0; from < all.Len(); from += chunkRows {
			rows := all.Slice(from, min(from+chunkRows, all.Len()))
			p.setSites(sites[:], rows)
			for r := range rows.Len() {
				visit(rows.Row(r), rows.Weight(r), &sites[r], r)
			}
		}
	})
}

// setSites sets those of a chunk of rows.
func (p *pass) setSites(sites []site, rows loss.Rows) {
	var laws [2 * chunkRows]float64
	var variances [chunkRows]float64
	p.Design(&p.x, &p.Layout, rows)
	for r := range rows.Len() {
		variances[r] = p.variance(r)
		laws[2*r] = p.Origin + p.x.Dot(r, p.Mean)
		laws[2*r+1] = p.nodeSD(r, laws[2*r], variances[r])
	}
	if !p.Link.Gaussian() {
		p.rule.integrate(rows, laws[:])
	}
	for r := range rows.Len() {
		row, weight, s := rows.Row(r), rows.Weight(r), &sites[r]
		if mean := laws[2*r] - p.Origin; p.Link.Gaussian() {
			residual := row[0] - laws[2*r]
			*s = site{centre: mean, height: residual * residual / 2, slope: -residual, curvature: 1, power: 1, constant: logSqrt2Pi}
		} else {
			*s = p.rule.site(r, mean, laws[2*r+1], p.Noise())
			s.constant += p.Link.Constant(row)
			s.need = p.need(r, row, weight, variances[r])
		}
		if p.Model.Alpha == 0 {
			squaredSlope := num.Square(s.slope / num.Square(p.Noise()))
			if !p.smooth() { // The mean slope near a kink is less steep than either side.
				squaredSlope = p.rule.squaredSlope(r, laws[2*r+1])
			}
			p.measure(s, row, weight, variances[r], squaredSlope)
		}
	}
}

const logSqrt2Pi = 0.918938533204672741780329736406

// variance returns that of the η of the chunk's row r.
func (p *pass) variance(r int) float64 {
	if p.probes == nil {
		return 0
	}
	var eta [lanes]float64
	p.x.RowTimes(eta[:], r, p.probes)
	var a, b, c, d float64
	for i := 0; i < lanes; i += 4 {
		a, b, c, d = a+eta[i]*eta[i], b+eta[i+1]*eta[i+1], c+eta[i+2]*eta[i+2], d+eta[i+3]*eta[i+3]
	}
	return (a + b + c + d) / lanes
}

// nodeSD returns the sd over which a row's loss is averaged. Where the curvature can all but vanish, it
// also spans the mean's last step: that turns Newton's method into the secant method while steps are long.
func (p *pass) nodeSD(r int, mean, variance float64) float64 {
	const resolution = 1e-12 // Of the mean, below which the nodes would round into one.
	if facts := p.Link.Facts(); facts.Unitless && facts.LogLikelihood {
		return min(max(math.Sqrt(variance), 1e-4), widestNodes)
	}
	if p.stride != nil {
		variance += num.Square(p.x.Dot(r, p.stride))
	}
	return max(math.Sqrt(variance), resolution*math.Abs(mean), 1e-100)
}

// need says how badly the chunk's row r needs to be held.
func (p *pass) need(r int, row []float64, weight, variance float64) (need float64) {
	if p.holdAll {
		need = 1
	}
	if !p.smooth() {
		return max(need, p.Estimate.Alpha*weight*p.rule.misfit(r)/worstMisfit)
	}
	for t, thin := range p.thin {
		if thin && p.information(p.First[t]+p.Level(row, t)) < thinInformation {
			need = 1
		}
	}
	return max(need, variance/num.Square(p.Noise())/widestEta)
}

// information returns the rows' curvature along an effect, in units of the noise.
func (p *pass) information(j int) float64 { return p.Estimate.Alpha * p.Curvature.Diagonal[j] }

// thinTerms marks the terms whose sd is learnt mostly from levels with less information than thinTerm.
// However small the sd, sites then miss how it goes with the intercept: they leave out a share of about
// 1/(2·information) of the intercept's variance. A level's say in the sd is its shrinkage factor, squared.
//
// Under a loss that is not convex every term counts, since a thin level's sites may fall without end.
func (p *pass) thinTerms() []bool {
	thin := make([]bool, p.Terms())
	for t := range thin {
		if p.Slopes[t] != 0 || !p.Model.Spreads[t].Free() || p.Link.Gaussian() {
			continue
		}
		var say, missed float64
		ratio := num.Square(p.Estimate.Spreads[t] / p.Noise())
		for j, to := p.Effects(t); j < to; j++ {
			information := max(p.information(j), 0)
			share := ratio / (1 + ratio*information)
			say, missed = say+num.Square(share*information), missed+share*share*information
		}
		thin[t] = thinTerm*missed > say || !p.Link.Facts().Convex
	}
	return thin
}

// The evidence at which a level's own slopes count for half in the sandwich, against what α expects of
// them: in units of information for a likelihood without units, and else in rows.
const halfInformation, halfRows = 10, 30

// mostLeverage keeps a row that alone decides its η from counting without bound.
const mostLeverage = 0.9

// measure sets a site's score and its part in the balance. A fitted row's slope of a
// smooth loss is smaller than its error's by the leverage (MacKinnon and White 1985).
func (p *pass) measure(s *site, row []float64, weight, variance, squaredSlope float64) {
	b := &s.balance
	alpha, facts, curvature := p.Estimate.Alpha, p.Link.Facts(), s.curvature/num.Square(p.Noise())
	unfitted := 1.0
	if p.smooth() {
		unfitted -= min(max(alpha*weight*curvature*variance, 0), mostLeverage)
	}
	b.Curvature, b.Scatter = weight*variance*curvature*unfitted, variance*weight*weight*squaredSlope
	b.Noise = num.Square(p.neutral*b.Scatter - b.Curvature)
	if !facts.LogLikelihood && !facts.Unitless && s.constant > 0 {
		b.LogLoss, b.Weight = weight*math.Log(s.constant), weight
	}
	evidence := math.Inf(1)
	for t, first := range p.First {
		if j := first + p.Level(row, t); facts.Unitless && facts.LogLikelihood && p.Slopes[t] == 0 {
			evidence = min(evidence, p.information(j)/halfInformation)
		} else {
			evidence = min(evidence, p.Counts[j]/p.meanWeight/halfRows)
		}
	}
	own := evidence / (1 + evidence)
	s.score = own*squaredSlope/unfitted + (1-own)*max(curvature, 0)/(alpha*p.Dependence.Typical*weight)
	if !p.smooth() {
		s.score *= math.Sqrt(p.kinkMargin(evidence * halfRows)) // Its term's sd has the rest.
	}
}

// bounded returns a site whose quadratic is nowhere negative, if it is divided by σ². That of a loss which is
// not convex may be, and a level with few rows would then draw σ to zero.
func (p *pass) bounded(s site) site {
	if p.Link.Scaled() {
		s.height = max(s.height, 1e-12*num.Square(p.Noise()))
		s.curvature = max(s.curvature, min(s.slope*s.slope/(2*s.height), mostCurvature))
		s.height = max(s.height, s.slope*s.slope/(2*s.curvature+math.SmallestNonzeroFloat64))
	}
	return s
}

// mostCurvature is that of normal noise, in the units of a site.
const mostCurvature = 1

// add sums a site for held row i.
func (p *pass) add(i int, s site) {
	p.Design(&p.one, &p.Layout, p.held.Slice(i, i+1))
	p.sum.add(&s, p.held.Weights[i], p.one.Columns, p.one.Values)
}

// shed folds all but the MaxHeld held rows that matter most.
func (p *pass) shed() {
	if len(p.sites) <= MaxHeld {
		return
	}
	order := make([]int, len(p.sites))
	for i := range order {
		order[i] = i
	}
	rank := func(i int) float64 { return p.sites[i].need * p.held.Weights[i] }
	slices.SortFunc(order, func(i, j int) int { return cmp.Or(cmp.Compare(rank(j), rank(i)), i-j) })
	grave := float64(graveKinkedNeed)
	if p.smooth() {
		grave = graveSmoothNeed
	}
	for _, i := range order[MaxHeld:] {
		if p.add(i, p.bounded(p.sites[i])); p.sites[i].need >= grave {
			p.grave += p.held.Weights[i]
		}
	}
	slices.Sort(order[:MaxHeld])
	for to, from := range order[:MaxHeld] {
		copy(p.held.Row(to), p.held.Row(from))
		p.held.Weights[to], p.sites[to] = p.held.Weights[from], p.sites[from]
	}
	p.held, p.sites = p.held.Slice(0, MaxHeld), p.sites[:MaxHeld]
}
