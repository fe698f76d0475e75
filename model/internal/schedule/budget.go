package schedule

import (
	"sync"
	"time"
)

// A rate holds work to a share of one core, after an opening burst.
type rate struct {
	share float64
	burst time.Duration
}

// earning returns how long it takes to earn so much work.
func (r rate) earning(work time.Duration) time.Duration {
	return time.Duration(float64(work) / r.share)
}

// Work is paid for once it is done, so a costly job leaves a debt that others would have to wait out.
// Jobs are therefore classed by the order of magnitude of their cost, and each class has its own debt.
// A key then waits only for work that is at most ten times as costly as its own.
const (
	classes       = 4
	cheapestClass = 30 * time.Millisecond // Its jobs cost less than this. An ordinary refresh takes about 1 ms.
)

func classOf(cost time.Duration) (class int) {
	for limit := cheapestClass; cost >= limit && class < classes-1; limit *= 10 {
		class++
	}
	return class
}

// A budget limits one kind of work in the whole process, however many models and keys it has.
// It counts wall time, which is never less than time on a core. It is safe for concurrent use.
type budget struct {
	rate
	mu     sync.Mutex
	paidAt [classes]time.Time // When the work done so far will have been earned.
}

var (
	refreshBudget    = &budget{rate: rate{share: 0.25, burst: 250 * time.Millisecond}}
	assessmentBudget = &budget{rate: rate{share: 0.09, burst: 500 * time.Millisecond}}
)

// debt returns how long it will take to earn the work that a class has done.
func (b *budget) debt(class int, now time.Time) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.paidAt[class].Sub(now)
}

func (b *budget) charge(class int, start time.Time, cost time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.paidAt[class] = later(b.paidAt[class], start).Add(b.earning(cost))
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// A pace is how one key stands with a budget, in one word.
type pace int64

func newPace(class int, next instant) pace { return pace(next - next%classes + instant(class)) }

// class is that of the key's last job.
func (p pace) class() int { return int(p % classes) }

// next is when the budget will pay for another, to within nanoseconds.
func (p pace) next() instant { return instant(p) }

// An instant is a time in a third of the memory, and with no pointer. Its zero is long past.
type instant int64

var epoch = time.Now()

func instantOf(t time.Time) instant { return instant(t.Sub(epoch) + 1<<62) }

const (
	minRest  = 100 * time.Millisecond // Between two refreshes, or assessments, of one key.
	longRest = time.Second            // Past this, an answer's age matters more than leaving room for other keys.

	// A Scheduler that takes less than one part in modestUse of a budget may run it twice as far
	// into debt. A model with a few keys then never waits behind one with thousands.
	modestUse = 8
)

// A pacedQueue holds the keys of one Scheduler that wait for one budget.
type pacedQueue struct {
	budget  *budget
	paceOf  func(*Entry) *pace
	queues  [classes]queue
	modesty [classes]time.Time // This Scheduler's use is modest again from this time.
}

func (p *pacedQueue) open(r *roll, kind queueKind, b *budget, paceOf func(*Entry) *pace) {
	p.budget, p.paceOf = b, paceOf
	for class := range p.queues {
		r.open(&p.queues[class], kind)
	}
}

func (p *pacedQueue) len() (n int) {
	for class := range p.queues {
		n += p.queues[class].len
	}
	return n
}

func (p *pacedQueue) push(e *Entry) { p.queues[p.paceOf(e).class()].push(e) }

// take is [queue.take], the cheapest class first, heedless of the budget.
func (p *pacedQueue) take(fits func(*Entry) bool) *Entry {
	for class := range p.queues {
		if e := p.queues[class].take(fits); e != nil {
			return e
		}
	}
	return nil
}

// takePaid is take among the classes that the budget will now pay for.
func (p *pacedQueue) takePaid(now time.Time, fits func(*Entry) bool) *Entry {
	for class := range p.queues {
		if p.queues[class].len > 0 && p.affords(class, now) {
			if e := p.queues[class].take(fits); e != nil {
				return e
			}
		}
	}
	return nil
}

func (p *pacedQueue) affords(class int, now time.Time) bool {
	limit := p.budget.earning(p.budget.burst)
	if p.modesty[class].Before(now.Add(limit / 2)) {
		limit *= 2
	}
	return p.budget.debt(class, now) < limit
}

// finish classes a key by the job that it has just had, and charges the budget if that paid for it.
// The key then rests so that it takes half the share at most, or all of it if the rest would be long.
func (p *pacedQueue) finish(e *Entry, paid bool, start, now time.Time) {
	cost, pace := now.Sub(start), p.paceOf(e)
	class := classOf(cost)
	if was := &p.queues[pace.class()]; pace.class() != class && was.has(e) {
		e.leave(was.kind)
		p.queues[class].push(e)
	}
	earning := p.budget.earning(cost)
	rested := instantOf(now.Add(max(minRest, min(2*earning, longRest), earning-cost)))
	if !paid {
		*pace = newPace(class, min(rested, pace.next())) // Its jobs may have become cheaper.
		return
	}
	p.budget.charge(class, start, cost)
	*pace = newPace(class, rested)
	ahead := later(p.modesty[class], start).Sub(now) + modestUse*p.budget.earning(cost)
	p.modesty[class] = now.Add(min(ahead, p.budget.earning(p.budget.burst)))
}
