// Package hermite fits a quadratic to a function of one standard normal variable z, and says what that leaves out.
//
// The function is evaluated at one node for each lane, evenly spaced. That is the trapezoid rule, which unlike
// Gauss-Hermite's stays accurate across a kink.
package hermite

import (
	"math"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
)

const lanes = vec.Lanes

// Reach is how many sds the nodes span, to either side of the mean.
const Reach = 5

// What [Integrate] makes of a function ℓ. Its quadratic is Mean + First·z + Second·(z² − 1)/2.
const (
	Mean        = iota // E ℓ.
	First              // E ℓ·z, which is E ℓ′ by Stein's lemma.
	Second             // E ℓ·(z² − 1), which is E ℓ″.
	firstMisfit        // From here on: what no quadratic fits, in orthonormal polynomials under a normal twice as wide.
	lastMisfit  = firstMisfit + 5
)

// nodes has a row of ones and the row z. rule maps the values there to the constants above.
var nodes, rule = func() (nodes, rule vec.Matrix) {
	nodes = vec.Matrix{Values: vec.Make(2 * lanes), Rows: 2, Cols: lanes, Stride: lanes}
	num.Fill(nodes.Row(0), 1)
	z := nodes.Row(1)
	for i := range z {
		z[i] = Reach * (2*float64(i)/(lanes-1) - 1)
	}
	rule = vec.Matrix{Values: vec.Make(lanes * lanes), Rows: lanes, Cols: lanes, Stride: lanes}
	narrow, wide := projections(z, 1, Second), projections(z, 2, lastMisfit)
	for i := range z {
		row := rule.Row(i)
		row[Mean], row[First], row[Second] = narrow[0][i], narrow[1][i], math.Sqrt2*narrow[2][i]
		for degree := firstMisfit; degree <= lastMisfit; degree++ {
			row[degree] = wide[degree][i]
		}
	}
	return nodes, rule
}()

// projections returns, for each degree, the weights that give a function's coefficient on the orthonormal
// polynomial of that degree, under a centred normal at the nodes z.
func projections(z []float64, sd float64, highest int) (weights [][]float64) {
	roots, columns := make([]float64, lanes), make([]float64, (highest+1)*lanes)
	for i := range roots {
		roots[i] = math.Exp(-num.Square(z[i]/sd) / 4)
	}
	vec.Affine(roots, roots, 1/math.Sqrt(vec.Dot(roots, roots)), 0)
	for i := range columns {
		columns[i] = roots[i%lanes] * math.Pow(z[i%lanes], float64(i/lanes))
	}
	num.Orthonormalise(columns, highest+1, make([]float64, (highest+1)*(highest+1)))
	vec.Mul(columns, columns, roots)
	for degree := range highest + 1 {
		weights = append(weights, columns[degree*lanes:][:lanes])
	}
	return weights
}

// Nodes sets a row of the strip dst to the nodes of each normal law. laws holds their means and sds, in pairs.
func Nodes(dst, laws []float64) {
	vec.Product(dst, nil, vec.Matrix{Values: laws, Rows: len(laws) / 2, Cols: 2, Stride: 2}, nodes)
}

// Weight returns the probability for which node i stands.
func Weight(i int) float64 { return rule.Values[i*lanes+Mean] }

// Integrate sets each row of the strip moments from that row of values, which are a function's at the nodes.
func Integrate(moments, values []float64) {
	vec.Product(moments, nil, vec.Matrix{Values: values, Rows: len(values) / lanes, Cols: lanes, Stride: lanes}, rule)
}

// Misfit returns the root mean square of what the quadratic leaves of a function, from its row of moments.
func Misfit(moments []float64) (sum float64) {
	for _, c := range moments[firstMisfit : lastMisfit+1] {
		sum += c * c
	}
	return math.Sqrt(sum)
}
