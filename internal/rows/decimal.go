package rows

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// DecimalSlack is how many bytes ShortDecimal may look at.
const DecimalSlack = 40

var (
	powersOfTen = [20]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19}
	signs       = [2]float64{1, -1}
	signedScale = [2]float64{1e8, -1e8}
)

// ShortDecimal reads [-]digits[mark digits], if that has no leading zero and is
// short enough for integer arithmetic, and returns its length, which is 0 for
// anything else. The result is correctly rounded, so it is strconv's, bit for bit.
// It is five times as fast as strconv on 6 digits, and twice on 17 (BenchmarkDecimal).
func ShortDecimal(b *[DecimalSlack]byte, mark int) (x float64, length int) {
	var minus uint
	if b[0] == '-' {
		minus = 1
	}
	whole, i := uint64(b[minus])-'0', minus+1
	if whole > 9 {
		return 0, 0
	}
	if IsDigit(b[i]) {
		more, count := eightDigits(wordAt(b, i))
		if whole == 0 {
			return 0, 0
		}
		for whole, i = whole*powersOfTen[count]+more, i+count; IsDigit(b[i]); i++ {
			if i == 14 {
				return 0, 0
			}
			whole = 10*whole + uint64(b[i]-'0')
		}
	}
	if i &= 15; int(b[i]) != mark {
		return signs[minus] * float64(int64(whole)), int(i)
	}
	word := wordAt(b, i+1)
	stops := nonDigits(word)
	if byte(stops) != 0 {
		return 0, 0
	}
	if stops == 0 || i > 7 {
		return longDecimal(b, minus, i, whole)
	}
	// With its fraction padded to eight places the number is an integer below 2⁵³, so only the division rounds.
	padded := whole*1e8 + valueOfDigits(word&((stops^(stops-1))>>8))
	return float64(int64(padded)) / signedScale[minus], int(i) + 1 + bits.TrailingZeros64(stops)/8
}

// longDecimal is ShortDecimal for up to 19 digits, given the whole part and the place of the mark.
func longDecimal(b *[DecimalSlack]byte, minus, mark uint, whole uint64) (x float64, length int) {
	first, places := eightDigits(wordAt(b, mark+1))
	second, some := eightDigits(wordAt(b, mark+9) | (uint64(places/8) - 1)) // After a word that is not full, all bits are set.
	third, more := eightDigits(wordAt(b, mark+17) | (uint64(some/8) - 1))
	if places += some + more; places+(mark-minus)*uint(min(whole, 1)) > 19 {
		return 0, 0
	}
	fraction := (first*powersOfTen[some]+second)*powersOfTen[more] + third
	return signs[minus] * quotient(whole*powersOfTen[places]+fraction, powersOfTen[places]), int(mark + 1 + places)
}

// quotient is a/b, correctly rounded: 62 bits of it, and one more if anything remains.
func quotient(a, b uint64) float64 {
	shiftA, shiftB := bits.LeadingZeros64(a), bits.LeadingZeros64(b)
	a, b = a<<shiftA, b<<shiftB
	q, remainder := bits.Div64(a>>2, a<<62, b)
	return float64(int64(q|min(remainder, 1))) * math.Float64frombits(uint64(1023-62+shiftB-shiftA)<<52)
}

// wordAt returns eight bytes of text, the first lowest, with each digit turned into its value.
func wordAt(b *[DecimalSlack]byte, i uint) uint64 {
	return binary.LittleEndian.Uint64(b[i&31:]) ^ 0x3030303030303030
}

// nonDigits sets the top bit of the first byte of a word that is no digit, and of none before it.
func nonDigits(word uint64) uint64 { return (word + 0x7676767676767676 | word) & 0x8080808080808080 }

// valueOfDigits reads a word of eight digits, by joining neighbours three times.
func valueOfDigits(word uint64) uint64 {
	word = word * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
	word = word * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
	return word * (10000<<32 + 1) >> 32
}

// eightDigits returns the value and count of the digits that start a word, without branching.
func eightDigits(word uint64) (value uint64, count uint) {
	count = uint(bits.TrailingZeros64(nonDigits(word))) / 8
	return valueOfDigits(word << (64 - 8*count)), count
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
