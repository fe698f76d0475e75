package schedule

import "iter"

// A queueKind names one of an Entry's links. An entry is in at most one queue of each kind.
type queueKind int

const (
	waitingKind queueKind = iota
	deferredKind
	readyKind
	storedKind
	owingKind
	staleKind
	unassessedKind
	residentKind
	changedKind
	behindKind
	bulkyKind
	pagedKind
	queueKinds
)

// A roll numbers a Scheduler's queues, and the entries that are in any. Links are these numbers, since
// the pointers of a million keys would take twice the memory, and most of the garbage collector's time.
type roll struct {
	queues  []*queue
	entries []*Entry
	vacant  []int32
}

// newRoll returns one in which the number 0 stands for nil.
func newRoll() *roll { return &roll{queues: make([]*queue, 1), entries: make([]*Entry, 1)} }

// open makes q an empty queue.
func (r *roll) open(q *queue, kind queueKind) {
	*q = queue{roll: r, kind: kind, number: uint8(len(r.queues))}
	r.queues = append(r.queues, q)
}

func (r *roll) enrol(e *Entry) {
	if n := len(r.vacant); n > 0 {
		e.number, r.vacant = r.vacant[n-1], r.vacant[:n-1]
	} else {
		e.number, r.entries = int32(len(r.entries)), append(r.entries, nil)
	}
	e.roll, r.entries[e.number] = r, e
}

// places are where an Entry stands in the queues.
type places struct {
	roll   *roll
	number int32 // 0 while it is in none.
	links  [queueKinds]struct{ previous, next int32 }
	queues [queueKinds]uint8
}

// A queue is a doubly linked list of distinct entries. The links are in the entries, so it allocates nothing.
type queue struct {
	roll        *roll
	kind        queueKind
	number      uint8
	front, back int32
	len         int
}

func (q *queue) has(e *Entry) bool { return e.queues[q.kind] == q.number }

// push puts e at the back, unless it is in a queue of this kind already.
func (q *queue) push(e *Entry) {
	if !e.in(q.kind) {
		q.insert(e, q.back, 0)
	}
}

// pushFront puts e at the front, even if it was further back.
func (q *queue) pushFront(e *Entry) {
	e.leave(q.kind)
	q.insert(e, 0, q.front)
}

func (q *queue) insert(e *Entry, previous, next int32) {
	if e.number == 0 {
		q.roll.enrol(e)
	}
	e.links[q.kind].previous, e.links[q.kind].next, e.queues[q.kind] = previous, next, q.number
	*q.after(previous), *q.before(next) = e.number, e.number
	q.len++
}

// after returns the link to what follows an entry, which for 0 is the front.
func (q *queue) after(number int32) *int32 {
	if number == 0 {
		return &q.front
	}
	return &q.roll.entries[number].links[q.kind].next
}

// before returns the link to what precedes an entry, which for 0 is the back.
func (q *queue) before(number int32) *int32 {
	if number == 0 {
		return &q.back
	}
	return &q.roll.entries[number].links[q.kind].previous
}

// all yields the entries from the front. The one just yielded may leave the queue.
func (q *queue) all() iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) {
		for e := q.roll.entries[q.front]; e != nil; {
			next := q.roll.entries[e.links[q.kind].next]
			if !yield(e) {
				return
			}
			e = next
		}
	}
}

// take removes and returns the first entry that no worker holds and that fits, or nil.
func (q *queue) take(fits func(*Entry) bool) *Entry {
	for e := range q.all() {
		if !e.busy && fits(e) {
			e.leave(q.kind)
			return e
		}
	}
	return nil
}

func anyEntry(*Entry) bool { return true }

// in reports whether e is in any queue of this kind.
func (e *Entry) in(kind queueKind) bool { return e.queues[kind] != 0 }

// leave takes e out of its queue of this kind, if it is in one.
func (e *Entry) leave(kind queueKind) {
	if !e.in(kind) {
		return
	}
	r, l := e.roll, e.links[kind]
	q := r.queues[e.queues[kind]]
	*q.after(l.previous), *q.before(l.next) = l.next, l.previous
	q.len--
	if e.queues[kind] = 0; e.queues == [queueKinds]uint8{} {
		r.entries[e.number], r.vacant, e.number = nil, append(r.vacant, e.number), 0
	}
}

// favour moves e to the front of its queue of this kind, if it is in one.
func (e *Entry) favour(kind queueKind) {
	if e.in(kind) {
		e.roll.queues[e.queues[kind]].pushFront(e)
	}
}
