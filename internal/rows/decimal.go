package rows

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// DecimalSlack is how many bytes shortDecimal may look at.
const DecimalSlack = 40

var powersOfTen = [20]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19}

// ShortDecimal reads [-]digits[mark digits], if that has no leading zero and is
// short enough for integer arithmetic, and returns its length, which is 0 for
// anything else. The result is correctly rounded, so it is strconv's, bit for bit.
// It is five times as fast as strconv on 6 digits, and twice on 17 (BenchmarkDecimal).
func ShortDecimal(b *[DecimalSlack]byte, mark int) (x float64, length int) {
	var minus uint
	if b[0] == '-' {
		minus = 1
	}
	digits := uint64(b[minus] - '0')
	if digits > 9 {
		return 0, 0
	}
	i := minus + 1
	for ; i < 15 && IsDigit(b[i]); i++ {
		if digits == 0 {
			return 0, 0
		}
		digits = 10*digits + uint64(b[i]-'0')
	}
	if i >= 15 {
		return 0, 0
	}
	sign := uint64(minus) << 63
	if int(b[i]) != mark {
		return signed(float64(int64(digits)), sign), int(i)
	}
	fraction, places := eightDigits(binary.LittleEndian.Uint64(b[i+1:]))
	if places == 0 {
		return 0, 0
	}
	if places < 8 && i <= 8 { // Both sides of the division are exact.
		scale := powersOfTen[places]
		return signed(float64(int64(digits*scale+fraction))/float64(int64(scale)), sign), int(i + 1 + places)
	}
	if x, places = longFraction(digits, i-minus, b[i+1:]); places == 0 {
		return 0, 0
	}
	return signed(x, sign), int(i + 1 + places)
}

func signed(x float64, sign uint64) float64 { return math.Float64frombits(math.Float64bits(x) | sign) }

// longFraction adds the decimal places that start b to a whole number of so many digits, up to 19 digits in all.
func longFraction(digits uint64, count uint, b []byte) (x float64, places uint) {
	if digits == 0 {
		count = 0
	}
	for more := uint(8); more == 8; {
		var value uint64
		value, more = eightDigits(binary.LittleEndian.Uint64(b[places:]))
		if places += more; count+places > 19 {
			return 0, 0
		}
		digits = digits*powersOfTen[more] + value
	}
	return quotient(digits, powersOfTen[places]), places
}

// quotient is a/b, correctly rounded: 62 bits of it, and one more if anything remains.
func quotient(a, b uint64) float64 {
	shiftA, shiftB := bits.LeadingZeros64(a), bits.LeadingZeros64(b)
	a, b = a<<shiftA, b<<shiftB
	q, remainder := bits.Div64(a>>2, a<<62, b)
	return float64(int64(q|min(remainder, 1))) * math.Float64frombits(uint64(1023-62+shiftB-shiftA)<<52)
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

// NumberLength returns the length of the JSON number that starts b, or 0.
func NumberLength(b []byte) int {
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
		for i < len(b) && IsDigit(b[i]) {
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

// IsDigit reports whether c is 0 to 9.
func IsDigit(c byte) bool { return c-'0' <= 9 }
