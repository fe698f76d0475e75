package past

import (
	"encoding/binary"
	"slices"
	"unsafe"
)

// AppendFloats packs values as little-endian float64s.
func AppendFloats(data []byte, values []float64) []byte {
	at := len(data)
	data = append(data, memoryOf(values)...)
	swapIfBigEndian(data[at:])
	return data
}

// DecodeFloats fills values from what AppendFloats packed, which may lie in their own memory.
func DecodeFloats(values []float64, data []byte) {
	copy(memoryOf(values), data[:8*len(values)])
	swapIfBigEndian(memoryOf(values))
}

func memoryOf(values []float64) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), 8*len(values))
}

func swapIfBigEndian(data []byte) {
	if binary.NativeEndian.Uint16([]byte{0, 1}) == 1 {
		for value := range slices.Chunk(data, 8) {
			slices.Reverse(value)
		}
	}
}
