package vec

import (
	"math/rand/v2"
	"testing"
)

func TestSparseTimes(t *testing.T) {
	onEachTarget(t, func(t *testing.T) {
		const rows, inner = 40, 9
		rng := rand.New(rand.NewPCG(5, 5))
		s, b := Sparse{Start: []int32{0}}, spread(rng, inner*Lanes, 1)
		for r := range rows {
			for range r % 7 {
				s.Columns, s.Values = append(s.Columns, rng.Int32N(inner)), append(s.Values, rng.NormFloat64())
			}
			s.Start = append(s.Start, int32(len(s.Values)))
		}
		got, lane := make([]float64, (rows-1)*Lanes), make([]float64, inner)
		s.Times(got, 1, b)
		for k, value := range got {
			for j := range lane {
				lane[j] = b[j*Lanes+k%Lanes]
			}
			if want := s.Dot(1+k/Lanes, lane); !near(value, want, 1e-15, 10) {
				t.Fatalf("element %d = %v, want %v", k, value, want)
			}
		}
		defer func() {
			if recover() == nil {
				t.Error("a column past the strip did not panic")
			}
		}()
		s.Times(got, 0, b[:Lanes])
	})
}
