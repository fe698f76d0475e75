package optimise

import (
	"math"
	"math/rand/v2"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// starts draws the points from which descents begin.
type starts struct {
	*Problem
	facts loss.Facts
	rng   *rand.Rand
}

func newStarts(p *Problem, rng *rand.Rand) *starts { return &starts{p, p.Loss.Facts(), rng} }

// draw returns n starts: the known ones, a quarter from the priors, and the rest guessed.
func (s *starts) draw(w *work.Space, n int, known [][]float64) loss.Points {
	theta := w.Points(n, s.facts.Parameters)
	for j := range s.facts.Parameters {
		column, guessed := theta.Parameter(j), 0
		if s.Priors != nil {
			guessed = num.Pad(n / 4)
			for i := range guessed {
				column[i] = s.Priors[j].Draw(s.rng)
			}
			s.Priors[j].Constrain(column[:guessed], column[:guessed])
		}
		for i := guessed; i < n; i++ {
			column[i] = s.guess(j)
		}
	}
	for i, x := range known {
		setPoint(theta, i, x)
	}
	return theta
}

// vary returns n copies of the elite, mostly of its first few, each with about two of the searched parameters
// changed. A fit of several terms often has all but one right, or is the mirror image of a likelier one.
func (s *starts) vary(w *work.Space, n int, elite loss.Points, searched []int) loss.Points {
	theta := w.Points(n, s.facts.Parameters)
	pick := func() int { return searched[s.rng.IntN(len(searched))] }
	for i := range n {
		work.CopyPoint(theta, i, elite, int(math.Pow(s.rng.Float64(), 3)*float64(elite.N)))
		for range 1 + s.rng.IntN(3) {
			j, k := pick(), pick()
			x, other := &theta.Parameter(j)[i], &theta.Parameter(k)[i]
			switch kind := s.rng.IntN(8); {
			case kind == 0 && s.allows(j, -*x):
				*x = -*x
			case kind == 1 && s.allows(j, *other) && s.allows(k, *x):
				*x, *other = *other, *x
			case kind == 2 && s.allows(j, *other):
				*x = s.within(j, *other*s.powerOfTen(-0.3, 0.3))
			case kind == 3:
				*x = s.within(j, *x*s.powerOfTen(-1, 1))
			default:
				*x = s.guess(j)
			}
		}
	}
	return theta
}

// redraw gives each of 32 points the best of many guesses at a landscape's parameters.
func (s *starts) redraw(w *work.Space, l landscape, theta loss.Points) {
	const tries = 32
	defer w.Release(w.Mark())
	cost, trial, better := l.cost(w, theta), w.PointsLike(theta), w.Take(loss.Lanes)
	for range tries {
		copy(trial.Values, theta.Values)
		for _, j := range l.searched() {
			vec.Fill(trial.Parameter(j), s.guess(j))
		}
		keepBetter(better, theta, cost, trial, l.cost(w, trial))
	}
}

// guess returns a value for parameter j, which may be a pure number, a position, a width, a rate or a frequency.
func (s *starts) guess(j int) float64 {
	field := s.rng.IntN(s.facts.Fields)
	value := func() float64 { return s.Rows.Row(s.rng.IntN(s.Rows.Len()))[field] }
	var x float64
	switch s.rng.IntN(9) {
	case 0:
		x = s.powerOfTen(-9, 6)
	case 1, 2:
		x = s.powerOfTen(-1, 1)
	case 3, 4:
		x = value()
	case 5:
		x = 1 / value()
	case 6:
		x = math.Abs(value()-value()) * s.powerOfTen(-2, 0.5)
	case 7:
		x = s.powerOfTen(-1, 1.5) / math.Abs(value()-value())
	case 8: // Up to about as fast as the rows can show.
		x = s.rng.Float64() * float64(s.Rows.Len()) / math.Abs(value()-value())
	}
	if s.rng.IntN(4) == 0 {
		x = -x
	}
	return s.within(j, x)
}

// within returns x or −x if parameter j allows it, and otherwise a value that it does allow.
func (s *starts) within(j int, x float64) float64 {
	switch {
	case s.allows(j, x):
		return x
	case s.allows(j, -x):
		return -x
	case s.Priors != nil:
		return s.Priors[j].Quantile(0.001 + 0.998*s.rng.Float64())
	}
	return 1
}

func (s *starts) allows(j int, x float64) bool {
	low, high := s.support(j)
	return low < x && x < high
}

func (s *starts) powerOfTen(low, high float64) float64 {
	return math.Exp(math.Ln10 * (low + (high-low)*s.rng.Float64()))
}
