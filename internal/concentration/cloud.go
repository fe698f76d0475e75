package concentration

import (
	"cmp"
	"slices"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
)

// A cloud is a weighted set of parameter vectors.
type cloud struct {
	theta   [][]float64 // [parameter][point]
	weights []float64
	losses  []float64 // Summed over all rows; nil for draws from the prior.
}

// cloudOf returns an unweighted cloud of these points.
func cloudOf(points ...[]float64) cloud {
	c := cloud{theta: make([][]float64, len(points[0]))}
	for j := range c.theta {
		for _, p := range points {
			c.theta[j] = append(c.theta[j], p[j])
		}
	}
	return c
}

func (c cloud) len() int { return len(c.theta[0]) }

// mean sums differences from the first point, which keeps the digits of a narrow cloud far from 0.
func (c cloud) mean() []float64 {
	mean := make([]float64, len(c.theta))
	for j, column := range c.theta {
		mean[j] = c.meanAbout(column, column[0])
	}
	return mean
}

// meanAbout returns the weighted mean of some values, from their differences to an origin.
func (c cloud) meanAbout(values []float64, origin float64) float64 {
	s := vec.Borrow()
	defer s.Release()
	n := len(values) / vec.Lanes * vec.Lanes
	differences := s.Take(n)
	vec.Affine(differences, values[:n], 1, -origin)
	sum := vec.Dot(differences, c.weights[:n])
	for i := n; i < len(values); i++ {
		sum += c.weights[i] * (values[i] - origin)
	}
	return origin + sum
}

// extremes returns the least and the greatest of some values.
func extremes(x []float64) (low, high float64) {
	s := vec.Borrow()
	defer s.Release()
	padded := s.Take(num.Pad(len(x)))
	num.Fill(padded[copy(padded, x):], x[0])
	high = vec.Max(padded)
	vec.Affine(padded, padded, -1, 0)
	return -vec.Max(padded), high
}

// point copies point i into dst, which may be nil.
func (c cloud) point(dst []float64, i int) []float64 {
	dst = dst[:0]
	for _, column := range c.theta {
		dst = append(dst, column[i])
	}
	return dst
}

// apply returns f of every point.
func (c cloud) apply(f func(theta []float64) float64) []float64 {
	out := make([]float64, c.len())
	var theta []float64
	for i := range out {
		theta = c.point(theta, i)
		out[i] = f(theta)
	}
	return out
}

func pick(values []float64, indices []int) []float64 {
	out := make([]float64, len(indices))
	for k, i := range indices {
		out[k] = values[i]
	}
	return out
}

func (c cloud) subset(indices []int) cloud {
	out := cloud{weights: pick(c.weights, indices), losses: pick(c.losses, indices)}
	for _, column := range c.theta {
		out.theta = append(out.theta, pick(column, indices))
	}
	return out
}

// live drops the points without weight, whose losses may be infinite.
func (c cloud) live() cloud {
	if least, _ := extremes(c.weights); least > 0 {
		return c
	}
	var indices []int
	for i, w := range c.weights {
		if w > 0 {
			indices = append(indices, i)
		}
	}
	return c.subset(indices)
}

// thin returns at most size points that stand for all. Divergence follows the summed loss closely, so points are
// grouped by loss. Those of one parameter that lie in order are grouped from each end, and half as many groups then do.
func (c cloud) thin(size int) cloud {
	n := c.len()
	if n <= size {
		return c
	}
	s := vec.Borrow()
	defer s.Release()
	g, weights := groups{make([]int, 0, size/2), make([]float64, 0, size/2)}, s.Take(n)
	if len(c.theta) == 1 && num.Ascending(c.theta[0]) {
		copy(weights, c.weights)
		slices.Reverse(weights[n/2:])
		g.add(weights[:n/2], size/4, func(k int) int { return k })
		g.add(weights[n/2:], size/4, func(k int) int { return n - 1 - k })
	} else {
		order := make([]int, n)
		for i := range order {
			order[i] = i
		}
		slices.SortFunc(order, func(i, j int) int { return cmp.Compare(c.losses[j], c.losses[i]) })
		g.add(pick(c.weights, order), size, func(k int) int { return order[k] })
	}
	out := c.subset(g.indices)
	out.weights = g.weights
	return out
}

// groups holds the middle point of each, with the weight of them all.
type groups struct {
	indices []int
	weights []float64
}

// add groups some points, taken from the worst, and overwrites their weights. The groups end at the shares (j/size)² of their weight,
// which keeps the far tail, where the small masses lie, point by point.
func (g *groups) add(weights []float64, size int, point func(k int) int) {
	n, sums, total := len(weights), weights, 0.0
	for k, weight := range weights {
		total += weight
		sums[k] = total
	}
	for j, from, above := 1, 0, 0.0; from < n; j++ {
		end := total * num.Square(float64(j)/float64(size))
		if j < size && end <= above {
			continue
		}
		last, middle := from, from
		for last < n-1 && (j >= size || sums[last] < end) {
			last++
		}
		for half := (above + sums[last]) / 2; sums[middle] < half; {
			middle++
		}
		g.indices, g.weights = append(g.indices, point(middle)), append(g.weights, sums[last]-above)
		from, above = last+1, sums[last]
	}
}

// mass returns the weight of the points whose values pass the test.
func (c cloud) mass(values []float64, test func(float64) bool) float64 {
	var sum float64
	for i, v := range values {
		if test(v) {
			sum += c.weights[i]
		}
	}
	return min(sum, 1)
}

// outside returns the weight of the points with d ≥ epsilon.
func (c cloud) outside(d []float64, epsilon float64) float64 {
	var sum float64
	for i, v := range d {
		if v >= epsilon {
			sum += c.weights[i]
		}
	}
	return min(sum, 1)
}
