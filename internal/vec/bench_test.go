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

func BenchmarkProduct(b *testing.B) {
	for _, shape := range [][3]int{{96, 7, Lanes}, {8, 8, 256}, {96, 32, Lanes}, {96, 128, Lanes}, {12, 128, 256}, {128, 128, 128}} {
		rows, inner, cols := shape[0], shape[1], shape[2]
		for _, stride := range []int{cols, 256} {
			dst, left, right := Make(rows*cols), Matrix{Make(rows * inner), rows, inner, inner}, Matrix{Make(inner * stride), inner, cols, stride}
			b.Run(fmt.Sprintf("%dx%dx%d/stride=%d", rows, inner, cols, stride), func(b *testing.B) {
				for b.Loop() {
					Product(dst, nil, left, right)
				}
				b.ReportMetric(float64(b.N*rows*inner*cols)/float64(b.Elapsed()), "terms/ns")
			})
		}
	}
}
