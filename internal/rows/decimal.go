package rows

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// noMark stands for a decimal mark that matches no byte.
const noMark = -1

// decimalSlack is how many bytes shortDecimal may look at.
const decimalSlack = 32

var powersOfTen = [16]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

// shortDecimal reads as much of [-]digits[mark digits] as makes 15 digits or
// fewer, with no leading zero, and returns its length, which is 0 for anything else.
// The digits and the power of ten are then both exact in a float64, so their
// quotient is correctly rounded (Clinger 1990): the result is strconv's, bit for bit.
func shortDecimal(b *[decimalSlack]byte, mark int) (x float64, length int) {
	var minus uint
	if b[0] == '-' {
		minus = 1
	}
	i := minus
	digits := uint64(b[i] - '0')
	if digits > 9 {
		return 0, 0
	}
	for i++; b[i%decimalSlack]-'0' <= 9; i++ {
		if digits == 0 || i == 15 {
			return 0, 0
		}
		digits = 10*digits + uint64(b[i%decimalSlack]-'0')
	}
	x = float64(int64(digits))
	if i %= 16; int(b[i]) == mark {
		fraction, places := eightDigits(binary.LittleEndian.Uint64(b[i+1:]))
		tail := float64(int64(fraction))
		if places == 8 {
			fraction, further := eightDigits(binary.LittleEndian.Uint64(b[i+9:]))
			tail = tail*powersOfTen[further%16] + float64(int64(fraction))
			places += further
		}
		if places == 0 || i-minus+places > 15 {
			return 0, 0
		}
		scale := powersOfTen[places%16]
		x = (x*scale + tail) / scale
		i += 1 + places
	}
	return math.Float64frombits(math.Float64bits(x) | uint64(minus)<<63), int(i)
}

// eightDigits returns the value and count of the digits that start eight bytes of text, without branching.
func eightDigits(word uint64) (value uint64, count uint) {
	word ^= 0x3030303030303030
	count = uint(bits.TrailingZeros64((word+0x7676767676767676|word)&0x8080808080808080)) / 8
	word <<= 64 - 8*count
	word = word * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
	word = word * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
	return word * (10000<<32 + 1) >> 32, count
}

// numberLength returns the length of the JSON number that starts b, or 0.
func numberLength(b []byte) int {
	i := 0
	accept := func(one, other byte) bool {
		ok := i < len(b) && (b[i] == one || b[i] == other)
		if ok {
			i++
		}
		return ok
	}
	digits := func() bool {
		start := i
		for i < len(b) && isDigit(b[i]) {
			i++
		}
		return i > start
	}
	accept('-', '-')
	if !accept('0', '0') && !digits() || accept('.', '.') && !digits() {
		return 0
	}
	if accept('e', 'E') {
		if accept('+', '-'); !digits() {
			return 0
		}
	}
	return i
}

func isDigit(c byte) bool { return c-'0' <= 9 }
