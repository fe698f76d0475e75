package rows

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// PlainLength returns how many bytes at the start of b are ASCII from the space up, and neither of the two stops.
// It takes eight at a time, so it may fall short by the last seven.
func PlainLength(b []byte, stop, other byte) int {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	i := 0
	for ; i+8 <= len(b); i += 8 {
		// A subtraction sets the top bit of the first byte that is too small for it.
		word := binary.LittleEndian.Uint64(b[i:])
		if found := (word | (word - ' '*ones) | ((word ^ uint64(stop)*ones) - ones) | ((word ^ uint64(other)*ones) - ones)) & tops; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	return i
}

// Trim is [bytes.TrimSpace], without the call for text that has nothing to trim.
func Trim(text []byte) []byte {
	if len(text) > 0 && int8(text[0]) > ' ' && int8(text[len(text)-1]) > ' ' {
		return text
	}
	return bytes.TrimSpace(text)
}
