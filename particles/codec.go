package particles

import (
	"encoding/binary"
	"math"

	"example.com/gibbs/particles/internal/past"
)

// A codec appends fields to data or, when reading, consumes them from it. After
// damage it reads nothing more.
type codec struct {
	data             []byte
	version          int64 // Of the format.
	reading, damaged bool
}

func (c *codec) consume(n int) []byte {
	if c.damaged = c.damaged || n > len(c.data); c.damaged {
		return nil
	}
	head := c.data[:n:n]
	c.data = c.data[n:]
	return head
}

// integers are zigzag varints.
func (c *codec) integers(fields ...*int64) {
	for _, field := range fields {
		if !c.reading {
			c.data = binary.AppendVarint(c.data, *field)
			continue
		}
		v, size := binary.Varint(c.data)
		c.damaged = c.damaged || size <= 0
		if c.consume(size) != nil {
			*field = v
		}
	}
}

func (c *codec) booleans(fields ...*bool) {
	for _, field := range fields {
		var v int64
		if *field {
			v = 1
		}
		c.integers(&v)
		*field = v != 0
	}
}

// length codes a count of items, each of which takes at least size bytes.
func (c *codec) length(n, size int) int {
	v := int64(n)
	c.integers(&v)
	if c.reading && (c.damaged || v < 0 || v > int64(len(c.data)/size)) {
		c.damaged = true
		return 0
	}
	return int(v)
}

// array codes float64s whose number is known.
func (c *codec) array(values []float64) {
	if !c.reading {
		c.data = past.AppendFloats(c.data, values)
	} else if data := c.consume(8 * len(values)); !c.damaged {
		past.DecodeFloats(values, data)
	}
}

// Most numbers in a small state are whole, or are readings with few decimals. From format 2 such a number is
// an integer: four times its digits, plus the index of its scale. Any other is the integer spelt, and then its 8 bytes.
const spelt = 3

var scales = [spelt]float64{1, 100, 1e4}

func (c *codec) floats(fields ...*float64) {
	for _, field := range fields {
		c.float(field)
	}
}

func (c *codec) float(field *float64) {
	short := int64(spelt)
	if c.version > 1 && c.reading {
		c.integers(&short)
	} else if c.version > 1 {
		short = shorten(*field)
		c.data = binary.AppendVarint(c.data, short)
	}
	switch {
	case short&3 != spelt:
		if c.reading {
			*field = float64(short>>2) / scales[short&3]
		}
	case !c.reading:
		c.data = binary.LittleEndian.AppendUint64(c.data, math.Float64bits(*field))
	default:
		if data := c.consume(8); !c.damaged {
			*field = math.Float64frombits(binary.LittleEndian.Uint64(data))
		}
	}
}

func shorten(x float64) int64 {
	for k, scale := range scales {
		if digits := math.RoundToEven(x * scale); math.Abs(digits) < 1<<45 && math.Float64bits(float64(int64(digits))/scale) == math.Float64bits(x) {
			return int64(digits)<<2 | int64(k)
		}
	}
	return spelt
}

// slice codes a length and then float64s. An empty slice reads back as nil.
func (c *codec) slice(fields ...*[]float64) {
	for _, field := range fields {
		if n := c.length(len(*field), 1); c.reading {
			*field = append([]float64(nil), make([]float64, n)...)
		}
		for i := range *field {
			c.float(&(*field)[i])
		}
	}
}

func (c *codec) bytes(field *[]byte) {
	if n := c.length(len(*field), 1); c.reading {
		*field = append([]byte(nil), c.consume(n)...)
	} else {
		c.data = append(c.data, *field...)
	}
}

func (c *codec) text(field *string) {
	data := []byte(*field)
	c.bytes(&data)
	*field = string(data)
}

// codeIntegers codes a length, and then each value's difference from the one before.
func codeIntegers[T int | int32 | int64 | uint32](c *codec, field *[]T) {
	if n := c.length(len(*field), 1); c.reading {
		*field = make([]T, n)
	}
	var previous int64
	for i := range *field {
		step := int64((*field)[i]) - previous
		c.integers(&step)
		previous += step
		(*field)[i] = T(previous)
	}
}
