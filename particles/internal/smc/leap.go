package smc

import (
	"math"
	"math/rand/v2"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// A Guide knows the form of a target that has one mode.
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
	now := Whiten(w, c)
	if step > farStep && fitCopula(w, c, now) != nil {
		return false
	}
	shape, ok := path.Guide.NearestNormal(w, work.New(w, path), k.narrower(w, now))
	if !ok || shape.Collapsed() {
		return false
	}
	to, end := path.To, work.New(w, pathEnd{path.Base, path.Added, path.Carry})
	unfenced := to.Penalty != nil && to.Penalty.Reaches(w, shape)
	if unfenced {
		to.Penalty = nil
	}
	light := lightTailed(w, rng, shape, to, end)
	if !light && (unfenced || step > farStep) {
		return false
	}
	leapt = light && path.Pilot && c.pilot(w, rng, shape, to, end) || k.redraw(w, rng, c, shape, to, end, light) == nil
	info.Unfenced = leapt && unfenced
	return leapt
}

// redraw replaces a cloud by a whole one, tempered from draws about a normal law. After an error it is as it was.
func (k *Kernel) redraw(w *work.Space, rng *rand.Rand, c *Cloud, shape Whitening, to Target, potential Potential, light bool) error {
	fresh := ScratchCloud(w, c.Room(), c.Dim())
	path := k.pathAbout(w, rng, &fresh, shape, to, potential)
	path.Moves = ShortPath
	_, err := k.Temper(w, rng, &fresh, path)
	// Weights cannot fill a tail. They hint at one if they are more uneven than a slight skew in each coordinate would make them.
	if _, ess := Normalise(w, w.Clone(fresh.LogW)); err == nil && (!light || math.Log(float64(fresh.U.N)/ess) > 0.1+0.01*float64(c.Dim())) {
		stay := Path{From: to, To: to, Base: potential, Added: Zero{}, Carry: 1, shape: shape}
		_, err = k.resampleMove(w, rng, &fresh, particles{fresh.U, fresh.Potential, w.Zeros(fresh.U.N)}, stay, 0)
	}
	if err == nil {
		c.CopyFrom(&fresh)
	}
	return err
}

// pathAbout fills a cloud with draws about a normal law, and returns the path from there to a target.
func (k *Kernel) pathAbout(w *work.Space, rng *rand.Rand, c *Cloud, shape Whitening, to Target, potential Potential) Path {
	origin := work.New(w, student{independent{fitted: shape}, k.priors})
	origin.Draw(w, rng, c)
	path := PathFrom(w, origin, c, to, potential)
	path.shape = shape
	return path
}

// narrower returns a cloud's whitening, or one for the middle of the priors if that takes less room. A few far draws from
// a heavy-tailed prior would decide the cloud's.
func (k *Kernel) narrower(w *work.Space, cloud Whitening) Whitening {
	d, logVolume := cloud.Dim(), 0.0
	for _, width := range k.widths {
		logVolume += math.Log(width)
	}
	if cloud.LogVolume() < logVolume {
		return cloud
	}
	middle := Whitening{w.Take(d), w.Zeros(d * d)}
	for j, law := range k.priors {
		middle.Mean[j], middle.Row(j)[j] = law.Coordinate(law.Quantile(0.5)), k.widths[j]/2
	}
	return middle
}

// lightTailed reports whether a target falls off along each parameter about as its nearest normal law does.
// Draws from that law say nothing of a tail that they do not reach.
//
// It looks from a typical point and from its mirror image, since with many parameters the mean is far from typical.
func lightTailed(w *work.Space, rng *rand.Rand, shape Whitening, t Target, potential Potential) bool {
	const sds, leastFall = 4, 4 // In nats. A normal law falls by 8.
	defer w.Release(w.Mark())
	d := shape.Dim()
	u := w.Points(num.Pad(4*d+2), d) // In pairs. The last pair is where it looks from.
	for i := range 4 * d {
		shape.SetAlong(u, i, i/4, float64(sds*(1-i&2)))
	}
	for j := range d {
		offset, z := float64(2*rng.IntN(2)-1), u.Parameter(j)
		for i := 0; i < u.N; i += 2 {
			z[i], z[i+1] = z[i]+offset, z[i+1]-offset
		}
	}
	shape.ColourInto(w, u, u)
	values := w.Take(u.N)
	potential.Eval(w, values, u)
	density := t.LogDensity(w, u, values)
	for i := 0; i < 4*d; i += 2 {
		if !(density[u.N-2]+density[u.N-1]-density[i]-density[i+1] > 2*leastFall) {
			return false
		}
	}
	return true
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
