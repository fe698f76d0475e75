package particles

import "example.com/gibbs/particles/loss"

// distinct collects weighted rows, and merges equal ones. A quantile of whole
// numbers sits on a value that a fixed share of all rows have, and must keep them all.
type distinct struct {
	rows   loss.Rows
	fields int
	index  map[string]int
	key    []byte
}

func newDistinct(fields, stride int) *distinct {
	return &distinct{rows: loss.Rows{Stride: stride}, fields: fields, index: map[string]int{}}
}

func (d *distinct) has(row []float64) bool {
	d.key = appendFloats(d.key[:0], row[:d.fields])
	_, seen := d.index[string(d.key)]
	return seen
}

func (d *distinct) add(row []float64, weight float64) {
	if !d.has(row) {
		d.index[string(d.key)] = d.rows.Len()
		appendRow(&d.rows, row, weight)
		return
	}
	spellOutWeights(&d.rows)
	d.rows.Weights[d.index[string(d.key)]] += weight
}

func (s *setup) mergeDuplicates(rows loss.Rows) loss.Rows {
	d := newDistinct(s.facts.Fields, s.stride)
	for i := range rows.Len() {
		d.add(rows.Row(i), rows.Weight(i))
	}
	return d.rows
}

// appendRow adds a weighted row. Weights stay nil while all are 1, which is faster to sum.
func appendRow(rows *loss.Rows, row []float64, weight float64) {
	if weight != 1 {
		spellOutWeights(rows)
	}
	if rows.Weights != nil {
		rows.Weights = append(rows.Weights, weight)
	}
	rows.Values = append(rows.Values, row...)
}

func spellOutWeights(rows *loss.Rows) {
	if rows.Weights == nil {
		rows.Weights = make([]float64, rows.Len())
		fill(rows.Weights, 1)
	}
}
