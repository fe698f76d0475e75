package concentration

import (
	"cmp"
	"math"
	"slices"
	"sync"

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

// thin returns at most size points that stand for all. Divergence follows the
// summed loss closely, so points are grouped by loss and each group's middle one
// takes its weight. The groups end at the shares (j/size)² from the top, which
// keeps the far tail, where the small masses lie, point by point.
func (c cloud) thin(size int) cloud {
	if c.len() <= size {
		return c
	}
	room := orders.Get().(*[]int32)
	defer orders.Put(room)
	*room = slices.Grow((*room)[:0], c.len())[:c.len()]
	order, indices, weights, above := c.worstFirst(*room), make([]int, 0, size), make([]float64, 0, size), 0.0
	for next := 0; len(order) > 0; {
		start, end, n := above, math.Inf(1), 0
		for next++; next < size && num.Square(float64(next)/float64(size)) <= above; {
			next++
		}
		if next < size {
			end = num.Square(float64(next) / float64(size))
		}
		for ; n < len(order) && (n == 0 || above < end); n++ {
			above += c.weights[order[n]]
		}
		middle, mass := 0, above-start
		for left := mass/2 - c.weights[order[0]]; left > 0 && middle < n-1; left -= c.weights[order[middle]] {
			middle++
		}
		indices, weights = append(indices, int(order[middle])), append(weights, mass)
		order = order[n:]
	}
	out := c.subset(indices)
	out.weights = weights
	return out
}

var orders = sync.Pool{New: func() any { return new([]int32) }}

// worstFirst fills order with the indices of the points by falling loss. It takes the worse of the two ends each time,
// which leaves nothing to sort if the points lie in order along a convex loss.
func (c cloud) worstFirst(order []int32) []int32 {
	losses, sorted, last := c.losses, true, math.Inf(1)
	for k, left, right := 0, 0, c.len()-1; k < len(order); k++ {
		fromRight := num.Above(losses[right], losses[left])
		i := left + fromRight*(right-left)
		left, right = left+1-fromRight, right-fromRight
		order[k], sorted, last = int32(i), sorted && losses[i] <= last, losses[i]
	}
	if !sorted {
		slices.SortFunc(order, func(i, j int32) int { return cmp.Compare(losses[j], losses[i]) })
	}
	return order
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
