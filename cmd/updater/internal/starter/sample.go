package starter

import (
	"math"
	"math/rand/v2"
	"slices"

	"example.com/gibbs/cmd/updater/internal/files"
	"example.com/gibbs/model"
	"example.com/gibbs/particles/loss"
)

const (
	sampleRows = 512 // Enough to find a fit, whose priors need only its order of size.
	sampleKeys = 64
)

// A sample holds random rows of each of the first few keys. Keys may have very different curves, so a fit
// is to one of them.
type sample struct {
	fields, key []string
	rng         *rand.Rand
	byKey       map[string]*reservoir
	largest     *reservoir
}

// A reservoir is a uniform sample of the rows seen (Vitter 1985).
type reservoir struct {
	seen int
	rows [][]float64 // NaN stands for what is not a number.
}

func newSample(fields, key []string) *sample {
	return &sample{fields, key, rand.New(rand.NewPCG(1, 1)), map[string]*reservoir{}, &reservoir{}}
}

// offer considers the reader's current row.
func (s *sample) offer(r *files.Reader) {
	var key []byte
	for _, name := range s.key {
		text, _ := r.Text(r.Index(name)) // Rows that lack it make a key of their own.
		key = append(append(key, text...), 0)
	}
	pool := s.byKey[string(key)]
	if pool == nil {
		if len(s.byKey) == sampleKeys {
			return
		}
		pool = &reservoir{}
		s.byKey[string(key)] = pool
	}
	if pool.seen++; pool.seen > s.largest.seen {
		s.largest = pool
	}
	place := len(pool.rows)
	if place < sampleRows {
		pool.rows = append(pool.rows, make([]float64, len(s.fields)))
	} else if place = s.rng.IntN(pool.seen); place >= sampleRows {
		return
	}
	for j, name := range s.fields {
		x, err := r.Number(r.Index(name))
		if err != nil {
			x = math.NaN()
		}
		pool.rows[place][j] = x
	}
}

// rows returns the valid rows of the key that has most, as a loss reads them.
func (s *sample) rows(l model.Custom) loss.Rows {
	rows := loss.Rows{Stride: len(l.Fields)}
	checker, checks := l.Loss.(loss.Checker)
	for _, values := range s.largest.rows {
		var row []float64
		for _, name := range l.Fields {
			row = append(row, values[slices.Index(s.fields, name)])
		}
		if !slices.ContainsFunc(row, math.IsNaN) && (!checks || checker.Check(row) == nil) {
			rows.Values = append(rows.Values, row...)
		}
	}
	return rows
}
