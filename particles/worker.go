package particles

import (
	"context"
	"math/rand/v2"
	"sync"

	"example.com/gibbs/internal/vec"
)

// A worker does one step for a posterior. It owns the scratch memory, so that an
// idle posterior holds none.
type worker struct {
	*Posterior
	arena
	ctx     context.Context
	rng     rand.Rand // Draws from the state's source.
	crew    crew
	summing summing
	mapping mapping
	forming forming
	start   backup // The state when the step began.
	parents []int  // Of each particle, while resampling.
	segment []byte // The last segment read.
}

var workers = sync.Pool{New: func() any { return new(worker) }}

// An abort carries an error from deep in the numerical code up to inspect.
type abort struct{ err error }

func must(err error) {
	if err != nil {
		panic(abort{err})
	}
}

// inspect runs a step that changes nothing.
func (p *Posterior) inspect(ctx context.Context, step func(*worker)) (err error) {
	w := workers.Get().(*worker)
	w.Posterior, w.ctx, w.rng, w.used = p, ctx, *rand.New(&p.source), 0
	defer func() {
		switch r := recover().(type) {
		case nil:
		case abort:
			err = r.err
		default:
			panic(r)
		}
		w.Posterior, w.ctx, w.rng = nil, nil, rand.Rand{}
		workers.Put(w)
	}()
	step(w)
	return nil
}

// transact runs a step that changes the state, and undoes it if it aborts.
func (p *Posterior) transact(ctx context.Context, step func(*worker)) error {
	return p.inspect(ctx, func(w *worker) {
		w.start = w.backup()
		done := false
		defer func() {
			if !done {
				w.rollBack(&w.start)
			}
			w.start = backup{}
		}()
		step(w)
		done = true
	})
}

// An arena hands out scratch memory as a stack: defer release(used) frees all
// that is taken afterwards.
type arena struct {
	chunk []float64
	used  int
}

// floats returns n zeros, aligned for vector code.
func (a *arena) floats(n int) []float64 {
	s := a.take(n)
	clear(s)
	return s
}

func (a *arena) clone(x []float64) []float64 {
	s := a.take(len(x))
	copy(s, x)
	return s
}

func (a *arena) matrix(n, d int) matrix { return matrix{Values: a.floats(n * d), N: n} }

func (a *arena) release(used int) { a.used = used }

// take returns n values left over from earlier use.
func (a *arena) take(n int) []float64 {
	from := a.used
	a.used += (n + 7) &^ 7
	if a.used > len(a.chunk) { // Slices in use keep the old chunk alive.
		a.chunk = vec.Make(padded(max(2*a.used, 1<<16)))
	}
	return a.chunk[from : from+n : from+n]
}

// mix is the SplitMix64 finaliser: it turns a counter into random bits.
func mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// uniform turns random bits into a number in (0, 1].
func uniform(bits uint64) float64 { return float64(int64(bits>>11)+1) * 0x1p-53 }
