package arrow

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
)

// A Factor is the Cholesky factor L of P = scale·M + diag(ridge), for one matrix M and any scale and ridge.
// The diagonal block is eliminated first, and what that leaves of the corner is factored densely.
//
// Its methods on strips change their argument in place, and may be called from several goroutines at once.
type Factor struct {
	m      *Matrix
	scale  float64
	pivots []float64 // P's diagonal block.
	corner square

	// The Schur complement C − Bᵀ(D + ratio·I)⁻¹B, as an upper triangle. It serves until the ratio changes.
	complement []float64
	ratio      float64
}

// NewFactor returns room for the factors of matrices with a corner of this side.
func NewFactor(side int) *Factor {
	return &Factor{corner: newSquare(side), complement: make([]float64, side*side)}
}

// Set factors scale·m + diag(ridge), and reports whether that is positive definite. Past the corner the
// ridge must be constant.
func (f *Factor) Set(m *Matrix, scale float64, ridge []float64) bool {
	side, ratio := m.Side, ridge[len(ridge)-1]/scale
	f.scale, f.pivots = scale, f.pivots[:0]
	for r := side; r < m.Size(); r++ {
		pivot := scale*m.Diagonal[r] + ridge[r]
		if !(pivot > 0 && pivot <= math.MaxFloat64) {
			return false
		}
		f.pivots = append(f.pivots, pivot)
	}
	if m != f.m || ratio != f.ratio {
		f.m, f.ratio = m, ratio
		f.eliminate()
	}
	for i := range side {
		row := f.corner.row(i)
		clear(row[i/lanes*lanes:])
		floats.ScaleTo(row[i:side], scale, f.complement[i*side+i:(i+1)*side])
		row[i] += ridge[i]
	}
	return f.corner.factor()
}

func (f *Factor) eliminate() {
	m, side := f.m, f.m.Side
	clear(f.complement)
	for r := range side {
		f.complement[r*side+r] = m.Diagonal[r]
		columns, values := m.Lower.Row(r)
		for k, column := range columns {
			f.complement[int(column)*side+r] = values[k]
		}
	}
	var full []int
	for r := side; r < m.Size(); r++ {
		columns, values := m.Lower.Row(r)
		if sparse, dense := rowCosts(side, len(columns)); sparse < dense {
			subtractOuter(f.complement, side, 1/(m.Diagonal[r]+f.ratio), columns, values)
		} else {
			full = append(full, r)
		}
	}
	for rows := range slices.Chunk(full, panelRows) {
		f.eliminateDensely(rows)
	}
}

// panelRows is how many rows of the border are eliminated by one matrix product.
const panelRows = 128

// rowCosts returns about how many nanoseconds it takes to eliminate a row of the border by its entries, and as a dense row.
func rowCosts(side, entries int) (sparse, dense float64) {
	return float64(entries*entries) / 3, float64(num.Pad(side)*(side+8*lanes)) / 100
}

// eliminateDensely subtracts the outer products of some rows of the border from the complement, by a matrix product.
func (f *Factor) eliminateDensely(rows []int) {
	scratch := vec.Borrow()
	defer scratch.Release()
	side, width, n := f.m.Side, num.Pad(f.m.Side), len(rows)
	x, transposed, product := scratch.Take(n*width), scratch.Take(side*n), scratch.Take(lanes*width)
	clear(x)
	clear(transposed)
	for i, r := range rows {
		columns, values := f.m.Lower.Row(r)
		weight := 1 / (f.m.Diagonal[r] + f.ratio)
		for k, column := range columns {
			x[i*width+int(column)], transposed[int(column)*n+i] = values[k], weight*values[k]
		}
	}
	for from := 0; from < side; from += lanes {
		height, rest := min(lanes, side-from), width-from
		vec.Product(product, nil, vec.Matrix{Values: transposed[from*n:], Rows: height, Cols: n, Stride: n}, vec.Matrix{Values: x[from:], Rows: n, Cols: rest, Stride: width})
		for i := range height {
			floats.Sub(f.complement[(from+i)*side:][from:side], product[i*rest:][:side-from])
		}
	}
}

// subtractOuter subtracts weight·xxᵀ from an upper triangle. It takes two rows at a time, and so spills
// into the lower triangle.
func subtractOuter(upper []float64, side int, weight float64, columns []int32, x []float64) {
	i := 0
	for ; i+1 < len(columns); i += 2 {
		first, second := upper[int(columns[i])*side:][:side], upper[int(columns[i+1])*side:][:side]
		a, b, rest := weight*x[i], weight*x[i+1], x[i:len(columns)]
		for k, column := range columns[i:] {
			first[column] -= a * rest[k]
			second[column] -= b * rest[k]
		}
	}
	if i < len(columns) {
		upper[int(columns[i])*(side+1)] -= weight * x[i] * x[i]
	}
}

// Costs returns about how many nanoseconds [Factor.Set] takes to eliminate the diagonal block, which it
// need not do again while the ridge there keeps its ratio to the scale, and how many for the rest and one solve.
func Costs(m *Matrix) (elimination, rest float64) {
	for r := m.Side; r < m.Size(); r++ {
		sparse, dense := rowCosts(m.Side, int(m.Lower.Start[r+1]-m.Lower.Start[r]))
		elimination += min(sparse, dense)
	}
	side := float64(m.Side)
	return elimination, side*side*(side/100+3) + 3*float64(len(m.Lower.Values)) + 50*float64(m.Size())
}

// LogDet returns log det P.
func (f *Factor) LogDet() (sum float64) {
	for _, pivot := range f.pivots {
		sum += math.Log(pivot)
	}
	for i := range f.corner.n {
		sum += 2 * math.Log(f.corner.row(i)[i])
	}
	return sum
}

// Solve sets the vector x to P⁻¹x.
func (f *Factor) Solve(x []float64) {
	f.Forward(x)
	f.Backward(x)
}

// Forward is the first half of [Factor.Solve]. It already gives xᵀP⁻¹x, which it returns.
func (f *Factor) Forward(x []float64) (square float64) {
	side := f.m.Side
	for k, pivot := range f.pivots {
		x[side+k] /= pivot
		square += pivot * x[side+k] * x[side+k]
		columns, values := f.m.Lower.Row(side + k)
		own := f.scale * x[side+k]
		for i, column := range columns {
			x[column] -= own * values[i]
		}
	}
	for i := range side {
		row := f.corner.row(i)
		x[i] = (x[i] - floats.Dot(row[:i], x[:i])) / row[i]
	}
	return square + floats.Dot(x[:side], x[:side])
}

// Backward is the second half.
func (f *Factor) Backward(x []float64) {
	side := f.m.Side
	for i := side - 1; i >= 0; i-- {
		row := f.corner.row(i)
		x[i] = (x[i] - floats.Dot(row[i+1:side], x[i+1:side])) / row[i]
	}
	for k, pivot := range f.pivots {
		x[side+k] -= f.scale / pivot * f.m.Lower.Dot(side+k, x)
	}
}

// Colour sets the strip x to L⁻ᵀx. Standard normals become draws with precision P.
func (f *Factor) Colour(x []float64) {
	f.corner.solveUpper(x)
	for k, pivot := range f.pivots {
		f.pull(x, k, 1/math.Sqrt(pivot), -f.scale/pivot)
	}
}

// Whiten sets the strip x to Lᵀx, which undoes [Factor.Colour].
func (f *Factor) Whiten(x []float64) {
	for k, pivot := range f.pivots {
		f.pull(x, k, math.Sqrt(pivot), f.scale/math.Sqrt(pivot))
	}
	f.corner.timesUpper(x)
}

// Multiply sets the strip x to Lx. Standard normals become draws with covariance P.
func (f *Factor) Multiply(x []float64) {
	f.corner.timesLower(x)
	for k, pivot := range f.pivots {
		f.push(x, k, math.Sqrt(pivot), f.scale/math.Sqrt(pivot))
	}
}

// Divide sets the strip x to L⁻¹x, which undoes [Factor.Multiply].
func (f *Factor) Divide(x []float64) {
	for k, pivot := range f.pivots {
		f.push(x, k, 1/math.Sqrt(pivot), -f.scale/pivot)
	}
	f.corner.solveLower(x)
}

// pull sets row k of the diagonal block to own times itself, plus across times the border's product with the corner.
func (f *Factor) pull(x []float64, k int, own, across float64) {
	var product [lanes]float64
	r := f.m.Side + k
	f.m.Lower.RowTimes(product[:], r, x)
	scaleRow(x, r, own)
	vec.AddScaled(x[r*lanes:][:lanes], product[:], across)
}

// push is the transpose of pull.
func (f *Factor) push(x []float64, k int, own, across float64) {
	r := f.m.Side + k
	columns, values := f.m.Lower.Row(r)
	for i, column := range columns {
		vec.AddScaled(x[int(column)*lanes:][:lanes], x[r*lanes:][:lanes], across*values[i])
	}
	scaleRow(x, r, own)
}
