package rows_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/gibbs/internal/rows"
	"example.com/gibbs/internal/rows/rowstest"
)

// BenchmarkMessage sets the reader, with its cache of shapes, beside the least that jsontext and strconv can do.
func BenchmarkMessage(b *testing.B) {
	const columns = 8
	for _, count := range []int{1, 100} {
		data, names := rowstest.Sample("json", "%.6g", columns, count)
		run := func(name string, read func()) {
			b.Run(fmt.Sprintf("rows=%d/%s", count, name), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					read()
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*count*columns), "ns/value")
			})
		}
		r, values, fields := rows.NewMessageReader(names), make([]float64, columns), []int{0, 1, 2, 3, 4, 5, 6, 7}
		run("reader", func() {
			for r.Reset(data); r.Next() == nil; {
				_ = r.Numbers(values, fields)
			}
		})
		var source bytes.Buffer
		var decoder jsontext.Decoder
		run("library", func() {
			source = *bytes.NewBuffer(data)
			for decoder.Reset(&source); decoder.PeekKind() != 0; {
				if decoder.PeekKind() != '0' {
					_, _ = decoder.ReadToken()
				} else if text, err := decoder.ReadValue(); err == nil {
					values[0], _ = strconv.ParseFloat(string(text), 64)
				}
			}
		})
	}
}

// BenchmarkDecimal sets ShortDecimal, which also finds the number's end, beside strconv, which is told it.
func BenchmarkDecimal(b *testing.B) {
	for _, digits := range []int{6, 17} {
		rng := rand.New(rand.NewPCG(1, 2))
		texts, padded := make([]string, 4096), make([][rows.DecimalSlack]byte, 4096)
		for i := range texts {
			texts[i] = strconv.FormatFloat(rng.NormFloat64(), 'g', digits, 64)
			copy(padded[i][:], texts[i])
		}
		b.Run(fmt.Sprintf("digits=%d/short", digits), func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				rows.ShortDecimal(&padded[i&4095], '.')
			}
		})
		b.Run(fmt.Sprintf("digits=%d/library", digits), func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				_, _ = strconv.ParseFloat(texts[i&4095], 64)
			}
		})
	}
}
