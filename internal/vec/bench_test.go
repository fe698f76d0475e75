package vec

import (
	"fmt"
	"testing"
)

func BenchmarkPrimitives(b *testing.B) {
	for _, f := range []struct {
		name string
		call func(dst, x []float64)
	}{
		{"Add", func(dst, x []float64) { Add(dst, x, x) }},
		{"Dot", func(dst, x []float64) { dst[0] = Dot(x, x) }},
		{"Max", func(dst, x []float64) { dst[0] = Max(x) }},
		{"Exp", Exp}, {"Log", Log}, {"Log1p", Log1p}, {"Softplus", Softplus}, {"Sin", Sin}, {"LogGamma", LogGamma},
		{"Pow", func(dst, x []float64) { Pow(dst, x, x) }},
	} {
		for _, n := range []int{Lanes, 2048} {
			dst, x := Make(n), Make(n)
			for i := range x {
				x[i] = 0.1 + float64(i%97)/10
			}
			b.Run(fmt.Sprintf("%s/n=%d", f.name, n), func(b *testing.B) {
				for b.Loop() {
					f.call(dst, x)
				}
			})
		}
	}
}
