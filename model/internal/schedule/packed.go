package schedule

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
)

// Packed is rows in as little as a quarter of the memory: those of a key that is not about to learn them, and those
// in a saved state. It is only ever appended to. Each origin is followed by its values, all as varints. A value's
// bytes are reversed, which makes a round one short. This is a stored format.
type Packed []byte

func (p Packed) append(values []float64, from Origin) Packed {
	p = binary.AppendUvarint(binary.AppendVarint(binary.AppendUvarint(p, from.Sequence), from.Position), uint64(from.Rows))
	for _, v := range values {
		p = binary.AppendUvarint(p, bits.ReverseBytes64(math.Float64bits(v)))
	}
	return p
}

// Pack returns rows of width values each, packed.
func (b Batch) Pack(width int) Packed {
	p := make(Packed, 0, b.Bytes())
	for _, o := range b.Origins {
		values := b.Values[:int(o.Rows)*width]
		p, b.Values = p.append(values, o), b.Values[len(values):]
	}
	return p
}

// Unpack returns the rows, of width values each, and whether they were whole.
func (p Packed) Unpack(width int) (b Batch, whole bool) {
	varints := 0
	for _, c := range p {
		varints += int(^c >> 7)
	}
	b.Values, b.Origins = slices.Grow(b.Values, varints*width/(3+width)), slices.Grow(b.Origins, min(varints/(3+width), 256)) // As if each row came alone.
	whole = true
	next := func() uint64 {
		v, size := binary.Uvarint(p)
		whole, p = whole && size > 0, p[max(size, 0):]
		return v
	}
	for whole && len(p) > 0 {
		sequence, zigzag, rows := next(), next(), next()
		if rows < 1 || rows > uint64(len(p)/width) {
			return b, false
		}
		for range int(rows) * width {
			b.Values = append(b.Values, math.Float64frombits(bits.ReverseBytes64(next())))
		}
		b.Origins = append(b.Origins, Origin{sequence, int64(zigzag>>1) ^ -int64(zigzag&1), int64(rows)})
	}
	return b, whole
}
