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
	w.share(&w.mapping, (src.N+loss.Tile-1)/loss.Tile, src.N*w.d*(w.d+8)/2)
}

func (m *mapping) do(task int) error {
	scratch := vec.Borrow()
	defer scratch.Release()
	first, d := task*loss.Tile, len(m.src.Values)/m.src.N
	n := min(loss.Tile, m.src.N-first)
	in, out := scratch.Take(d*n), scratch.Take(bandRows*n)
	for j := range d {
		vec.Affine(in[j*n:][:n], m.src.Parameter(j)[first:][:n], 1, -coordinate(m.from, j))
	}
	for top := 0; top < d; top += bandRows {
		end := min(top+bandRows, d)
		band := vec.Matrix{Values: m.triangle[top*d:], Rows: end - top, Cols: end, Stride: d}
		vec.Product(out, nil, band, vec.Matrix{Values: in, Rows: end, Cols: n, Stride: n})
		for j := top; j < end; j++ {
			vec.Affine(m.dst.Parameter(j)[first:][:n], out[(j-top)*n:][:n], 1, coordinate(m.to, j))
		}
	}
	return nil
}

func coordinate(point []float64, j int) float64 {
	if point == nil {
		return 0
	}
	return point[j]
}
