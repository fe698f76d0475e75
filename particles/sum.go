package particles

import (
	"errors"
	"fmt"

	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/loss"
)

// ErrPanic is matched by the error that replaces a panic in a loss.
var ErrPanic = errors.New("the loss panicked")

// partRows is the number of rows in one task, where there are too few tiles to share out.
const partRows = 1024

// tiles holds parameter values in the layout that losses read: tile after tile.
type tiles struct {
	values []float64
	n, d   int
}

func (t tiles) count() int { return (t.n + loss.Tile - 1) / loss.Tile }

// tile returns tile k, and the index of its first point.
func (t tiles) tile(k int) (loss.Points, int) {
	from := k * loss.Tile
	to := min(from+loss.Tile, t.n)
	return loss.Points{Values: t.values[from*t.d : to*t.d], N: to - from}, from
}

// constrain returns the parameter values at the coordinates u.
func (w *worker) constrain(u matrix) tiles {
	t := tiles{w.take(len(u.Values)), u.N, w.d}
	for k := range t.count() {
		tile, from := t.tile(k)
		for j := range w.d {
			w.constrainParameter(j, tile.Parameter(j), u.Parameter(j)[from:from+tile.N])
		}
	}
	return t
}

func (s *setup) constrainParameter(j int, x, u []float64) {
	if s.cfg.Hypotheses != nil {
		copy(x, u)
	} else {
		s.cfg.Priors[j].Constrain(x, u)
	}
}

// summing is the job of summing a loss: a task is one tile on one part of the rows.
type summing struct {
	loss  loss.Loss
	theta tiles
	rows  loss.Rows
	parts int
	sums  []float64 // one run of theta.n per part
}

// sumRows adds to dst the weighted loss of each point over rows.
func (w *worker) sumRows(dst []float64, theta tiles, rows loss.Rows) {
	if rows.Len() == 0 {
		return
	}
	defer w.release(w.used)
	parts := 1
	if theta.count() < 8 {
		parts = (rows.Len() + partRows - 1) / partRows
	}
	w.summing = summing{w.cfg.Loss, theta, rows, parts, w.floats(parts * theta.n)}
	w.share(&w.summing, parts*theta.count(), theta.n*rows.Len()*(w.d+8))
	for part := range parts {
		vec.Add(dst, dst, w.summing.sums[part*theta.n:][:theta.n])
	}
}

func (s *summing) do(task int) error {
	part := task / s.theta.count()
	tile, from := s.theta.tile(task % s.theta.count())
	rows := s.rows.Slice(part*s.rows.Len()/s.parts, (part+1)*s.rows.Len()/s.parts)
	return guarded(func() { s.loss.Sum(s.sums[part*s.theta.n+from:][:tile.N], tile, rows) })
}

// each returns the loss of every point of one tile on every row.
func (w *worker) each(theta tiles, rows loss.Rows) []float64 {
	tile, _ := theta.tile(0)
	dst := w.take(tile.N * rows.Len())
	must(guarded(func() { w.cfg.Loss.Each(dst, tile, rows) }))
	return dst
}

// guarded calls into a loss, which may be a user's code.
func guarded(call func()) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("%w: %v", ErrPanic, r)
		}
	}()
	call()
	return nil
}
