package vec

// A Column holds one number for each row of a strip: Values[r*Stride] for row r.
type Column struct {
	Values []float64
	Stride int
}

// Ones is a column of 1s, of any length.
var Ones = Column{Values: []float64{1}}

// A Matrix has element (r, c) at Values[r*Stride+c].
type Matrix struct {
	Values             []float64
	Rows, Cols, Stride int
}

// Row returns row r.
func (m *Matrix) Row(r int) []float64 { return m.Values[r*m.Stride:][:m.Cols] }

var zeros [Lanes]float64

// Product sets dst[r*b.Cols+i] to bias[i] + Σⱼ a(r, j)·b(j, i). b.Cols is a
// multiple of Lanes, a nil bias is zero, and dst may overlap no input.
func Product(dst, bias []float64, a, b Matrix) {
	if a.Cols != b.Rows || b.Cols%Lanes != 0 || len(dst) < a.Rows*b.Cols || !a.fits() || !b.fits() {
		panic(errShape)
	}
	if a.Rows == 0 {
		return
	}
	// Rows of b that lie far apart compete for a few sets of the cache, so a strip that is read often is packed first.
	var packed []float64
	if b.Stride > Lanes && a.Rows >= Lanes {
		s := Borrow()
		defer s.Release()
		packed = s.Take(b.Rows * Lanes)
	}
	for i := 0; i < b.Cols; i += Lanes {
		start, strip := &zeros, Matrix{Values: b.Values[min(i, len(b.Values)):], Stride: b.Stride}
		if bias != nil {
			start = (*[Lanes]float64)(bias[i:])
		}
		if packed != nil {
			for j := range b.Rows {
				copy(packed[j*Lanes:][:Lanes], strip.Values[j*b.Stride:])
			}
			strip = Matrix{Values: packed, Stride: Lanes}
		}
		product(&dst[i], &start[0], first(a.Values), first(strip.Values), 8*b.Cols, 8*a.Stride, 8*strip.Stride, a.Rows, a.Cols)
	}
}

func (m *Matrix) fits() bool {
	return m.Rows == 0 || m.Cols == 0 || m.Stride >= 0 && (m.Rows-1)*m.Stride+m.Cols <= len(m.Values)
}
