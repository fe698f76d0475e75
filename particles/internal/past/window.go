package past

import (
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// inside reports whether a logged row is within a window with this edge.
func (s *Schema) inside(rows loss.Rows, i int, edge float64) bool {
	return s.Window == 0 || s.ClockOf(rows, i) > edge
}

// Within returns the logged rows that are within a window with this edge. Late rows may lie anywhere.
func (s *Schema) Within(w *work.Space, rows loss.Rows, edge float64) loss.Rows {
	if s.Window == 0 {
		return rows
	}
	for i := range rows.Len() {
		if s.inside(rows, i, edge) {
			continue
		}
		kept := append(w.Take(len(rows.Values))[:0], rows.Slice(0, i).Values...)
		for ; i < rows.Len(); i++ {
			if s.inside(rows, i, edge) {
				kept = append(kept, rows.Row(i)...)
			}
		}
		return loss.Rows{Values: kept, Stride: rows.Stride}
	}
	return rows
}

// Last returns those of the log's last n rows that are in the range, for n no more than RecentRows.
func (l *Logged) Last(w *work.Space, n int64) loss.Rows {
	return l.objective.Within(w, l.log.Recent(min(n, l.log.Len()-l.From)), l.Edge)
}

// Resample returns a new sample like r, of the rows in the range, and the number of the first of them.
func (l *Logged) Resample(w *work.Space, r *Reservoir) (sample Reservoir, first int64) {
	sample, first = NewReservoir(r.schema, r.seed), l.To
	l.scanAll(w, func(from int64, rows loss.Rows) bool {
		for i := range rows.Len() {
			if r.schema.inside(rows, i, l.Edge) {
				first = min(first, from+int64(i))
				sample.Offer(rows.Slice(i, i+1), from+int64(i))
			}
		}
		return true
	})
	return sample, first
}
