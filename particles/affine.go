package particles

import (
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/loss"
)

// bandRows is the number of rows of a triangle that are multiplied as one block.
const bandRows = 12

// An affine map is x ↦ to + T·(x − from), for a lower triangular T. A nil point is the origin.
type affine struct {
	from, to []float64
	triangle []float64 // T, row after row, with its zeros
}

// mapping is the job of applying an affine map: a task is one tile of points.
type mapping struct {
	affine
	dst, src matrix
}

// apply sets dst to the image of src. The two may be the same.
func (w *worker) apply(a affine, dst, src matrix) {
	w.mapping = mapping{a, dst, src}
	w.shareTiles(&w.mapping, src)
}

func (m *mapping) do(task int) error {
	m.mapTile(tileOf(m.dst, task), tileOf(m.src, task))
	return nil
}

// forming is the job of evaluating a quadratic form. A tile's images stay in its core's cache.
type forming struct {
	inner, outer affine
	dst          []float64
	src          matrix
}

// form returns z·outer(z) for each point, where z is its image under inner. An outer
// map with no triangle is the identity.
func (w *worker) form(inner, outer affine, src matrix) []float64 {
	w.forming = forming{inner, outer, w.floats(src.N), src}
	w.shareTiles(&w.forming, src)
	return w.forming.dst
}

func (f *forming) do(task int) error {
	scratch := vec.Borrow()
	defer scratch.Release()
	src := tileOf(f.src, task)
	z := packedLike(src, scratch)
	f.inner.mapTile(z, src)
	image := z
	if f.outer.triangle != nil {
		image = packedLike(src, scratch)
		f.outer.mapTile(image, z)
	}
	for j := range src.Rows {
		vec.AddProduct(f.dst[task*loss.Tile:][:src.Cols], image.Row(j), z.Row(j))
	}
	return nil
}

func (w *worker) shareTiles(j job, u matrix) {
	w.share(j, (u.N+loss.Tile-1)/loss.Tile, u.N*w.d*(w.d+8)/2)
}

// tileOf returns tile k of some points, with a row for each coordinate.
func tileOf(u matrix, k int) vec.Matrix {
	first := k * loss.Tile
	return vec.Matrix{Values: u.Values[first:], Rows: len(u.Values) / u.N, Cols: min(loss.Tile, u.N-first), Stride: u.N}
}

func packedLike(m vec.Matrix, scratch *vec.Scratch) vec.Matrix {
	return vec.Matrix{Values: scratch.Take(m.Rows * m.Cols), Rows: m.Rows, Cols: m.Cols, Stride: m.Cols}
}

func (a *affine) mapTile(dst, src vec.Matrix) {
	scratch := vec.Borrow()
	defer scratch.Release()
	d, n := src.Rows, src.Cols
	in, out := packedLike(src, scratch), scratch.Take(bandRows*n)
	for j := range d {
		vec.Affine(in.Row(j), src.Row(j), 1, -coordinate(a.from, j))
	}
	for top := 0; top < d; top += bandRows {
		in.Rows = min(top+bandRows, d)
		vec.Product(out, nil, vec.Matrix{Values: a.triangle[top*d:], Rows: in.Rows - top, Cols: in.Rows, Stride: d}, in)
		for j := top; j < in.Rows; j++ {
			vec.Affine(dst.Row(j), out[(j-top)*n:][:n], 1, coordinate(a.to, j))
		}
	}
}

func coordinate(point []float64, j int) float64 {
	if point == nil {
		return 0
	}
	return point[j]
}
