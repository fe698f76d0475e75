package past

import (
	"errors"
	"fmt"
	"math"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

// ErrPanic is matched by the error that replaces a panic in a loss.
var ErrPanic = errors.New("the loss panicked")

// partRows is the number of rows in one task, where there are too few tiles to share among the cores.
const partRows = 1024

// An Objective evaluates a loss at points in the unconstrained coordinates of its priors.
// A panic in the loss aborts the step with [ErrPanic].
type Objective struct {
	Schema
	Loss       loss.Loss
	Facts      loss.Facts
	Sufficient loss.Sufficient // Nil if the loss has no sufficient statistic.
	Priors     []prior.Prior   // Nil if the coordinates are the parameters themselves.
	Faults     *Faults

	flat   bool // The loss is a classifier's, and 0 past this margin.
	margin float64
}

// Faults record what has gone wrong in sums of the loss.
type Faults struct {
	Undefined int64 // Times that a potential was NaN at a point.
	LostUntil int64 // A scan has missed rows before this row number.
}

// NewObjective returns an objective that records its faults in faults.
func NewObjective(l loss.Loss, priors []prior.Prior, schema Schema, faults *Faults) *Objective {
	sufficient, _ := l.(loss.Sufficient)
	o := &Objective{Schema: schema, Loss: l, Facts: l.Facts(), Sufficient: sufficient, Priors: priors, Faults: faults}
	if link, ok := loss.LinkOf(l); ok {
		o.margin, o.flat = link.Margin()
	}
	return o
}

// Tiles holds parameter values in the layout that losses read: tile after tile.
type Tiles struct {
	Values []float64
	N      int // Points.
}

func (t Tiles) count() int { return (t.N + loss.Tile - 1) / loss.Tile }

// tile returns tile k, and the index of its first point.
func (t Tiles) tile(k int) (loss.Points, int) {
	from, d := k*loss.Tile, len(t.Values)/t.N
	to := min(from+loss.Tile, t.N)
	return loss.Points{Values: t.Values[from*d : to*d], N: to - from}, from
}

// untiled returns a copy with each parameter's values in one piece.
func (t Tiles) untiled(w *work.Space) loss.Points {
	points := w.PointsLike(loss.Points(t))
	for k := range t.count() {
		tile, from := t.tile(k)
		for j := range work.Dim(points) {
			copy(points.Parameter(j)[from:], tile.Parameter(j))
		}
	}
	return points
}

// Constrain returns the parameter values at the coordinates u.
func (o *Objective) Constrain(w *work.Space, u loss.Points) Tiles {
	t := Tiles{w.Take(len(u.Values)), u.N}
	for k := range t.count() {
		tile, from := t.tile(k)
		for j := range o.Facts.Parameters {
			o.ConstrainParameter(j, tile.Parameter(j), u.Parameter(j)[from:from+tile.N])
		}
	}
	return t
}

// ConstrainParameter sets x to the values of parameter j at its coordinates u.
func (o *Objective) ConstrainParameter(j int, x, u []float64) {
	if o.Priors == nil {
		copy(x, u)
	} else {
		o.Priors[j].Constrain(x, u)
	}
}

// AddRows adds to dst the weighted loss of each point over rows.
func (o *Objective) AddRows(w *work.Space, dst []float64, theta Tiles, rows loss.Rows) {
	if rows.Len() == 0 || o.addUndecided(w, dst, theta, rows) {
		return
	}
	defer w.Release(w.Mark())
	parts := 1
	if theta.count() < 8 {
		parts = (rows.Len() + partRows - 1) / partRows
	}
	job := work.New(w, sumJob{o.Loss, theta, rows, parts, w.Zeros(parts * theta.N)})
	w.Parallel(job, parts*theta.count(), theta.N*rows.Len()*(o.Facts.Parameters+8))
	for part := range parts {
		vec.Add(dst, dst, job.sums[part*theta.N:][:theta.N])
	}
}

// A sumJob has one task for each tile and each part of the rows.
type sumJob struct {
	loss  loss.Loss
	theta Tiles
	rows  loss.Rows
	parts int
	sums  []float64 // theta.N values for each part.
}

func (s *sumJob) Do(task int) error {
	part := task / s.theta.count()
	tile, from := s.theta.tile(task % s.theta.count())
	rows := s.rows.Slice(part*s.rows.Len()/s.parts, (part+1)*s.rows.Len()/s.parts)
	return Guard(func() { s.loss.Sum(s.sums[part*s.theta.N+from:][:tile.N], tile, rows) })
}

// AddStatistic adds to dst the loss of each point over the rows behind a sufficient statistic.
func (o *Objective) AddStatistic(dst []float64, theta Tiles, statistic []float64) {
	for k := range theta.count() {
		tile, from := theta.tile(k)
		work.AbortOn(Guard(func() { o.Sufficient.SumStatistic(dst[from:from+tile.N], tile, statistic) }))
	}
}

// Summarise returns the sufficient statistic of some rows.
func (o *Objective) Summarise(w *work.Space, rows loss.Rows) []float64 {
	statistic := w.Zeros(o.Sufficient.StatisticSize())
	work.AbortOn(Guard(func() { o.Sufficient.Accumulate(statistic, rows) }))
	return statistic
}

// Each returns the loss of every point of one tile on every row, row after row.
func (o *Objective) Each(w *work.Space, theta Tiles, rows loss.Rows) []float64 {
	tile, _ := theta.tile(0)
	dst := w.Take(tile.N * rows.Len())
	work.AbortOn(Guard(func() { o.Loss.Each(dst, tile, rows) }))
	return dst
}

// RuleOutUndefined makes every sum that is not finite +Inf, which gives its point no weight, and records the NaNs.
func (o *Objective) RuleOutUndefined(sums []float64) {
	o.Faults.Undefined += num.ReplaceNonFinite(sums, math.Inf(1))
}

// Guard calls into a loss, which may be a user's code, and turns a panic into an error.
func Guard(call func()) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("%w: %v", ErrPanic, r)
		}
	}()
	call()
	return nil
}
