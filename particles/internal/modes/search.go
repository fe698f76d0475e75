package modes

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

// SearchRows is the most rows on which a search moves its particles.
const SearchRows = 512

// A Search is a multi-start search for modes. Each start tempers a small cloud from scratch.
type Search struct {
	Kernel *smc.Kernel
	Rand   *rand.Rand
	Target smc.Target
	Guide  smc.Guide // If not nil, a start leaps to the nearest mode.

	Whole  smc.Potential // The whole past, or a sample of it.
	Latest smc.Potential // The latest rows, where a new mode shows first. Nil to skip them.
	Size   float64       // The largest value in those rows.
}

// Run returns candidates from three starts: on the whole past, on the latest rows, and on the whole past
// under wider priors, if the real ones might hold the cloud back from the data. Places that no start fills
// hold the fallback.
func (s *Search) Run(w *work.Space, fallback []float64) loss.Points {
	found := w.Repeat(fallback)
	s.start(w, found, 0, s.Target.Laws, s.Whole)
	if s.Latest != nil {
		s.start(w, found, 1, s.Target.Laws, s.Latest)
	}
	if laws := widen(s.Target.Laws, s.Size); laws != nil {
		s.start(w, found, 2, laws, s.Whole)
	}
	return found
}

// start tempers a small cloud from the laws to a potential, and writes its best points to one third of found.
func (s *Search) start(w *work.Space, found loss.Points, third int, laws []prior.Prior, potential smc.Potential) {
	defer w.Release(w.Mark())
	const share = loss.Lanes / 3
	c := smc.ScratchCloud(w, num.Pad(max(loss.Tile, 16*len(laws))), len(laws))
	c.Draw(s.Rand, laws)
	to := smc.Target{Laws: laws, Alpha: s.Target.Alpha}
	path := smc.Path{From: smc.Target{Laws: laws}, To: to, Base: smc.Zero{}, Added: potential, Moves: smc.ShortPath}
	path.Guide, path.Pilot = s.Guide, true
	if _, err := s.Kernel.Temper(w, s.Rand, &c, path); err != nil {
		return
	}
	logDensity, order := to.LogDensity(w, c.U, c.Potential), make([]int, c.U.N)
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(logDensity[b], logDensity[a]) })
	for k, i := range order[:share] {
		work.CopyPoint(found, third*share+k, c.U, i)
	}
}

// widen returns priors under which any unbounded parameter may be of this size, or nil if these allow that already.
func widen(priors []prior.Prior, size float64) (laws []prior.Prior) {
	for j, p := range priors {
		low, high := p.Support()
		if num.Finite(low) || num.Finite(high) || p.CDF(-size) > 0.01 && p.CDF(size) < 0.99 {
			continue
		}
		if laws == nil {
			laws = slices.Clone(priors)
		}
		laws[j] = prior.Normal(p.Quantile(0.5), size+math.Abs(p.Quantile(0.5))+p.Quantile(0.75)-p.Quantile(0.25))
	}
	return laws
}

// LargestValue returns the largest absolute value among the first fields of some rows.
func LargestValue(rows loss.Rows, fields int) (size float64) {
	for i := range rows.Len() {
		size = max(size, floats.Norm(rows.Row(i)[:fields], math.Inf(1)))
	}
	return size
}

// Thin resamples weighted rows to SearchRows equally weighted ones.
func Thin(rng *rand.Rand, sample loss.Rows) loss.Rows {
	rows := loss.Rows{Stride: sample.Stride}
	if past.SpellOutWeights(&sample); sample.Len() > 0 {
		smc.Systematic(sample.Weights, SearchRows, rng.Float64(), func(_, i int) { past.AppendRow(&rows, sample.Row(i), 1) })
	}
	return rows
}

// AppendWorst adds to a sample the few logged rows that a point explains worst. A rival mode is one that explains
// them, and where they are rare no random sample has them.
func AppendWorst(w *work.Space, sample *loss.Rows, o *past.Objective, logged *past.Logged, u []float64) {
	const few, chunk = 8, 256
	defer w.Release(w.Mark())
	theta, worst, losses := o.Constrain(w, w.Repeat(u)), loss.Rows{Values: w.Take(few * o.Stride), Stride: o.Stride}, w.Take(few)
	num.Fill(losses, math.Inf(-1))
	least := 0
	logged.Scan(w, func(_ int64, rows loss.Rows) bool {
		for from := 0; from < rows.Len(); from += chunk {
			mark, part := w.Mark(), rows.Slice(from, min(from+chunk, rows.Len()))
			each := o.Each(w, theta, part)
			for i := range part.Len() {
				if value := each[i*loss.Lanes]; value > losses[least] {
					copy(worst.Row(least), part.Row(i))
					losses[least] = value
					least = floats.MinIdx(losses)
				}
			}
			w.Release(mark)
		}
		return true
	})
	for k, value := range losses {
		if num.Finite(value) {
			past.AppendRow(sample, worst.Row(k), 1)
		}
	}
}
