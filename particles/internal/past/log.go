package past

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"sync"

	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

const (
	SegmentRows = 4096 // Rows in a sealed segment.
	RecentRows  = 1024 // Rows that stay in memory after their segment is sealed.
)

// Castagnoli is the table of CRC-32C, the checksum of all that is stored.
var Castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A Log holds rows in order of arrival: sealed segments in a store, then a tail in memory.
// Each row is logged with its own time, however late it is.
type Log struct {
	schema *Schema
	store  Store // Nil if sealed rows are never read again.

	Sealed    int64     // Segments sealed so far.
	Checksums []uint32  // Of the last of those, which are not yet deleted.
	Tail      []float64 // The rows from TailFrom on.
	TailFrom  int64
	Count     int64   // Observations taken, with those of the late rows.
	Late      int64   // Rows that came too late to weigh anything, and are not logged.
	Clock     float64 // The largest clock of a logged row.
	Floor     float64 // A row dated before this is too late.
	Doubt
}

// NewLog returns an empty log. With a nil store it keeps only its tail.
func NewLog(schema *Schema, store Store) Log {
	return Log{schema: schema, store: store, Floor: math.Inf(-1)}
}

// Len returns the number of rows ever logged.
func (l *Log) Len() int64 { return l.TailFrom + int64(len(l.Tail)/l.schema.Stride) }

// Oldest returns the first segment that is not deleted.
func (l *Log) Oldest() int64 { return l.Sealed - int64(len(l.Checksums)) }

// Since returns the rows from this number on, which must lie in the tail.
func (l *Log) Since(from int64) loss.Rows {
	return loss.Rows{Values: l.Tail[int(from-l.TailFrom)*l.schema.Stride:], Stride: l.schema.Stride}
}

// Recent returns up to n of the last rows, for n no more than RecentRows.
func (l *Log) Recent(n int64) loss.Rows { return l.Since(max(0, l.Len()-n)) }

// Varies reports whether any of the recent rows differ in their fields.
func (l *Log) Varies() bool {
	rows, fields := l.Recent(RecentRows), l.schema.Fields
	for i := 1; i < rows.Len(); i++ {
		if !slices.Equal(rows.Row(i)[:fields], rows.Row(0)[:fields]) {
			return true
		}
	}
	return false
}

// MaxCount is the most observations in a log: a float64 counts exactly up to it.
const MaxCount = 1 << 53

// Room returns how many of these rows, from the first, the log can still count.
func (l *Log) Room(rows loss.Rows) int {
	if l.schema.Bundler == nil {
		return rows.Len()
	}
	left := float64(MaxCount - l.Count)
	for i := range rows.Len() {
		if left -= l.schema.Observations(rows.Row(i)); !(left >= 0) {
			return i
		}
	}
	return rows.Len()
}

// Append takes observed rows, and returns how many. It stops after one that is too late, so the rows that it
// logs are the first of those that it takes. It also stops after one in doubt, so that a reservoir always sees it so.
func (l *Log) Append(rows loss.Rows) (taken int) {
	s := l.schema
	if s.Clock == None && s.Bundler == nil { // The row is logged as it is observed.
		l.Tail, l.Count = append(l.Tail, rows.Values...), l.Count+int64(rows.Len())
		return rows.Len()
	}
	for i := range rows.Len() {
		row := rows.Row(i)
		count := s.Observations(row)
		l.Count += int64(count)
		switch {
		case s.Time != None:
			own := l.stamp(row[s.Time])
			if l.tooLate(own) {
				l.Late++
				return i + 1
			}
			if l.Tail = append(append(l.Tail, row[:s.Time]...), own); l.Doubted {
				return i + 1
			}
		case s.Clock != None:
			l.Clock = float64(l.Count)
			l.Tail = append(append(l.Tail, row...), l.Clock-s.bundleAge(count))
		default:
			l.Tail = append(l.Tail, row...)
		}
	}
	return rows.Len()
}

var segmentBuffers = sync.Pool{New: func() any { return new([]byte) }}

// Seal stores the segment that the rows in use have filled, if any, and deletes those before them.
// After an error it may be called again.
func (l *Log) Seal(ctx context.Context, inUse Range) error {
	if end := (l.Sealed + 1) * SegmentRows; inUse.To >= end {
		if l.store != nil {
			buffer := segmentBuffers.Get().(*[]byte)
			defer segmentBuffers.Put(buffer)
			*buffer = AppendFloats((*buffer)[:0], l.Since(end-SegmentRows).Slice(0, SegmentRows).Values)
			if err := l.store.Put(ctx, l.Sealed, *buffer); err != nil {
				return fmt.Errorf("storing history segment %d: %w", l.Sealed, err)
			}
			l.Checksums = append(l.Checksums, crc32.Checksum(*buffer, Castagnoli))
		}
		l.Sealed++
		l.Tail, l.TailFrom = l.Tail[:copy(l.Tail, l.Since(end-RecentRows).Values)], end-RecentRows
	}
	for len(l.Checksums) > 0 && l.Oldest() < inUse.From/SegmentRows {
		if err := l.store.Delete(ctx, l.Oldest()); err != nil {
			return fmt.Errorf("deleting history segment %d: %w", l.Oldest(), err)
		}
		l.Checksums = l.Checksums[1:]
	}
	return nil
}

// read returns the rows [from, to), which lie in one segment, or false if that is lost.
func (l *Log) read(w *work.Space, from, to int64) (rows loss.Rows, ok bool) {
	if from >= l.TailFrom {
		return l.Since(from).Slice(0, int(to-from)), true
	}
	index, rows := from/SegmentRows, loss.Rows{Values: w.Take(SegmentRows * l.schema.Stride), Stride: l.schema.Stride}
	data, err := l.store.Get(w.Context(), index, memoryOf(rows.Values)[:0])
	if errors.Is(err, ErrLost) {
		return rows, false
	} else if err != nil {
		work.AbortOn(fmt.Errorf("reading history segment %d: %w", index, err))
	}
	if len(data) != 8*SegmentRows*l.schema.Stride || crc32.Checksum(data, Castagnoli) != l.Checksums[index-l.Oldest()] {
		return rows, false
	}
	DecodeFloats(rows.Values, data)
	return rows.Slice(int(from-index*SegmentRows), int(to-index*SegmentRows)), true
}
