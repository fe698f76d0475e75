package optimise

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// A mirror image of a fit is another value of θ that gives the same curve: a width with its sign changed,
// two peaks that have swapped, a phase one turn on. These methods are for a problem with flat priors.

// SameFit is the number of nats within which two fits are as good as each other.
const SameFit = 0.5

// Simplest returns the mirror image of a fit with the fewest negative values, and then with the smallest
// values first. It also returns the images next to that one, with the linear parameters left as they were,
// since those only follow the rest.
func (p *Problem) Simplest(w *work.Space, theta []float64) (simplest []float64, images [][]float64) {
	defer w.Release(w.Mark())
	var l landscape = newPosterior(w, p)
	var linear []int
	if curve, ok := p.Loss.(loss.Curve); ok {
		l = newSquares(p, curve)
		linear, _ = curve.Parameters()
	}
	searched := slices.Sorted(slices.Values(l.searched()))
	order := func(a, b []float64) int {
		negative := func(x float64) bool { return x < 0 }
		c := floats.Count(negative, a) - floats.Count(negative, b)
		for _, j := range searched {
			if x, y := math.Abs(a[j]), math.Abs(b[j]); math.Abs(x-y) > 1e-3*max(x, y) {
				c = cmp.Or(c, cmp.Compare(x, y))
			}
		}
		return c
	}
	for moves := 0; ; moves++ {
		images = p.images(w, l, theta, reflections(theta, searched))
		next := slices.MinFunc(append([][]float64{theta}, images...), order)
		if order(next, theta) == 0 || moves == 4*len(searched) {
			break
		}
		theta = next
	}
	for _, image := range images {
		for _, j := range linear {
			image[j] = theta[j]
		}
	}
	return theta, images
}

// reflections returns θ changed in each of the ways in which curves tend to repeat.
func reflections(theta []float64, searched []int) (changed [][]float64) {
	const maxMixture = 8 // Parameters. Beyond, the combinations are too many.
	if len(searched) > maxSearchable {
		return nil
	}
	with := func(base []float64, j int, x float64) []float64 {
		next := slices.Clone(base)
		next[j] = x
		return next
	}
	swap := func(base []float64, j, k int) []float64 { return with(with(base, j, base[k]), k, base[j]) }
	// When two parts of a mixture swap, a share w becomes 1 − w.
	addSwapped := func(swapped []float64) {
		changed = append(changed, swapped)
		for _, j := range searched {
			if x := theta[j]; 0 < x && x < 1 && swapped[j] == x && len(searched) <= maxMixture {
				changed = append(changed, with(swapped, j, 1-x))
			}
		}
	}
	for a, j := range searched {
		x := theta[j]
		for _, other := range []float64{-x, x + math.Pi, x - math.Pi, x + 2*math.Pi, x - 2*math.Pi, math.Mod(x, 2*math.Pi)} {
			changed = append(changed, with(theta, j, other))
		}
		for _, k := range searched[a+1:] {
			changed = append(changed, with(with(theta, j, -x), k, -theta[k]))
			addSwapped(swap(theta, j, k))
			changed = append(changed, with(with(theta, j, -x), k, 2*math.Pi-theta[k]), with(with(theta, j, 2*math.Pi-x), k, -theta[k]))
			for b, m := range searched[a+1:] {
				for _, n := range searched[a+b+2:] {
					if m != k && n != k {
						addSwapped(swap(swap(theta, j, k), m, n))
					}
				}
			}
		}
	}
	return changed
}

// images returns those of some points that fit as well as θ, with a ridge between them and it. A point
// that is only near such an image, as a mixture is with its weights unswapped, first descends to it.
func (p *Problem) images(w *work.Space, l landscape, theta []float64, points [][]float64) (images [][]float64) {
	const barrier = 4 // Nats.
	defer w.Release(w.Mark())
	exact := newPosterior(w, p)
	energy := func(x []float64) float64 {
		defer w.Release(w.Mark())
		return exact.cost(w, w.Repeat(x))[0]
	}
	all := work.Gather(w, append(points, theta))
	level, found, chosen := energy(theta), w.Points(0, 0), []int(nil)
	// Least squares sets the linear parameters of an image, but outliers lead it astray. So each landscape picks some.
	for _, by := range [...]landscape{exact, l} {
		some := w.Points(loss.Lanes, len(theta))
		for k, i := range ascending(scores(w, by, all))[:loss.Lanes] {
			work.CopyPoint(some, k, all, i)
			chosen = append(chosen, i)
		}
		descend(w, by, some, roughSteps)
		if descend(w, exact, some, fineSteps); found.N == 0 {
			found = some
		} else {
			found = w.Join(found, some)
		}
	}
	for k, i := range chosen {
		image := slices.Clone(w.Point(found, k))
		if i < len(points) && keepsChanges(theta, points[i], image) && energy(image) < level+SameFit && highestBetween(w, exact, theta, image) > level+barrier {
			images = append(images, image)
		}
	}
	return images
}

// highestBetween returns the highest cost on the line between two points. The places are irregular, since
// regular ones might all be further images.
func highestBetween(w *work.Space, l landscape, a, b []float64) float64 {
	defer w.Release(w.Mark())
	line := w.Repeat(a)
	for j := range a {
		for i := range loss.Lanes {
			line.Parameter(j)[i] += num.Uniform(num.Mix(uint64(i))) * (b[j] - a[j])
		}
	}
	return slices.Max(l.cost(w, line))
}

// keepsChanges reports whether a descent from a reflection of θ has left the reflected values about as they
// were. If not, it has only found another place in θ's own valley.
func keepsChanges(theta, reflected, end []float64) bool {
	for j, x := range reflected {
		if x != theta[j] && math.Abs(end[j]-x) > math.Abs(x-theta[j])/20 {
			return false
		}
	}
	return true
}

// Interpolated returns the problem with some light rows added, each part of the way between a row and its nearest
// neighbour. A frequency and its aliases fit evenly spaced rows equally well, and these rows tell them apart.
func (p *Problem) Interpolated() *Problem {
	const added, weight = 32, 0.1
	n, fields := p.Rows.Len(), p.Loss.Facts().Fields
	ranks := make([][]float64, n) // They put the fields on one scale.
	for j := range fields {
		column := make([]float64, n)
		for r := range column {
			column[r] = p.Rows.Row(r)[j]
		}
		sorted := slices.Sorted(slices.Values(column))
		for r, x := range column {
			rank, _ := slices.BinarySearch(sorted, x)
			ranks[r] = append(ranks[r], float64(rank))
		}
	}
	q := *p
	q.Rows = loss.Rows{Values: slices.Clone(p.Rows.Values), Stride: p.Rows.Stride}
	for r := range n {
		q.Rows.Weights = append(q.Rows.Weights, p.Rows.Weight(r))
	}
	for r := 0; r < n; r += 1 + n/added {
		nearest, least := r, math.Inf(1)
		for other := range n {
			// The first field is as a rule the target.
			if distance := floats.Distance(ranks[r][1:], ranks[other][1:], 1); distance > 0 && distance < least {
				nearest, least = other, distance
			}
		}
		part := num.Uniform(num.Mix(uint64(r))) // At any one share of the way, some aliases would agree too.
		for j, x := range p.Rows.Row(r) {
			q.Rows.Values = append(q.Rows.Values, x+part*(p.Rows.Row(nearest)[j]-x))
		}
		q.Rows.Weights = append(q.Rows.Weights, weight*p.Rows.Weight(r))
	}
	return &q
}
