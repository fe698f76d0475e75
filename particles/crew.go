package particles

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/loss"
)

// ErrPanic is matched by the error that replaces a panic in a loss.
var ErrPanic = errors.New("the loss panicked")

const (
	partRows = 1024    // Rows in one task, where there are too few tiles to share out.
	shareAt  = 1 << 22 // Multiply-adds from which other cores are worth waking.
)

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

// A crew sums a loss on several cores. The tasks, and the order in which their
// results are added, depend only on the size of the job.
type crew struct {
	ctx     context.Context
	loss    loss.Loss
	theta   tiles
	rows    loss.Rows
	parts   int
	sums    []float64 // one run of theta.n per part
	next    atomic.Int64
	failure atomic.Pointer[error]
	helpers sync.WaitGroup
	help    func() // Bound once, so that starting a helper allocates nothing.
}

// sumRows adds to dst the weighted loss of each point over rows.
func (w *worker) sumRows(dst []float64, theta tiles, rows loss.Rows) {
	if rows.Len() == 0 {
		return
	}
	defer w.release(w.used)
	c := &w.crew
	c.ctx, c.loss, c.theta, c.rows, c.parts = w.ctx, w.cfg.Loss, theta, rows, 1
	if theta.count() < 8 {
		c.parts = (rows.Len() + partRows - 1) / partRows
	}
	c.sums = w.floats(c.parts * theta.n)
	c.next.Store(0)
	if theta.n*rows.Len()*(w.d+8) >= shareAt {
		if c.help == nil {
			c.help = func() { c.work(); c.helpers.Done() }
		}
		for range min(runtime.GOMAXPROCS(0), c.parts*theta.count()) - 1 {
			c.helpers.Add(1)
			go c.help()
		}
	}
	c.work()
	c.helpers.Wait()
	if err := c.failure.Swap(nil); err != nil {
		must(*err)
	}
	for part := range c.parts {
		vec.Add(dst, dst, c.sums[part*theta.n:][:theta.n])
	}
}

func (c *crew) work() {
	for {
		task := int(c.next.Add(1)) - 1
		if task >= c.parts*c.theta.count() {
			return
		}
		if err := c.do(task/c.theta.count(), task%c.theta.count()); err != nil {
			c.failure.Store(new(err))
			return
		}
	}
}

func (c *crew) do(part, k int) error {
	tile, from := c.theta.tile(k)
	rows := c.rows.Slice(part*c.rows.Len()/c.parts, (part+1)*c.rows.Len()/c.parts)
	if err := c.ctx.Err(); err != nil {
		return err
	}
	return guarded(func() { c.loss.Sum(c.sums[part*c.theta.n+from:][:tile.N], tile, rows) })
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
