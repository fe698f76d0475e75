package schedule

import "slices"

// An Origin says where consecutive rows came from.
type Origin struct {
	Sequence uint64
	Position int64 // Of the first row.
	Rows     int64
}

const valueBytes, originBytes = 8, 24

// Extend adds next to o if it follows on, and reports whether it did.
func (o *Origin) Extend(next Origin) bool {
	if next.Sequence != o.Sequence || next.Position != o.Position+o.Rows {
		return false
	}
	o.Rows += next.Rows
	return true
}

// A Batch is rows laid end to end, with their origins.
type Batch struct {
	Values  []float64
	Origins []Origin
}

// Empty reports whether b has no rows.
func (b Batch) Empty() bool { return len(b.Origins) == 0 }

// Bytes returns the size of b's rows and origins.
func (b Batch) Bytes() int64 { return int64(valueBytes*len(b.Values) + originBytes*len(b.Origins)) }

// OriginOf returns the origin of row i alone.
func (b Batch) OriginOf(i int) Origin {
	before, origins := int64(i), b.Origins
	for ; before >= origins[0].Rows; origins = origins[1:] {
		before -= origins[0].Rows
	}
	return Origin{origins[0].Sequence, origins[0].Position + before, 1}
}

// Advance drops the first n rows, of width values each.
func (b *Batch) Advance(n, width int) {
	b.Values = b.Values[n*width:]
	for left := int64(n); left > 0; {
		first := &b.Origins[0]
		step := min(left, first.Rows)
		first.Position, first.Rows, left = first.Position+step, first.Rows-step, left-step
		if first.Rows == 0 {
			b.Origins = b.Origins[1:]
		}
	}
}

// copyFront copies up to n of the first rows into dst's memory.
func (b Batch) copyFront(dst Batch, n, width int) Batch {
	n = min(n, len(b.Values)/width)
	dst.Values, dst.Origins = append(dst.Values[:0], b.Values[:n*width]...), dst.Origins[:0]
	for i, left := 0, int64(n); left > 0; i++ {
		o := b.Origins[i]
		o.Rows = min(o.Rows, left)
		dst.Origins, left = append(dst.Origins, o), left-o.Rows
	}
	return dst
}

func concat(a, b Batch) Batch {
	return Batch{slices.Concat(a.Values, b.Values), slices.Concat(a.Origins, b.Origins)}
}

// A buffer is a Batch that is appended to at the back and advanced at the front. It
// uses its memory again, so that a steady flow of rows allocates nothing.
type buffer struct {
	Batch
	memory Batch // The arrays that Batch lies in, from their starts.
}

func (b *buffer) append(values []float64, origins ...Origin) {
	b.Values = appendInPlace(b.Values, &b.memory.Values, values)
	b.Origins = appendInPlace(b.Origins, &b.memory.Origins, origins)
}

// appendInPlace appends to live, which lies within *array. When it reaches the array's end it moves
// back to the start, or to a new array if that would not free half, so each item is copied O(1) times.
func appendInPlace[T any](live []T, array *[]T, items []T) []T {
	if need := len(live) + len(items); need > cap(live) {
		if 2*len(live) > cap(*array) || need > cap(*array) {
			*array = make([]T, 0, need+len(live))
		}
		live = append(*array, live...)
	}
	return append(live, items...)
}
