package model

import "slices"

// An origin says where consecutive rows came from. Its fields are stored, in this order.
type origin struct {
	Sequence uint64
	Position int64 // Of the first row.
	Rows     int64
}

// extend adds next to o, if it follows on.
func (o *origin) extend(next origin) bool {
	if next.Sequence != o.Sequence || next.Position != o.Position+o.Rows {
		return false
	}
	o.Rows += next.Rows
	return true
}

// A batch is rows that wait to be learnt, end to end, with their origins.
type batch struct {
	values  []float64
	origins []origin
}

func (b batch) empty() bool { return len(b.origins) == 0 }

func (b batch) bytes() int64 { return int64(8*len(b.values) + 24*len(b.origins)) }

// join returns a copy of b followed by c.
func (b batch) join(c batch) batch {
	return batch{slices.Concat(b.values, c.values), slices.Concat(b.origins, c.origins)}
}

// advance drops the first n rows, of width values each.
func (b *batch) advance(n, width int) {
	b.values = b.values[n*width:]
	for left := int64(n); left > 0; {
		first := &b.origins[0]
		step := min(left, first.Rows)
		first.Position, first.Rows, left = first.Position+step, first.Rows-step, left-step
		if first.Rows == 0 {
			b.origins = b.origins[1:]
		}
	}
}
