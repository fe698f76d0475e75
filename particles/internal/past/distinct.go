package past

import (
	"math"
	"math/bits"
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
	slots  []int // An open hash table of numbers of rows, from 1. At most half are in use.
}

// NewDistinct returns an empty collection of logged rows.
func NewDistinct(s *Schema) *Distinct {
	return &Distinct{loss.Rows{Stride: s.Stride}, s.Fields, make([]int, 64)}
}

// slot returns the one that holds a row's equal, or else the free one where it belongs.
func (d *Distinct) slot(row []float64) *int {
	fields, hash := row[:d.fields], uint64(0)
	for _, v := range fields {
		hash = (hash>>29 ^ hash ^ math.Float64bits(v)) * 0x9e3779b97f4a7c15
	}
	for at := num.Mix(hash); ; at++ {
		if slot := &d.slots[at&uint64(len(d.slots)-1)]; *slot == 0 || slices.Equal(d.Rows.Row(*slot - 1)[:d.fields], fields) {
			return slot
		}
	}
}

// Has reports whether a row with these fields has been added.
func (d *Distinct) Has(row []float64) bool { return *d.slot(row) > 0 }

// Add adds a row, or adds its weight to that of its equal.
func (d *Distinct) Add(row []float64, weight float64) {
	slot := d.slot(row)
	if *slot > 0 {
		SpellOutWeights(&d.Rows)
		d.Rows.Weights[*slot-1] += weight
		return
	}
	AppendRow(&d.Rows, row, weight)
	if *slot = d.Rows.Len(); 2**slot > len(d.slots) {
		d.slots = make([]int, 4*len(d.slots))
		for i := range d.Rows.Len() {
			*d.slot(d.Rows.Row(i)) = i + 1
		}
	}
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
	merged := Distinct{RoomFor(w, rows), s.Fields, w.Ints(2 << bits.Len(uint(n)))}
	merged.Rows.Weights = w.Take(n)[:0]
	clear(merged.slots)
	for i := range n {
		if merged.Add(rows.Row(i), rows.Weight(i)); 3*merged.Rows.Len() > 2*n {
			return rows
		}
	}
	return merged.Rows
}

// RoomFor returns no rows, with room for all of these.
func RoomFor(w *work.Space, rows loss.Rows) loss.Rows {
	room := loss.Rows{Values: w.Take(len(rows.Values))[:0], Stride: rows.Stride}
	if rows.Weights != nil {
		room.Weights = w.Take(rows.Len())[:0]
	}
	return room
}

// Pick returns a copy of the rows with these indices, in scratch memory.
func Pick(w *work.Space, rows loss.Rows, indices []int) loss.Rows {
	some := RoomFor(w, rows)
	for _, r := range indices {
		AppendRow(&some, rows.Row(r), rows.Weight(r))
	}
	return some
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
