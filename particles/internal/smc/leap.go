package smc

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

// A Guide knows the form of a target.
type Guide interface {
	// NearestNormal returns the normal law nearest to the end of a path, starting from another, if it finds it.
	NearestNormal(w *work.Space, path *Path, start Whitening) (_ Whitening, ok bool)
}

// farStep is a first step of tempering so short that even a heavy-tailed target is reached sooner from its nearest normal law.
const farStep = 0.02

// leap replaces a cloud by fresh draws about the path's end, and tempers those to it. The cost does not grow with
// the path's length, and where the target is near normal it is that of one sweep.
//
// It leaves the cloud as it is unless the new way is the shorter. The old one would begin with a step of this length.
// A penalty is there to stop a cloud that would run away, so it gives way to a target that is near normal without it.
func (k *Kernel) leap(w *work.Space, rng *rand.Rand, c *Cloud, path Path, step float64, info *Info) (leapt bool) {
	defer w.Release(w.Mark())
	now, far, many := Whiten(w, c), step < farStep, c.Dim() > ManyCoordinates
	var marginals *copula // The cloud's skewed coordinates, which the fresh draws are to follow.
	if !far && !c.IsPilot() {
		marginals = fitCopula(w, c, now)
	}
	if !many && (marginals != nil || far && path.Modal) { // Tempering is then cheap enough, and safer.
		return false
	} else if marginals != nil {
		now = marginals.middle(w, *c)
	}
	shape, ok := path.Guide.NearestNormal(w, work.New(w, path), narrower(w, now, path.To.Laws))
	if !ok || shape.Collapsed() {
		return false
	}
	to, end := path.To, work.New(w, pathEnd{path.Base, path.Added, path.Carry})
	unfenced := to.Penalty != nil && to.Penalty.Reaches(w, shape)
	if unfenced {
		to.Penalty = nil
	}
	light := false
	if marginals == nil {
		heavy := heavyTails(w, shape, to, end)
		count := int(floats.Sum(heavy))
		if light = count == 0; !light && many && 8*count <= c.Dim() && !path.Modal && !c.IsPilot() { // The old cloud knows a few tails, if only from the prior.
			marginals = fitCopula(w, c, Whiten(w, c)).only(heavy)
		}
	}
	if !light && (unfenced || marginals == nil && !c.IsPilot()) {
		return false
	}
	if leapt = light && path.Pilot && c.pilot(w, rng, shape, to, end); !leapt {
		fresh := ScratchCloud(w, c.Room(), c.Dim())
		onward := k.pathAbout(w, rng, &fresh, shape, marginals, to, end)
		if path.Modal && marginals != nil { // If the draws need more than one short move, they may lack a mode that the old cloud has.
			onward.Moves = 1
		}
		if leapt = k.arrive(w, rng, &fresh, onward, light || marginals != nil) == nil; leapt {
			c.CopyFrom(&fresh)
		}
	}
	info.Unfenced = leapt && unfenced
	return leapt
}

// arrive tempers fresh draws to their target. It then moves them too, unless they are sure to have reached its tails.
func (k *Kernel) arrive(w *work.Space, rng *rand.Rand, c *Cloud, path Path, reachTails bool) error {
	if _, err := k.Temper(w, rng, c, path); err != nil {
		return err
	}
	// Weights hint at a tail if they are more uneven than a slight skew in each coordinate would make them.
	if _, ess := Normalise(w, w.Clone(c.LogW)); reachTails && math.Log(float64(c.U.N)/ess) < 0.1+0.01*float64(c.Dim()) {
		return nil
	}
	stay := Path{From: path.To, To: path.To, Base: path.Added, Added: Zero{}, Carry: 1, shape: path.shape}
	_, err := k.resampleMove(w, rng, c, particles{c.U, c.Potential, w.Zeros(c.U.N)}, stay, 0)
	return err
}

// pathAbout fills a cloud with draws about a normal law, and returns the path from there to a target. The coordinates that
// a copula warps follow that instead.
func (k *Kernel) pathAbout(w *work.Space, rng *rand.Rand, c *Cloud, shape Whitening, marginals *copula, to Target, potential Potential) Path {
	origin := work.New(w, student{independent{shape}, marginals, k.priors})
	if marginals != nil {
		origin.fitted = marginals.shapeOf(w, shape)
	}
	origin.Draw(w, rng, c)
	path := PathFrom(w, origin, c, to, potential)
	path.Moves, path.shape = ShortPath, shape
	return path
}

// narrower returns a cloud's whitening, or one for the middle of the priors if that takes less room. A few far draws from
// a heavy-tailed prior would decide the cloud's.
func narrower(w *work.Space, cloud Whitening, priors []prior.Prior) Whitening {
	d := cloud.Dim()
	middle := Whitening{w.Take(d), w.Zeros(d * d)}
	for j, law := range priors {
		middle.Mean[j], middle.Row(j)[j] = law.Coordinate(law.Quantile(0.5)), math.Abs(PriorWidth(law))/2
	}
	if middle.LogVolume() < cloud.LogVolume() {
		return middle
	}
	return cloud
}

// heavyTails returns 1 for each parameter along which a target falls off far more slowly than its nearest normal law, and else 0.
// Draws from that law say nothing of a tail that they do not reach.
func heavyTails(w *work.Space, shape Whitening, t Target, potential Potential) []float64 {
	const sds, leastFall = 4, 4 // In nats. A normal law falls by 8.
	d := shape.Dim()
	heavy := w.Zeros(d)
	defer w.Release(w.Mark())
	z := w.Points(num.Pad(2*d+1), d) // The last point is the mean.
	for j := range d {
		shape.SetAlong(z, 2*j, j, sds)
		shape.SetAlong(z, 2*j+1, j, -sds)
	}
	density := t.TypicalLogDensity(w, shape, z, potential)
	for j := range heavy {
		if !(max(density[2*j], density[2*j+1]) < density[z.N-1]-leastFall) {
			heavy[j] = 1
		}
	}
	return heavy
}

// pathEnd is the potential at the end of a path.
type pathEnd struct {
	base, added Potential
	carry       float64
}

func (p *pathEnd) Eval(w *work.Space, dst []float64, u loss.Points) {
	if p.added.Eval(w, dst, u); p.carry == 0 {
		return
	}
	defer w.Release(w.Mark())
	base := w.Take(u.N)
	p.base.Eval(w, base, u)
	vec.AddScaled(dst, base, p.carry)
}
