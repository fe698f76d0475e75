package work

import (
	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/loss"
)

// Dim returns the number of coordinates of some points.
func Dim(u loss.Points) int { return len(u.Values) / u.N }

// CopyPoint sets one point of dst to one of src.
func CopyPoint(dst loss.Points, to int, src loss.Points, from int) {
	for ; to < len(dst.Values); to, from = to+dst.N, from+src.N {
		dst.Values[to] = src.Values[from]
	}
}

// Points returns n points at the origin of d coordinates.
func (w *Space) Points(n, d int) loss.Points { return loss.Points{Values: w.Zeros(n * d), N: n} }

// PointsLike returns room for as many points as u has. Their values are left over from earlier use.
func (w *Space) PointsLike(u loss.Points) loss.Points {
	return loss.Points{Values: w.Take(len(u.Values)), N: u.N}
}

// Point returns the coordinates of point i.
func (w *Space) Point(u loss.Points, i int) []float64 {
	x := loss.Points{Values: w.Take(Dim(u)), N: 1}
	CopyPoint(x, 0, u, i)
	return x.Values
}

// SquaredNorms returns ‖z‖² for each point.
func (w *Space) SquaredNorms(z loss.Points) []float64 {
	sums := w.Zeros(z.N)
	for j := range Dim(z) {
		vec.AddProduct(sums, z.Parameter(j), z.Parameter(j))
	}
	return sums
}

// Repeat returns the fewest points that vector code accepts, all at x.
func (w *Space) Repeat(x []float64) loss.Points {
	u := w.Points(loss.Lanes, len(x))
	for j, v := range x {
		num.Fill(u.Parameter(j), v)
	}
	return u
}

// Gather returns some vectors as points, with the last repeated up to a number that vector code accepts.
func Gather(w *Space, vectors [][]float64) loss.Points {
	u := w.Points(num.Pad(len(vectors)), len(vectors[0]))
	for i := range u.N {
		CopyPoint(u, i, loss.Points{Values: vectors[min(i, len(vectors)-1)], N: 1}, 0)
	}
	return u
}

// Join returns the points of a, then those of b.
func (w *Space) Join(a, b loss.Points) loss.Points {
	u := w.Points(a.N+b.N, Dim(a))
	for j := range Dim(a) {
		copy(u.Parameter(j), a.Parameter(j))
		copy(u.Parameter(j)[a.N:], b.Parameter(j))
	}
	return u
}
