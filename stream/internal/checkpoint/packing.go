package checkpoint

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
)

// A segment of history is segmentRows rows of float64s. It is stored column by column, each in the shortest of these
// forms, and without loss. Most measurements were decimals before they were floats, which no general compressor can
// exploit (Afroozeh, Kuffo and Boncz 2023, "ALP").
//
//	packed = number of columns (uvarint), the columns, and a zero if its length would otherwise be that of plain rows
//	column = form (1 byte), then for each row:
//	  0 to maxDecimals  twice the change in round(value × 10^form), as a varint; plus 1 if another
//	                    follows, with what the value's bits differ by from that decimal's
//	  bitChanges        the change in its bits, as a varint
//	  plainBits         its 8 bytes
const (
	segmentRows = 4096
	columnBytes = 8 * segmentRows

	maxDecimals = 9
	bitChanges  = 254
	plainBits   = 255

	sampleRuns, runRows = 4, 16 // A column's form is chosen on so many runs of rows.
)

var forms = []byte{0, 1, 2, 3, 4, 5, 6, 7, 8, maxDecimals, bitChanges}

func isPlain(segment []byte) bool { return len(segment)%columnBytes == 0 }

// pack returns the stored form of a segment, which is the segment itself if that is no longer.
func pack(segment []byte) []byte {
	columns := len(segment) / columnBytes
	packed := binary.AppendUvarint(make([]byte, 0, len(segment)/2), uint64(columns))
	var bits [segmentRows]uint64
	for j := range columns {
		for i := range bits {
			bits[i] = binary.LittleEndian.Uint64(segment[8*(i*columns+j):])
		}
		packed = appendColumn(packed, bits[:])
	}
	if isPlain(packed) {
		packed = append(packed, 0)
	}
	if len(packed) >= len(segment) {
		return segment
	}
	return packed
}

func appendColumn(dst []byte, bits []uint64) []byte {
	start := len(dst)
	sample := make([]uint64, 0, sampleRuns*runRows)
	for run := range slices.Chunk(bits, segmentRows/sampleRuns) {
		sample = append(sample, run[:runRows]...)
	}
	best, least := byte(bitChanges), math.MaxInt
	for _, form := range forms {
		if dst = appendChanges(dst[:start], sample, form); len(dst) < least {
			best, least = form, len(dst)
		}
	}
	dst = appendChanges(dst[:start], bits, best)
	if len(dst)-start > columnBytes {
		dst = append(dst[:start], plainBits)
		for _, b := range bits {
			dst = binary.LittleEndian.AppendUint64(dst, b)
		}
	}
	return dst
}

func appendChanges(dst []byte, bits []uint64, form byte) []byte {
	dst = append(dst, form)
	scale, last := math.Pow10(int(form)), int64(0)
	for _, b := range bits {
		if form == bitChanges {
			dst, last = binary.AppendVarint(dst, int64(b)-last), int64(b)
			continue
		}
		whole := last
		if scaled := math.RoundToEven(math.Float64frombits(b) * scale); math.Abs(scaled) <= 1<<53 {
			whole = int64(scaled)
		}
		if rest := int64(b - math.Float64bits(float64(whole)/scale)); rest == 0 {
			dst = binary.AppendVarint(dst, 2*(whole-last))
		} else {
			dst = binary.AppendVarint(binary.AppendVarint(dst, 2*(whole-last)+1), rest)
		}
		last = whole
	}
	return dst
}

// A columnReader reads the values of one column, as bits.
type columnReader struct {
	data      []byte
	malformed bool

	form  byte
	scale float64
	last  int64
}

func (r *columnReader) varint() int64 {
	x, n := binary.Varint(r.data)
	r.data, r.malformed = r.data[max(n, 0):], r.malformed || n <= 0
	return x
}

func (r *columnReader) next() (bits uint64) {
	switch {
	case r.form <= maxDecimals:
		change := r.varint()
		r.last += change >> 1
		if bits = math.Float64bits(float64(r.last) / r.scale); change&1 == 1 {
			bits += uint64(r.varint())
		}
	case r.form == bitChanges:
		r.last += r.varint()
		bits = uint64(r.last)
	case len(r.data) >= 8:
		bits, r.data = binary.LittleEndian.Uint64(r.data), r.data[8:]
	default:
		r.malformed = true
	}
	return bits
}

var errMalformed = errors.New("a packed segment is malformed")

// unpack appends a stored segment's rows to dst[:0], which must not overlap it.
func unpack(dst, stored []byte) ([]byte, error) {
	if isPlain(stored) {
		return append(dst[:0], stored...), nil
	}
	count, n := binary.Uvarint(stored)
	if n <= 0 || count > uint64(len(stored)/segmentRows) {
		return nil, errMalformed
	}
	columns, rest := int(count), stored[n:]
	dst = slices.Grow(dst[:0], columns*columnBytes)[:columns*columnBytes]
	for j := range columns {
		if len(rest) == 0 {
			return nil, errMalformed
		}
		r := columnReader{data: rest[1:], form: rest[0], scale: math.Pow10(int(rest[0]))}
		for i := range segmentRows {
			binary.LittleEndian.PutUint64(dst[8*(i*columns+j):], r.next())
		}
		if rest = r.data; r.malformed {
			return nil, errMalformed
		}
	}
	return dst, nil
}
