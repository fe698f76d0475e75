package particles

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"sync"

	"example.com/gibbs/particles/loss"
)

const (
	segmentRows = 4096
	recentRows  = 1024 // Rows that stay in memory after their segment is sealed.
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// history is the log of admitted rows: sealed segments in a store, then a tail in memory.
type history struct {
	store  Store       // Nil if rows are never read again.
	memory memoryStore // The store, if the config names none.
	stride int

	sealed    int64    // segments sealed so far
	checksums []uint32 // of the last of those, which are not yet deleted
	tail      []float64
	tailFrom  int64   // the number of the tail's first row
	tailTo    int64   // one past that of its last
	count     int64   // observations admitted
	clock     float64 // under forgetting, the largest clock so far
}

func newHistory(s *setup) history {
	h := history{stride: s.stride}
	if s.needsHistory() {
		if h.store = s.cfg.History; h.store == nil {
			h.memory = memoryStore{}
			h.store = h.memory
		}
	}
	return h
}

// rows returns the number of rows admitted.
func (h *history) rows() int64 { return h.tailTo }

// oldest returns the first segment that is not deleted.
func (h *history) oldest() int64 { return h.sealed - int64(len(h.checksums)) }

// open returns the rows from this number on, which must lie in the tail.
func (h *history) open(from int64) loss.Rows {
	return loss.Rows{Values: h.tail[int(from-h.tailFrom)*h.stride:], Stride: h.stride}
}

// recent returns up to n of the last rows, for n no more than recentRows.
func (h *history) recent(n int64) loss.Rows { return h.open(max(0, h.rows()-n)) }

// append logs rows as observed, and under forgetting stamps each with its clock.
func (h *history) append(s *setup, rows loss.Rows) {
	if !s.forgets() && s.bundler == nil {
		h.tail = append(h.tail, rows.Values...)
		h.tailTo += int64(rows.Len())
		h.count = h.tailTo
		return
	}
	for i := range rows.Len() {
		row, first := rows.Row(i), h.rows() == 0
		count := s.observations(row)
		h.tail = append(h.tail, row[:s.facts.Fields]...)
		h.tailTo, h.count = h.tailTo+1, h.count+int64(count)
		switch {
		case s.cfg.Timed: // A late row counts as new, so that one row dated ahead cannot silence the rest.
			if time := row[len(row)-1]; first || time > h.clock {
				h.clock = time
			}
			h.tail = append(h.tail, h.clock)
		case s.forgets():
			h.clock = float64(h.count)
			h.tail = append(h.tail, h.clock-s.bundleAge(count))
		}
	}
}

var segmentBuffers = sync.Pool{New: func() any { return new([]byte) }}

// seal stores the segment that the absorbed rows have filled, if any, and deletes
// those before the first row in use.
func (h *history) seal(ctx context.Context, first, absorbed int64) error {
	if end := (h.sealed + 1) * segmentRows; absorbed >= end {
		if h.store != nil {
			buffer := segmentBuffers.Get().(*[]byte)
			defer segmentBuffers.Put(buffer)
			*buffer = appendFloats((*buffer)[:0], h.open(end-segmentRows).Slice(0, segmentRows).Values)
			if err := h.store.Put(ctx, h.sealed, *buffer); err != nil {
				return fmt.Errorf("storing history segment %d: %w", h.sealed, err)
			}
			h.checksums = append(h.checksums, crc32.Checksum(*buffer, castagnoli))
		}
		h.sealed++
		h.tail, h.tailFrom = h.tail[:copy(h.tail, h.open(end-recentRows).Values)], end-recentRows
	}
	for len(h.checksums) > 0 && h.oldest() < first/segmentRows {
		if err := h.store.Delete(ctx, h.oldest()); err != nil {
			return fmt.Errorf("deleting history segment %d: %w", h.oldest(), err)
		}
		h.checksums = h.checksums[1:]
	}
	return nil
}

// scan visits the logged rows [from, to) in order, a segment at a time, weighted
// as at clock. It passes over a lost segment, and marks the state unverified.
func (w *worker) scan(from, to int64, clock float64, visit func(first int64, rows loss.Rows)) {
	for from < to {
		used, index := w.used, from/segmentRows
		end := min(to, (index+1)*segmentRows)
		if from >= w.log.tailFrom {
			visit(from, w.weighted(w.log.open(from).Slice(0, int(end-from)), clock))
		} else if rows, ok := w.readSegment(index); ok {
			visit(from, w.weighted(rows.Slice(int(from%segmentRows), int(end-index*segmentRows)), clock))
		} else {
			w.lostUntil = max(w.lostUntil, end)
		}
		w.release(used)
		from = end
	}
}

func (w *worker) readSegment(index int64) (rows loss.Rows, ok bool) {
	data, err := w.log.store.Get(w.ctx, index, w.segment)
	if errors.Is(err, ErrLost) {
		return rows, false
	} else if err != nil {
		must(fmt.Errorf("reading history segment %d: %w", index, err))
	}
	w.segment = data
	if len(data) != 8*segmentRows*w.stride || crc32.Checksum(data, castagnoli) != w.log.checksums[index-w.log.oldest()] {
		return rows, false
	}
	rows = loss.Rows{Values: w.take(segmentRows * w.stride), Stride: w.stride}
	decodeFloats(rows.Values, data)
	return rows, true
}

// appendFloats packs values as little-endian float64s.
func appendFloats(data []byte, values []float64) []byte {
	at := len(data)
	data = slices.Grow(data, 8*len(values))[:at+8*len(values)]
	for i, v := range values {
		binary.LittleEndian.PutUint64(data[at+8*i:], math.Float64bits(v))
	}
	return data
}

func decodeFloats(values []float64, data []byte) {
	for i := range values {
		values[i] = math.Float64frombits(binary.LittleEndian.Uint64(data[8*i:]))
	}
}
