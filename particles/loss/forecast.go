package loss

import (
	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
)

// A Forecaster is a [Predictor] whose first field is a target that scatters about the fitted value.
type Forecaster interface {
	Outcome() Outcome
	// Fit sets dst[r] to the fitted value of one θ on row r. Its length is that of the rows, rounded up to Lanes.
	Fit(dst, theta []float64, rows Rows)
}

// An Outcome says what kind of number a target is.
type Outcome struct {
	Count   bool // A whole number from 0, whose variance grows with its mean.
	Success bool // A count of successes, whose fitted value is the probability of one.
	Sized   bool // The row's last field is its trials or exposure, which multiplies the fitted value.
}

func (l *regression) Outcome() Outcome {
	return Outcome{Count: l.check != nil, Success: l.success, Sized: l.sized}
}

func (l *poisson) Outcome() Outcome { return Outcome{Count: true, Sized: l.facts.Fields > 1} }

func (l *bernoulli) Outcome() Outcome {
	return Outcome{Count: true, Success: true, Sized: l.facts.Fields > 1}
}

func (*separable) Fit(dst, theta []float64, _ Rows) { vec.Fill(dst, theta[0]) }

func (l *regression) Fit(dst, theta []float64, rows Rows) {
	n, k := rows.Len(), l.features()
	vec.Fill(dst, theta[0])
	if l.formula != nil && n > 0 {
		s := vec.Borrow()
		defer s.Release()
		points := Points{Values: s.Take(Lanes * len(theta)), N: Lanes}
		for j, x := range theta {
			num.Fill(points.Parameter(j), x)
		}
		features := vec.Matrix{Values: rows.Values[1:], Rows: n, Cols: k, Stride: rows.Stride}
		l.formula.Run(points.matrix(len(theta)), features, func(_, row int, eta []float64) {
			for r := range len(eta) / Lanes {
				dst[row+r] = eta[r*Lanes]
			}
		})
	} else if k > 0 {
		addProducts(dst, theta[1:][:k], rows)
	}
	for from := 0; l.fit != nil && from < len(dst); from += Tile {
		tile := dst[from:min(from+Tile, len(dst))]
		l.fit(tile, tile)
	}
}

// addProducts adds each row's features times the coefficients to dst. It takes four rows at a time, so that no sum
// waits for another. The last row fills any places that are left.
func addProducts(dst, coefficients []float64, rows Rows) {
	last := rows.Len() - 1
	features := func(r int) []float64 { return rows.Values[min(r, last)*rows.Stride+1:][:len(coefficients)] }
	for r := 0; r <= last; r += 4 {
		sums := (*[4]float64)(dst[r:])
		a, b, c, d := features(r), features(r+1), features(r+2), features(r+3)
		sumA, sumB, sumC, sumD := sums[0], sums[1], sums[2], sums[3]
		for j, x := range coefficients {
			sumA, sumB, sumC, sumD = sumA+x*a[j], sumB+x*b[j], sumC+x*c[j], sumD+x*d[j]
		}
		sums[0], sums[1], sums[2], sums[3] = sumA, sumB, sumC, sumD
	}
}
