package schedule

import "iter"

// A queueKind names one of an Entry's links. An entry is in at most one queue of each kind.
type queueKind int

const (
	waitingKind queueKind = iota
	deferredKind
	readyKind
	storedKind
	staleKind
	unassessedKind
	residentKind
	changedKind
	behindKind
	pagedKind
	queueKinds
)

type link struct {
	previous, next *Entry
	in             *queue
}

// A queue is a doubly linked list of distinct entries. The links are in the entries, so it allocates nothing.
type queue struct {
	kind        queueKind
	front, back *Entry
	len         int
}

func (q *queue) has(e *Entry) bool { return e.links[q.kind].in == q }

// push puts e at the back, unless it is in a queue of this kind already.
func (q *queue) push(e *Entry) {
	if e.links[q.kind].in == nil {
		q.insert(e, q.back, nil)
	}
}

// pushFront puts e at the front, even if it was further back.
func (q *queue) pushFront(e *Entry) {
	e.leave(q.kind)
	q.insert(e, nil, q.front)
}

func (q *queue) insert(e, previous, next *Entry) {
	e.links[q.kind] = link{previous, next, q}
	*q.after(previous), *q.before(next) = e, e
	q.len++
}

// after returns the pointer to what follows e, which for nil is the front.
func (q *queue) after(e *Entry) **Entry {
	if e == nil {
		return &q.front
	}
	return &e.links[q.kind].next
}

// before returns the pointer to what precedes e, which for nil is the back.
func (q *queue) before(e *Entry) **Entry {
	if e == nil {
		return &q.back
	}
	return &e.links[q.kind].previous
}

// all yields the entries from the front. The one just yielded may leave the queue.
func (q *queue) all() iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) {
		for e := q.front; e != nil; {
			next := e.links[q.kind].next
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
func (e *Entry) in(kind queueKind) bool { return e.links[kind].in != nil }

// leave takes e out of its queue of this kind, if it is in one.
func (e *Entry) leave(kind queueKind) {
	if l := e.links[kind]; l.in != nil {
		*l.in.after(l.previous), *l.in.before(l.next) = l.next, l.previous
		l.in.len--
		e.links[kind] = link{}
	}
}

// favour moves e to the front of its queue of this kind, if it is in one.
func (e *Entry) favour(kind queueKind) {
	if q := e.links[kind].in; q != nil {
		q.pushFront(e)
	}
}
