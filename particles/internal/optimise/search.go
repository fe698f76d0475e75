// Package optimise finds the best fits of a loss to a sample of rows, with no starting values.
//
// It is a multi-start search. Starts are drawn on every scale that the rows suggest, and the best of them
// descend by Levenberg–Marquardt, 32 in step. Later rounds start from changes to the best fits so far.
// A [loss.Curve] is searched by least squares, with its linear parameters solved for, and only the last
// descent is on the loss itself.
//
// It changes nothing that it is handed. Its results are candidates, which its caller must weigh.
package optimise

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

// A Problem is a posterior, whose densest points in unconstrained coordinates are wanted.
type Problem struct {
	Loss   loss.Loss
	Priors []prior.Prior // Nil means flat ones, on the whole line, or above 0 for a scale.
	Rows   loss.Rows
	Copies float64 // The number of rows for which each of these stands.

	// Alpha is the temperature. Zero means that it is unknown, and a loss that [HasUnits] is then judged at
	// each point by its own scatter. Any other is taken for a likelihood.
	Alpha float64

	// Brief makes a search several times as quick. It then finds a nearby or broad optimum, and may miss a narrow one.
	Brief bool
}

// A Fit is where one descent has ended.
type Fit struct {
	Theta  []float64
	Loss   float64 // Summed over the rows and their copies.
	Energy float64 // Minus the log density, in nats, up to a constant.
}

// An effort says how hard to search.
type effort struct {
	firstStarts, laterStarts int // Points tried in the first round, and in each later one.
	descents                 int // Those of a round that descend.
	patience                 int // The search ends after so many fruitless rounds in a row.
	extraRounds              int // More first rounds, where the landscape is rugged.
}

// effort grows with the number of parameters that need a start. With it, NIST's nonlinear problems are solved on nearly every seed.
func (p *Problem) effort(searched int) effort {
	switch {
	case p.Loss.Facts().Convex || searched == 0:
		return effort{2 * loss.Lanes, loss.Lanes, loss.Lanes, 0, 0}
	case searched > maxSearchable:
		return effort{256, 128, loss.Lanes, 0, 0}
	case p.Brief:
		return effort{256, 128, loss.Lanes, 1, 0}
	}
	return effort{2048, 512, loss.Lanes * min(max(searched-1, 1), 4), min((searched+1)/2, 3), 24 / (searched * searched)}
}

const (
	maxRounds     = 12
	rugged        = 16  // A landscape is rugged if 32 descents have more distinct ends than this.
	roughSteps    = 8   // After so many steps of descent, only the best 32 go on,
	fineSteps     = 40  // for up to so many more.
	finalSteps    = 200 // Narrow, bent valleys need this many.
	worthwhile    = 0.5 // The gain, in nats, that makes a round a success.
	maxSearchable = 16  // With more parameters to search than this, a round is hopeless as well as costly.
)

// Of the 32 points that descend on the loss itself, the first half are the best fits. The rest are these.
const mirrorPlaces, plainPlaces = loss.Lanes / 4, loss.Lanes / 4

// Search returns up to 32 fits, the best first, or none if the loss is nowhere finite. Several may be at
// the same point. The known values of θ, which may be none, are among the starts.
func (p *Problem) Search(w *work.Space, rng *rand.Rand, known ...[]float64) []Fit {
	defer w.Release(w.Mark())
	exact, starts := newPosterior(w, p), newStarts(p, rng)
	curve, ok := p.Loss.(loss.Curve)
	if !ok {
		return exact.finish(w, explore(w, exact, starts, known))
	}
	found := explore(w, newSquares(p, curve), starts, known)
	// The noise's scale comes first. While it is far too wide, nothing would keep the curve in its valley.
	if others := exact.holding(slices.Concat(curve.Parameters())); len(others.free) > 0 {
		starts.redraw(w, others, found)
		descend(w, others, found, fineSteps)
	}
	// Outliers or the priors may put the posterior far from any least-squares fit, so plain starts get a few places.
	plain := best(w, exact, starts.draw(w, p.effort(len(exact.free)).laterStarts, known), loss.Lanes)
	for i := range plainPlaces {
		work.CopyPoint(found, loss.Lanes-1-i, plain, i)
	}
	return exact.finish(w, found)
}

// Polish returns the fits that lie downhill of up to 32 fits of another problem, the best first.
func (p *Problem) Polish(w *work.Space, fits []Fit) []Fit {
	if len(fits) == 0 {
		return nil
	}
	defer w.Release(w.Mark())
	var starts [][]float64
	for _, fit := range fits {
		starts = append(starts, fit.Theta)
	}
	theta := work.Gather(w, starts)
	return newPosterior(w, p).finish(w, theta)
}

// explore returns 32 low points that rounds of starts have led to, the lowest first.
func explore(w *work.Space, l landscape, s *starts, known [][]float64) loss.Points {
	searched := l.searched()
	e := s.effort(len(searched))
	round := func(theta loss.Points) loss.Points {
		for _, stage := range [...][2]int{{e.descents, roughSteps}, {loss.Lanes, fineSteps}} {
			theta = best(w, l, theta, stage[0])
			inBatches(w, theta, func(_ int, batch loss.Points) { descend(w, l, batch, stage[1]) })
		}
		return theta
	}
	first := best(w, l, s.draw(w, e.firstStarts, known), e.descents)
	if !num.Finite(scores(w, l, first)[0]) {
		return best(w, l, first, loss.Lanes)
	}
	elite := best(w, l, round(first), loss.Lanes)
	enlist := func(starts func() loss.Points) (gain float64) {
		defer w.Release(w.Mark())
		before := scores(w, l, elite)[0]
		copy(elite.Values, best(w, l, w.Join(elite, round(starts())), loss.Lanes).Values)
		return before - scores(w, l, elite)[0]
	}
	// If nearly every descent has found a valley of its own, as for a frequency, only more starts will do.
	if distinct, _ := rank(scores(w, l, elite)); len(distinct) > rugged {
		for range e.extraRounds {
			enlist(func() loss.Points { return s.draw(w, e.firstStarts, nil) })
		}
	}
	for rounds, fruitless := 0, 0; rounds < maxRounds && fruitless < e.patience; rounds++ {
		if fruitless++; enlist(func() loss.Points { return s.vary(w, e.laterStarts, elite, searched) }) > worthwhile {
			fruitless = 0
		}
	}
	descend(w, l, elite, finalSteps)
	elite = best(w, l, elite, loss.Lanes)
	if e.patience > 0 { // The best fit's mirror images tie with it, so no ranking has kept them.
		images := work.Gather(w, reflections(w.Point(elite, 0), searched))
		for k, i := range ascending(scores(w, l, images))[:mirrorPlaces] {
			work.CopyPoint(elite, loss.Lanes/2+k, images, i)
		}
	}
	return elite
}

// best returns the n points of theta with the lowest scores, in order, but with ties last.
func best(w *work.Space, l landscape, theta loss.Points, n int) loss.Points {
	chosen := w.Points(n, work.Dim(theta))
	defer w.Release(w.Mark())
	for k, i := range slices.Concat(rank(scores(w, l, theta)))[:n] {
		work.CopyPoint(chosen, k, theta, i)
	}
	return chosen
}

// rank sorts the indices of scores, and sets apart those that tie with a lower one. These are most likely
// at the same place, or on the same plateau.
func rank(scores []float64) (distinct, tied []int) {
	const tie = 1e-3 // Nats.
	for _, i := range ascending(scores) {
		if k := len(distinct); k == 0 || scores[i]-scores[distinct[k-1]] > tie && num.Finite(scores[i]) {
			distinct = append(distinct, i)
		} else {
			tied = append(tied, i)
		}
	}
	return distinct, tied
}

// scores settles each point of theta, and returns how promising it is.
func scores(w *work.Space, l landscape, theta loss.Points) []float64 {
	score := w.Take(theta.N)
	inBatches(w, theta, func(from int, batch loss.Points) { copy(score[from:], l.score(w, batch)) })
	return score
}

func ascending(x []float64) []int {
	order := make([]int, len(x))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(x[a], x[b]), a-b) })
	return order
}

// inBatches lets visit change the points of theta, 32 at a time. It stops the step if its context ends.
func inBatches(w *work.Space, theta loss.Points, visit func(from int, batch loss.Points)) {
	for from, d := 0, work.Dim(theta); from < theta.N; from += loss.Lanes {
		work.AbortOn(w.Context().Err())
		mark, batch := w.Mark(), w.Points(loss.Lanes, d)
		for j := range d {
			copy(batch.Parameter(j), theta.Parameter(j)[from:])
		}
		visit(from, batch)
		for j := range d {
			copy(theta.Parameter(j)[from:], batch.Parameter(j))
		}
		w.Release(mark)
	}
}

func setPoint(theta loss.Points, i int, x []float64) {
	work.CopyPoint(theta, i, loss.Points{Values: x, N: 1}, 0)
}

// Thin keeps one row in so many, of rows that have no weights.
func (p *Problem) Thin(factor int) {
	rows := loss.Rows{Stride: p.Rows.Stride}
	for r := 0; r < p.Rows.Len(); r += factor {
		rows.Values = append(rows.Values, p.Rows.Row(r)...)
	}
	p.Rows, p.Copies = rows, p.Copies*float64(factor)
}

// support returns the ends of the open interval in which parameter j lies.
func (p *Problem) support(j int) (low, high float64) {
	switch {
	case p.Priors != nil:
		return p.Priors[j].Support()
	case p.Loss.Facts().Role(j) == loss.Scale:
		return 0, math.Inf(1)
	}
	return math.Inf(-1), math.Inf(1)
}

// weight returns that of the rows, without their copies.
func (p *Problem) weight() (total float64) {
	for r := range p.Rows.Len() {
		total += p.Rows.Weight(r)
	}
	return total
}
