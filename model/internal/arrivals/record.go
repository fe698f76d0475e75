package arrivals

import (
	"encoding/binary"
	"errors"
	"maps"
	"slices"
)

// A Record says how many rows some consecutive messages added to each key.
type Record struct {
	Sequence    uint64           // Of the first message.
	First, Last int64            // When the first and the last were stored, in Unix microseconds.
	Rows        map[uint64]int64 // By the key's id. A negative count takes back rows of an earlier record.
}

// A page is records end to end, and then zeros. Each is in varints, and relative to the one before:
//
//	record = number of keys, change in Sequence, change in First, Last − First, the keys in order of id
//	key    = twice the change in id; plus 1 if its rows follow, and are not just 1
type page struct {
	data []byte
	last Record // Without its rows.
}

// recordKeys is the most keys in a stored record, so that any fits a page.
const recordKeys = 1024

// with returns the page with a record of these keys added. It may share p's memory.
func (p page) with(r Record, ids []uint64) page {
	data := binary.AppendUvarint(p.data, uint64(len(ids)))
	for _, x := range []int64{int64(r.Sequence - p.last.Sequence), r.First - p.last.First, r.Last - r.First} {
		data = binary.AppendVarint(data, x)
	}
	var before uint64
	for _, id := range ids {
		if rows := r.Rows[id]; rows == 1 {
			data = binary.AppendUvarint(data, 2*(id-before))
		} else {
			data = binary.AppendVarint(binary.AppendUvarint(data, 2*(id-before)+1), rows)
		}
		before = id
	}
	r.Rows = nil
	return page{data, r}
}

// parts returns the ids of each stored record that r takes.
func (r Record) parts() [][]uint64 {
	return slices.Collect(slices.Chunk(slices.Sorted(maps.Keys(r.Rows)), recordKeys))
}

var errMalformed = errors.New("the record of arrivals is malformed")

// decode returns the records of a page.
func decode(data []byte) (records []Record, err error) {
	unsigned := func() uint64 {
		x, n := binary.Uvarint(data)
		if n <= 0 {
			err = errMalformed
			return 0
		}
		data = data[n:]
		return x
	}
	signed := func() int64 {
		x := unsigned()
		return int64(x>>1) ^ -int64(x&1)
	}
	for r := (Record{}); err == nil && len(data) > 0 && data[0] != 0; records = append(records, r) {
		keys := min(unsigned(), recordKeys)
		r.Sequence += uint64(signed())
		r.First += signed()
		r.Last, r.Rows = r.First+signed(), make(map[uint64]int64, keys)
		var id uint64
		for range keys {
			change := unsigned()
			id += change / 2
			if r.Rows[id] = 1; change%2 == 1 {
				r.Rows[id] = signed()
			}
		}
	}
	return records, err
}
