package particles

import (
	"context"
	"sync"
	"sync/atomic"

	"example.com/gibbs/internal/cores"
)

// shareAt is the number of multiply-adds from which other cores are worth waking.
const shareAt = 1 << 20

// A job is work in numbered tasks that may run at the same time. How it is cut
// depends only on its size, so that the number of cores changes no result.
type job interface{ do(task int) error }

// A crew does a job on several cores.
type crew struct {
	ctx     context.Context
	job     job
	tasks   int
	next    atomic.Int64
	failure atomic.Pointer[error]
	helpers sync.WaitGroup
	help    func() // Bound once, so that starting a helper allocates nothing.
}

// share does a job that costs about so many multiply-adds.
func (w *worker) share(j job, tasks, cost int) {
	c := &w.crew
	c.ctx, c.job, c.tasks = w.ctx, j, tasks
	c.next.Store(0)
	if cost >= shareAt {
		if c.help == nil {
			c.help = func() { c.work(); c.helpers.Done() }
		}
		for range min(cores.Count(), tasks) - 1 {
			c.helpers.Add(1)
			go c.help()
		}
	}
	c.work()
	c.helpers.Wait()
	if err := c.failure.Swap(nil); err != nil {
		must(*err)
	}
}

func (c *crew) work() {
	for task := c.take(); task < c.tasks; task = c.take() {
		err := c.ctx.Err()
		if err == nil {
			err = c.job.do(task)
		}
		if err != nil {
			c.failure.Store(new(err))
			return
		}
	}
}

func (c *crew) take() int { return int(c.next.Add(1)) - 1 }
