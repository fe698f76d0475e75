package smc

import (
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// bandRows is the number of rows of a triangle that are multiplied as one block.
const bandRows = 12

// An affine map is x ↦ to + T·(x − from), for a lower triangular T. A nil point is the origin.
type affine struct {
	from, to []float64
	triangle []float64 // T, row after row, with its zeros.
}

// apply sets dst to the image of src. The two may be the same.
func (a affine) apply(w *work.Space, dst, src loss.Points) {
	defer w.Release(w.Mark())
	overTiles(w, work.New(w, mapJob{a, dst, src}), src)
}

type mapJob struct {
	affine
	dst, src loss.Points
}

func (m *mapJob) Do(tile int) error {
	m.mapTile(tileOf(m.dst, tile), tileOf(m.src, tile))
	return nil
}

// quadraticForm returns z·outer(z) for each point, where z is its image under inner. An outer map with
// no triangle is the identity. The work goes tile by tile, so that the images stay in cache.
func quadraticForm(w *work.Space, inner, outer affine, src loss.Points) []float64 {
	dst := w.Zeros(src.N)
	defer w.Release(w.Mark())
	overTiles(w, work.New(w, formJob{inner, outer, dst, src}), src)
	return dst
}

type formJob struct {
	inner, outer affine
	dst          []float64
	src          loss.Points
}

func (f *formJob) Do(tile int) error {
	scratch := vec.Borrow()
	defer scratch.Release()
	src := tileOf(f.src, tile)
	z := packedLike(src, scratch)
	f.inner.mapTile(z, src)
	image := z
	if f.outer.triangle != nil {
		image = packedLike(src, scratch)
		f.outer.mapTile(image, z)
	}
	for j := range src.Rows {
		vec.AddProduct(f.dst[tile*loss.Tile:][:src.Cols], image.Row(j), z.Row(j))
	}
	return nil
}

// overTiles does a job that multiplies each tile of u by a triangle.
func overTiles(w *work.Space, job work.Job, u loss.Points) {
	d := work.Dim(u)
	w.Parallel(job, (u.N+loss.Tile-1)/loss.Tile, u.N*d*(d+8)/2)
}

// tileOf returns tile k of some points, with a row for each coordinate.
func tileOf(u loss.Points, k int) vec.Matrix {
	first := k * loss.Tile
	return vec.Matrix{Values: u.Values[first:], Rows: work.Dim(u), Cols: min(loss.Tile, u.N-first), Stride: u.N}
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
