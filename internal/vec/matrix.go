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
	for i := 0; i < b.Cols; i += Lanes {
		start, right := &zeros, &zeros[0]
		if bias != nil {
			start = (*[Lanes]float64)(bias[i:])
		}
		if b.Rows > 0 {
			right = &b.Values[i]
		}
		product(&dst[i], &start[0], first(a.Values), right, 8*b.Cols, 8*a.Stride, 8*b.Stride, a.Rows, a.Cols)
	}
}

func (m *Matrix) fits() bool {
	return m.Rows == 0 || m.Cols == 0 || m.Stride >= 0 && (m.Rows-1)*m.Stride+m.Cols <= len(m.Values)
}
