package work

import (
	"context"
	"sync"
	"sync/atomic"

	"example.com/gibbs/internal/cores"
)

// parallelCost is the number of multiply-adds from which other cores are worth waking.
const parallelCost = 1 << 20

// A Job is work in numbered tasks that may run at the same time. How it is cut must depend only on
// its size, so that the number of cores changes no result. A task must not use the Space.
type Job interface{ Do(task int) error }

// Parallel does every task of a job that costs about so many multiply-adds. It aborts the step if a
// task fails, or if the context ends.
func (w *Space) Parallel(job Job, tasks, cost int) {
	p := &w.parallel
	p.ctx, p.job, p.tasks = w.ctx, job, tasks
	p.next.Store(0)
	if cost >= parallelCost {
		if p.help == nil {
			p.help = func() { p.work(); p.helpers.Done() }
		}
		for range min(cores.Count(), tasks) - 1 {
			p.helpers.Add(1)
			go p.help()
		}
	}
	p.work()
	p.helpers.Wait()
	if err := p.failure.Swap(nil); err != nil {
		AbortOn(*err)
	}
}

type parallel struct {
	ctx     context.Context
	job     Job
	tasks   int
	next    atomic.Int64
	failure atomic.Pointer[error]
	helpers sync.WaitGroup
	help    func() // Bound once, so that starting a helper allocates nothing.
}

func (p *parallel) work() {
	for task := p.take(); task < p.tasks; task = p.take() {
		err := p.ctx.Err()
		if err == nil {
			err = p.job.Do(task)
		}
		if err != nil {
			p.failure.Store(new(err))
			return
		}
	}
}

func (p *parallel) take() int { return int(p.next.Add(1)) - 1 }
