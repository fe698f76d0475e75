package past

import (
	"math"
	"slices"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// Distinct collects weighted rows, and merges those with equal fields. A quantile of whole numbers sits
// on a value that a fixed share of all rows have, and must keep them all.
type Distinct struct {
	Rows   loss.Rows
	fields int
	index  map[string]int
	key    []byte
}

// NewDistinct returns an empty collection of logged rows.
func NewDistinct(s *Schema) *Distinct {
	return &Distinct{Rows: loss.Rows{Stride: s.Stride}, fields: s.Fields, index: map[string]int{}}
}

// Has reports whether a row with these fields has been added.
func (d *Distinct) Has(row []float64) bool {
	d.key = AppendFloats(d.key[:0], row[:d.fields])
	_, seen := d.index[string(d.key)]
	return seen
}

// Add adds a row, or adds its weight to that of its equal.
func (d *Distinct) Add(row []float64, weight float64) {
	if !d.Has(row) {
		d.index[string(d.key)] = d.Rows.Len()
		AppendRow(&d.Rows, row, weight)
		return
	}
	SpellOutWeights(&d.Rows)
	d.Rows.Weights[d.index[string(d.key)]] += weight
}

// AddAll adds rows, with their weights multiplied by scale.
func (d *Distinct) AddAll(rows loss.Rows, scale float64) {
	for i := range rows.Len() {
		d.Add(rows.Row(i), scale*rows.Weight(i))
	}
}

// MergeEqual returns rows with those of equal fields made one, in scratch memory. It returns the rows themselves
// unless that saves a third, as weighted rows are slower to sum.
func (s *Schema) MergeEqual(w *work.Space, rows loss.Rows) loss.Rows {
	n := rows.Len()
	merged := loss.Rows{Values: w.Take(len(rows.Values))[:0], Stride: rows.Stride, Weights: w.Take(n)[:0]}
	slots := w.Zeros(2 * n) // An open hash table of numbers of rows, from 1.
	for i := range n {
		fields, hash := rows.Row(i)[:s.Fields], uint64(0)
		for _, v := range fields {
			hash = (hash>>29 ^ hash ^ math.Float64bits(v)) * 0x9e3779b97f4a7c15
		}
		at := int(num.Mix(hash) % uint64(len(slots)))
		for slots[at] > 0 && !slices.Equal(merged.Row(int(slots[at]) - 1)[:s.Fields], fields) {
			at = (at + 1) % len(slots)
		}
		if slots[at] > 0 {
			merged.Weights[int(slots[at])-1] += rows.Weight(i)
		} else if AppendRow(&merged, rows.Row(i), rows.Weight(i)); 3*merged.Len() > 2*n {
			return rows
		} else {
			slots[at] = float64(merged.Len())
		}
	}
	return merged
}

// AppendRow adds a weighted row. Weights stay nil while all are 1, which is faster to sum.
func AppendRow(rows *loss.Rows, row []float64, weight float64) {
	if weight != 1 {
		SpellOutWeights(rows)
	}
	if rows.Weights != nil {
		rows.Weights = append(rows.Weights, weight)
	}
	rows.Values = append(rows.Values, row...)
}

// SpellOutWeights replaces nil weights by ones.
func SpellOutWeights(rows *loss.Rows) {
	if rows.Weights == nil {
		rows.Weights = make([]float64, rows.Len())
		num.Fill(rows.Weights, 1)
	}
}
