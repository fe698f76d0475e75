package files

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"example.com/gibbs/internal/rows/rowstest"
)

// drain reads up to limit rows as numbers.
func drain(tb testing.TB, r *Reader, limit int) {
	var values [8]float64
	fields := []int{0, 1, 2, 3, 4, 5, 6, 7}[:len(r.Names)]
	for ; limit > 0 && r.Next() == nil; limit-- {
		if err := r.Numbers(values[:], fields); err != nil {
			tb.Fatal(err)
		}
	}
}

func TestRowsDoNotAllocate(t *testing.T) {
	for _, format := range []string{"csv", "json", "varied-json"} {
		data, names := rowstest.Sample(format, "%.6g", 8, 20_000)
		r, _ := Open(bytes.NewReader(data), names, Options{})
		if allocs := testing.AllocsPerRun(1, func() { drain(t, r, 10_000) }); allocs > 100 || r.Row() != 20_000 {
			t.Errorf("%s: %v allocations in 10,000 rows", format, allocs)
		}
	}
}

func BenchmarkFile(b *testing.B) {
	for _, format := range []string{"csv", "json", "varied-json"} {
		for _, c := range []struct {
			verb          string
			columns, rows int
		}{{"%.6g", 8, 100}, {"%.6g", 8, 100_000}, {"%.6g", 1, 100_000}, {"%.17g", 8, 100_000}} {
			b.Run(fmt.Sprintf("%s/digits=%s/columns=%d/rows=%d", format, strings.Trim(c.verb, "%.g"), c.columns, c.rows), func(b *testing.B) {
				data, names := rowstest.Sample(format, c.verb, c.columns, c.rows)
				for b.Loop() {
					r, _ := Open(bytes.NewReader(data), names, Options{})
					drain(b, r, c.rows)
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*c.rows*c.columns), "ns/value")
			})
		}
	}
}

// BenchmarkEvents reads, then re-encodes, rows with a time, a key and text that is not wanted.
func BenchmarkEvents(b *testing.B) {
	const rows = 10_000
	for format, content := range map[string]string{
		"csv":       "t,key,y,note\n" + strings.Repeat(`2024-01-31T09:30:00Z,eu,212.5,"GET /cart, 200"`+"\n", rows),
		"local-csv": "t;key;y;note\n" + strings.Repeat(`31/01/2024 09:30;eu;1.212,5;"GET ""/cart"""`+"\n", rows),
		"json":      strings.Repeat(`{"t":"2024-01-31T09:30:00Z","key":"eu","y":212.5,"note":"GET \"/cart\""}`+"\n", rows),
	} {
		for _, encode := range []bool{false, true} {
			b.Run(fmt.Sprintf("%s/encode=%t", format, encode), func(b *testing.B) {
				var line []byte
				b.ReportAllocs()
				for b.Loop() {
					r, _ := openEncoder(strings.NewReader(content), []string{"t", "key", "y"}, Options{})
					for r.Next() == nil {
						_, timeErr := r.Time(0)
						_, keyErr := r.Text(1)
						_, err := r.Number(2)
						if err = cmp.Or(timeErr, keyErr, err); err == nil && encode {
							line, err = r.AppendJSON(line[:0])
						}
						if err != nil {
							b.Fatal(err)
						}
					}
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows), "ns/row")
			})
		}
	}
}

// BenchmarkRecord sets the ways in which a table reads a plain record beside encoding/csv with strconv.
func BenchmarkRecord(b *testing.B) {
	const count, columns = 20_000, 8
	data, names := rowstest.Sample("csv", "%.6g", columns, count)
	run := func(name string, read func()) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				read()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*count*columns), "ns/value")
		})
	}
	run("one-pass", func() {
		r, _ := Open(bytes.NewReader(data), names, Options{})
		drain(b, r, count)
	})
	run("runs", func() {
		r, _ := Open(bytes.NewReader(data), names, Options{})
		r.AllowRuns()
		for values := make([]float64, 0, 4096); r.Next() == nil; {
			r.AppendRun(values, columns, func([]float64) bool { return true })
		}
	})
	run("split", func() {
		r, _ := Open(bytes.NewReader(data), names, Options{})
		for r.table.in.Has(1) && r.table.readRecord() == nil {
			r.table.in.Recycle()
			for _, text := range r.table.record {
				_, _ = strconv.ParseFloat(string(text), 64)
			}
		}
	})
	run("quoted", func() {
		r, _ := Open(bytes.NewReader(data), names, Options{})
		for t := r.table; t.in.Has(1); t.in.Recycle() {
			record, length, _ := t.quoted.read(t.record[:0], t.in, t.separator)
			t.in.Advance(length, 1)
			for _, text := range record {
				_, _ = strconv.ParseFloat(string(text), 64)
			}
		}
	})
	run("library", func() {
		r := csv.NewReader(bytes.NewReader(data))
		r.ReuseRecord = true
		for record, err := r.Read(); err == nil; record, err = r.Read() {
			for _, text := range record {
				_, _ = strconv.ParseFloat(text, 64)
			}
		}
	})
}
