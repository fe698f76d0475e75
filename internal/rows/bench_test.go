package rows

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// sample makes a file of normal draws in columns x0, x1, …
func sample(format, verb string, columns, rows int) (data []byte, names []string) {
	rng := rand.New(rand.NewPCG(1, 2))
	for j := range columns {
		names = append(names, fmt.Sprint("x", j))
	}
	if format == "csv" {
		data = fmt.Appendln(nil, strings.Join(names, ","))
	}
	cells := make([]string, columns)
	for i := range rows {
		for j, name := range names {
			if cells[j] = fmt.Sprintf(verb, rng.NormFloat64()); format != "csv" {
				cells[j] = fmt.Sprintf("%q:%s", name, cells[j])
			}
		}
		line := strings.Join(cells, ",")
		if format == "varied-json" && i%2 == 0 {
			line += `,"extra":1`
		}
		if format != "csv" {
			line = "{" + line + "}"
		}
		data = fmt.Appendln(data, line)
	}
	return data, names
}

// drain reads up to limit rows as numbers.
func drain(tb testing.TB, r *Reader, limit int) {
	var values [8]float64
	fields := []int{0, 1, 2, 3, 4, 5, 6, 7}[:len(r.names)]
	for ; limit > 0 && r.Next() == nil; limit-- {
		if err := r.Numbers(values[:], fields); err != nil {
			tb.Fatal(err)
		}
	}
}

func TestRowsDoNotAllocate(t *testing.T) {
	for _, format := range []string{"csv", "json", "varied-json"} {
		data, names := sample(format, "%.6g", 8, 20_000)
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
				data, names := sample(format, c.verb, c.columns, c.rows)
				for b.Loop() {
					r, _ := Open(bytes.NewReader(data), names, Options{})
					drain(b, r, c.rows)
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*c.rows*c.columns), "ns/value")
			})
		}
	}
}

func BenchmarkMessage(b *testing.B) {
	for _, rows := range []int{1, 100} {
		b.Run(fmt.Sprint("rows=", rows), func(b *testing.B) {
			data, names := sample("json", "%.6g", 8, rows)
			r := NewMessageReader(names)
			b.ReportAllocs()
			for b.Loop() {
				r.Reset(data)
				drain(b, r, rows)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows*8), "ns/value")
		})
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
					r, _ := Open(strings.NewReader(content), []string{"t", "key", "y"}, Options{})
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
