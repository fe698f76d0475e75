package loss

// Rows is a table of observations, one after another.
type Rows struct {
	Values  []float64
	Stride  int       // Values from one row to the next: at least Facts.Fields, and at least 1.
	Weights []float64 // One positive weight per row. Nil means all 1.
}

// Len returns the number of rows.
func (r Rows) Len() int {
	if r.Stride == 0 {
		return 0
	}
	return len(r.Values) / r.Stride
}

// Row returns row i, without copying it.
func (r Rows) Row(i int) []float64 { return r.Values[i*r.Stride : (i+1)*r.Stride] }

// Weight returns the weight of row i.
func (r Rows) Weight(i int) float64 {
	if r.Weights == nil {
		return 1
	}
	return r.Weights[i]
}

// Slice returns rows [from, to), without copying them.
func (r Rows) Slice(from, to int) Rows {
	r.Values = r.Values[from*r.Stride : to*r.Stride]
	if r.Weights != nil {
		r.Weights = r.Weights[from:to]
	}
	return r
}

// The number of points in one call to a loss is a multiple of Lanes, up to Tile.
const (
	Lanes = 32
	Tile  = 256
)

// Points is a tile of parameter vectors: parameter j of point i is Values[j*N+i].
type Points struct {
	Values []float64
	N      int
}

// Parameter returns parameter j of every point, without copying it.
func (p Points) Parameter(j int) []float64 { return p.Values[j*p.N : (j+1)*p.N] }

// Gather packs points [from, to) of columns, one column per parameter, into buf.
// It repeats the last point up to a multiple of Lanes; buf must have room for that.
func Gather(buf []float64, columns [][]float64, from, to int) Points {
	n := (to - from + Lanes - 1) / Lanes * Lanes
	p := Points{Values: buf[:n*len(columns)], N: n}
	for j, column := range columns {
		dst := p.Parameter(j)
		for i := copy(dst, column[from:to]); i < n; i++ {
			dst[i] = column[to-1]
		}
	}
	return p
}
