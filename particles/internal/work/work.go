// Package work gives one step of the sampler its scratch memory, its cores and its undo log.
//
// A [Space] comes from a pool, so an idle posterior holds no scratch memory and a step in the steady
// state allocates nothing. All that a Space hands out is on one stack:
//
//	defer w.Release(w.Mark())
//
// frees whatever is taken after it. A function that returns scratch memory leaves that to its caller.
package work

import (
	"context"
	"slices"
	"sync"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
)

// A Space is the workspace of one step. It is for one goroutine.
type Space struct {
	ctx      context.Context
	top      Mark
	floats   []float64
	objects  []any // Pointers. Those below top are in use.
	copies   Undo
	parallel parallel
}

// A Mark is a height of a Space's stack.
type Mark struct{ floats, objects, copies int }

var spaces = sync.Pool{New: func() any { return new(Space) }}

// Run calls step with an empty Space. It returns the error with which the step was aborted, if any.
func Run(ctx context.Context, step func(*Space)) (err error) {
	w := spaces.Get().(*Space)
	w.ctx, w.top = ctx, Mark{}
	defer func() {
		switch r := recover().(type) {
		case nil:
		case abort:
			err = r.err
		default:
			panic(r)
		}
		w.ctx = nil
		clear(w.copies[:cap(w.copies)])
		spaces.Put(w)
	}()
	step(w)
	return nil
}

type abort struct{ err error }

// AbortOn ends the step if err is not nil, and [Run] returns it. It is for what no numerical code can
// act on: cancellation, a store's error, or a panic in a loss.
func AbortOn(err error) {
	if err != nil {
		panic(abort{err})
	}
}

// Context returns the step's context.
func (w *Space) Context() context.Context { return w.ctx }

// Mark returns the height of the stack.
func (w *Space) Mark() Mark { return w.top }

// Release frees all that was taken since the mark.
func (w *Space) Release(m Mark) { w.top = m }

// Take returns n values, aligned for vector code. They are left over from earlier use.
func (w *Space) Take(n int) []float64 {
	const lineValues, leastChunk = 8, 1 << 16
	from := w.top.floats
	w.top.floats += (n + lineValues - 1) / lineValues * lineValues
	if w.top.floats > len(w.floats) { // Slices in use keep the old chunk alive.
		w.floats = vec.Make(num.Pad(max(2*w.top.floats, leastChunk)))
	}
	return w.floats[from : from+n : from+n]
}

// Zeros returns n zeros.
func (w *Space) Zeros(n int) []float64 {
	s := w.Take(n)
	clear(s)
	return s
}

// Clone returns a copy of x.
func (w *Space) Clone(x []float64) []float64 {
	s := w.Take(len(x))
	copy(s, x)
	return s
}

// Ints returns n integers. They are left over from earlier use.
func (w *Space) Ints(n int) []int {
	room := Reuse[[]int](w)
	*room = slices.Grow((*room)[:0], n)[:n]
	return *room
}

// New returns a pointer to a copy of value. Unlike the built-in new, it allocates nothing once the
// Space is warm, even if the pointer goes into an interface.
func New[T any](w *Space, value T) *T {
	p := Reuse[T](w)
	*p = value
	return p
}

// Reuse returns a T as its last user left it, such as a buffer that keeps its capacity.
func Reuse[T any](w *Space) *T {
	top := w.top.objects
	w.top.objects++
	for i := top; ; i++ {
		if i == len(w.objects) {
			w.objects = append(w.objects, new(T))
		}
		if p, ok := w.objects[i].(*T); ok {
			w.objects[top], w.objects[i] = w.objects[i], w.objects[top]
			return p
		}
	}
}
