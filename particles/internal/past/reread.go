package past

import (
	"context"
	"errors"
	"fmt"

	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// Reread hands visit the logged rows from a number on, in order and unweighted. Its error matches [ErrLost] if any are lost.
func (l *Log) Reread(ctx context.Context, from int64, visit func(loss.Rows) error) error {
	var rows loss.Rows // A copy, so that visit runs outside the step that reads.
	for from < l.Len() {
		to, ok := min((from/SegmentRows+1)*SegmentRows, l.Len()), false
		err := work.Run(ctx, func(w *work.Space) {
			var read loss.Rows
			read, ok = l.read(w, from, to)
			rows = loss.Rows{Values: append(rows.Values[:0], read.Values...), Stride: read.Stride}
		})
		if err != nil {
			return err
		} else if !ok {
			return fmt.Errorf("history segment %d: %w", from/SegmentRows, ErrLost)
		}
		if err := visit(rows); err != nil {
			return err
		}
		from = to
	}
	return nil
}

// CopySegments puts the sealed segments in another store. One that is lost stays lost.
func (l *Log) CopySegments(ctx context.Context, to Store) (err error) {
	var data []byte
	for index := l.Oldest(); index < l.Sealed; index++ {
		if data, err = l.store.Get(ctx, index, data); err == nil {
			err = to.Put(ctx, index, data)
		}
		if err != nil && !errors.Is(err, ErrLost) {
			return err
		}
	}
	return nil
}

// Select appends to dst the given columns of each row.
func Select(dst []float64, rows loss.Rows, columns []int) []float64 {
	for i := range rows.Len() {
		row := rows.Row(i)
		for _, column := range columns {
			dst = append(dst, row[column])
		}
	}
	return dst
}

// Inherit makes l a copy of a log that has no store, with only the given columns.
func (l *Log) Inherit(old *Log, columns []int) {
	schema := l.schema
	*l = *old
	l.schema, l.Tail = schema, Select(nil, old.Since(old.TailFrom), columns)
}

// Inherit gives r the sample of another, with only the given columns. A row's priority follows from
// its number and the seed, so each takes the nearest earlier number under which r would have chosen it.
func (r *Reservoir) Inherit(old *Reservoir, columns []int) {
	rows := loss.Rows{Values: Select(nil, old.Rows, columns), Stride: len(columns)}
	r.Threshold = old.Threshold
	if r.rate != old.rate && rows.Len() > 0 { // Keep the chance of a row that is dated now.
		r.Threshold += (r.rate - old.rate) * r.schema.ClockOf(rows, rows.Len()-1)
	}
	for i, number := range old.Numbers {
		for r.seed != old.seed && number >= 0 && r.priority(rows, i, number) <= r.Threshold {
			number--
		}
		if number >= 0 {
			r.Rows.Values, r.Numbers = append(r.Rows.Values, rows.Row(i)...), append(r.Numbers, number)
		}
	}
}
