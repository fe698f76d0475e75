package rows

import (
	"bytes"
	"encoding/binary"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// A shape is a valid JSON row with its strings, numbers and literals cut out.
// Any row that has the same text between such values is valid too, and has its
// fields in the same places. Most rows of a stream have the shape of the one
// before, and matching that is two to five times as fast as decoding (BenchmarkMessage).
type shape struct {
	text   []byte // All that lies between the values.
	gaps   []gap
	end    literal // After the last gap.
	filled []bool  // By field: whether a gap holds it.
	lines  int     // Line ends in it.
	read   int     // How much of the row has been cut up.
	unfit  bool    // A wanted field is an object or an array.
	ready  bool

	unquoted []byte // The matched row's strings that had escapes.
}

// A gap is the place of one value.
type gap struct {
	after literal
	field int // -1 if not wanted.
}

// A literal is text that a row must have. Most fit in a word, and are compared at once.
type literal struct {
	text       []byte
	word, mask uint64
}

func newLiteral(text []byte) literal {
	var padded [8]byte
	n := copy(padded[:], text)
	return literal{text, binary.LittleEndian.Uint64(padded[:]), 1<<(8*n) - 1}
}

// starts reports whether b starts with the literal.
func (l *literal) starts(b []byte) bool {
	if len(l.text) <= 8 && len(b) >= 8 {
		return binary.LittleEndian.Uint64(b)&l.mask == l.word
	}
	return bytes.HasPrefix(b, l.text)
}

func (s *shape) reset() {
	clear(s.filled)
	*s = shape{text: s.text[:0], gaps: s.gaps[:0], filled: s.filled, unquoted: s.unquoted}
}

// addValue cuts out row[start:end].
func (s *shape) addValue(row []byte, start, end, field int) {
	s.gaps = append(s.gaps, gap{s.keep(row[s.read:start]), field})
	s.read = end
	if field >= len(s.filled) {
		s.filled = slices.Grow(s.filled, field+1)[:field+1]
	}
	if field >= 0 {
		s.filled[field] = true
	}
}

func (s *shape) keep(text []byte) literal {
	s.text = append(s.text, text...)
	return newLiteral(s.text[len(s.text)-len(text):])
}

func (s *shape) fills(field int) bool { return field < len(s.filled) && s.filled[field] }

func (s *shape) finish(row []byte) {
	s.end = s.keep(row[s.read:])
	s.lines, s.ready = bytes.Count(s.text, []byte("\n")), !s.unfit
}

// match fills cells from the row that starts b and returns its length, or 0 if it has another shape.
// The cells that the shape does not fill must be absent already.
func (s *shape) match(cells []Cell, b []byte) int {
	if !s.ready {
		return 0
	}
	s.unquoted = s.unquoted[:0]
	var unwanted Cell
	i := 0
	for k := range s.gaps {
		gap := &s.gaps[k]
		if !gap.after.starts(b[i:]) {
			return 0
		}
		i += len(gap.after.text)
		c := &unwanted
		if gap.field >= 0 {
			c = &cells[gap.field]
		}
		rest := b[i:]
		if len(rest) >= DecimalSlack {
			if x, n := ShortDecimal((*[DecimalSlack]byte)(rest), '.'); n > 0 && rest[n]|0x20 != 'e' {
				c.Set(rest[:n], x, Parsed)
				i += n
				continue
			}
		}
		length := s.readScalar(c, rest)
		if length == 0 {
			return 0
		}
		i += length
	}
	if !s.end.starts(b[i:]) || len(s.text) == 0 && i < len(b) && (b[i] == '.' || b[i]|0x20 == 'e') {
		return 0
	}
	return i + len(s.end.text)
}

// readScalar reads the number, word or string that starts b, and returns its length, or 0.
func (s *shape) readScalar(c *Cell, b []byte) (length int) {
	if len(b) > 0 && b[0] == '"' {
		return s.readString(c, b)
	}
	switch length = NumberLength(b); {
	case bytes.HasPrefix(b, []byte("null")):
		c.Set(nil, 0, Absent)
		return len("null")
	case bytes.HasPrefix(b, []byte("true")):
		length = len("true")
	case bytes.HasPrefix(b, []byte("false")):
		length = len("false")
	case length == 0:
		if length = nonFiniteLength(b); length == len("NaN") {
			c.Set(nil, 0, Absent)
			return length
		}
	}
	c.Set(b[:length], 0, Spelt)
	return length
}

// readString leaves to jsontext all but printable ASCII without escapes.
func (s *shape) readString(c *Cell, b []byte) (length int) {
	end, plain := 1+PlainLength(b[1:], '"', '\\'), true
	for ; end < len(b) && b[end] != '"'; end++ {
		if b[end] == '\\' {
			end++
			plain = false
		} else if b[end] < ' ' {
			return 0
		} else if b[end] >= utf8.RuneSelf {
			plain = false
		}
	}
	if end >= len(b) {
		return 0
	}
	text := b[1:end]
	if !plain {
		unquoted, err := jsontext.AppendUnquote(s.unquoted, b[:end+1])
		if err != nil {
			return 0
		}
		text, s.unquoted = unquoted[len(s.unquoted):], unquoted
	}
	c.Set(text, 0, Spelt)
	return end + 1
}
