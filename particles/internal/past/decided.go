package past

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// A classifier's row is decided for a point if its margin, (2y − 1)·η, is sure to lie where the loss is flat. Such pairs
// need not be evaluated, and they are most pairs under a zero-one loss, and many while labels are all alike.
//
// Take coordinates in which the rows are orthonormal. Split a signed row into a along the points' mean direction and a length
// p across it, and a point likewise into s and t. By Cauchy–Schwarz the margin is within t·p of s·a. It is therefore
// past m if the point's tilt, √(t² + m²/κ²)/s, is below the row's clearance, a/√(p² + κ²), for any κ.

// Sorting pays only for so many points and rows. With more parameters the bound is too loose to decide much.
const (
	leastSortedPoints = 2 * loss.Tile
	leastSortedRows   = 256
	mostSortedDims    = 16
)

// addUndecided is AddRows on only the pairs that are not decided. It does nothing, and says so, unless that saves a third.
func (o *Objective) addUndecided(w *work.Space, dst []float64, theta Tiles, rows loss.Rows) bool {
	d := o.Facts.Parameters
	if theta.N < leastSortedPoints || rows.Len() < leastSortedRows || d > mostSortedDims || !o.flat {
		return false
	}
	defer w.Release(w.Mark())
	signed, points := signedRows(w, rows, d), theta.untiled(w)
	tilts, clearances := angles(w, points, signed, o.margin)
	wrong := w.Take(signed.N)                                               // 1 for a row on the wrong side.
	if vec.Less(wrong, clearances, w.Zeros(loss.Lanes)); o.Facts.Stepwise { // The loss is flat there too.
		vec.Abs(clearances, clearances)
	}
	byTilt, byClearance := rank(w, tilts, grades-1), rank(w, clearances[:rows.Len()], 0)
	job, pairs := work.New(w, stripsJob{loss: o.Loss, ends: w.Ints(theta.N / loss.Lanes)}), 0
	for k := range job.ends {
		job.ends[k] = byClearance.upTo[grade(tilts[byTilt.order[(k+1)*loss.Lanes-1]], grades-1)]
		pairs += loss.Lanes * job.ends[k]
	}
	if 3*pairs > 2*theta.N*rows.Len() {
		return false
	}
	job.points, job.sums = inStrips(w, points, byTilt.order), w.Zeros(theta.N)
	job.rows = Pick(w, rows, byClearance.order[:slices.Max(job.ends)])
	w.Parallel(job, len(job.ends), pairs*(d+8))

	decided, end := 0.0, rows.Len() // The loss of the rows from end on.
	for k, evaluated := range slices.Backward(job.ends) {
		for ; end > evaluated; end-- {
			r := byClearance.order[end-1]
			decided += wrong[r] * rows.Weight(r)
		}
		for i := k * loss.Lanes; i < (k+1)*loss.Lanes; i++ {
			dst[byTilt.order[i]] += job.sums[i] + decided
		}
	}
	return true
}

// signedRows returns the columns of (2y − 1)·(1, features), with a ridge below them that keeps their rank full.
func signedRows(w *work.Space, rows loss.Rows, d int) loss.Points {
	n := rows.Len()
	x := w.Points(num.Pad(n+d), d)
	for r := range n {
		row := rows.Row(r)[:d]
		sign := 2*row[0] - 1
		x.Values[r] = sign
		for j := 1; j < d; j++ {
			x.Values[j*x.N+r] = sign * row[j]
		}
	}
	for j := range d {
		column := x.Parameter(j)
		column[n+j] = 1e-14*math.Sqrt(vec.Dot(column, column)) + 1e-150
	}
	return x
}

// angles returns the tilt of each point and the clearance of each signed row, which it overwrites.
func angles(w *work.Space, points, signed loss.Points, margin float64) (tilts, clearances []float64) {
	d := work.Dim(points)
	factor, turned := w.Zeros(d*d), w.Points(points.N, d)
	num.Orthonormalise(signed.Values, d, factor)
	for j := range d { // The rows were QLᵀ, so a point becomes Lᵀθ.
		for k := range j + 1 {
			vec.AddScaled(turned.Parameter(k), points.Parameter(j), factor[j*d+k])
		}
	}
	inverse, centre := w.SquaredNorms(turned), w.Take(d)
	vec.Sqrt(inverse, inverse)
	vec.Div(inverse, w.Repeat([]float64{1}).Values, inverse)
	for j := range centre {
		centre[j] = vec.Dot(turned.Parameter(j), inverse)
	}
	floats.Scale(1/floats.Norm(centre, 2), centre)
	var kappa, slack float64
	if margin > 0 {
		kappa = 0.8 * math.Sqrt(float64(d)/float64(signed.N)) // The bound is tightest if κ is near a usual p.
		slack = margin / kappa
	}
	s, t := split(w, turned, centre, slack)
	a, p := split(w, signed, centre, kappa)
	vec.Larger(s, s, w.Zeros(loss.Lanes))
	vec.Div(t, t, s)
	vec.Div(a, a, p)
	return t, a
}

// split returns each vector's part along a unit axis, and the length of the rest with one more coordinate.
func split(w *work.Space, x loss.Points, axis []float64, extra float64) (along, across []float64) {
	along, across = w.Zeros(x.N), w.Zeros(x.N)
	for j, c := range axis {
		vec.AddScaled(along, x.Parameter(j), c)
	}
	for j, c := range axis {
		rest := x.Parameter(j)
		vec.AddScaled(rest, along, -c)
		vec.AddProduct(across, rest, rest)
	}
	vec.Affine(across, across, 1, extra*extra)
	vec.Sqrt(across, across)
	return along, across
}

// grades is the number of classes into which angles are sorted: eight for each power of 2, from 2⁻²⁰.
const grades = 256

// grade returns the class of an angle, or unknown for a NaN.
func grade(angle float64, unknown int) int {
	if math.IsNaN(angle) {
		return unknown
	}
	const lowest = (1023 - 20) << 3
	return min(max(int(int64(math.Float64bits(angle))>>49)-lowest, 0), grades-1)
}

// A ranking lists some angles by rising grade.
type ranking struct {
	order []int
	upTo  []int // How many have each grade or a lower one.
}

func rank(w *work.Space, angles []float64, unknown int) ranking {
	classes := w.Ints(len(angles))
	for i, angle := range angles {
		classes[i] = grade(angle, unknown)
	}
	order, upTo := w.SortByClass(classes, grades)
	return ranking{order, upTo}
}

// inStrips returns the points in this order, as tiles of one strip each.
func inStrips(w *work.Space, points loss.Points, order []int) []float64 {
	d, values := work.Dim(points), w.Take(len(points.Values))
	for j := range d {
		from := points.Parameter(j)
		for i, point := range order {
			values[(i/loss.Lanes*d+j)*loss.Lanes+i%loss.Lanes] = from[point]
		}
	}
	return values
}

// A stripsJob has one task for each strip of points, which sums the rows up to that strip's end.
type stripsJob struct {
	loss   loss.Loss
	points []float64
	rows   loss.Rows
	ends   []int
	sums   []float64
}

func (j *stripsJob) Do(k int) error {
	size := len(j.points) / len(j.ends)
	strip := loss.Points{Values: j.points[k*size:][:size], N: loss.Lanes}
	j.loss.Sum(j.sums[k*loss.Lanes:][:loss.Lanes], strip, j.rows.Slice(0, j.ends[k]))
	return nil
}
