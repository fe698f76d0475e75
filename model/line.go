package model

import "container/list"

// A line is a queue of distinct keys, any of which can leave it or go to its front.
type line struct {
	order  list.List
	places map[*key]*list.Element
}

func (l *line) len() int { return len(l.places) }

func (l *line) has(k *key) bool { return l.places[k] != nil }

func (l *line) first() *key { return l.order.Front().Value.(*key) }

// join puts k at the back, unless it is in the line already.
func (l *line) join(k *key) {
	if l.places == nil {
		l.places = map[*key]*list.Element{}
	}
	if !l.has(k) {
		l.places[k] = l.order.PushBack(k)
	}
}

func (l *line) leave(k *key) {
	if place := l.places[k]; place != nil {
		l.order.Remove(place)
		delete(l.places, k)
	}
}

// favour moves k to the front, if it is in the line.
func (l *line) favour(k *key) {
	if place := l.places[k]; place != nil {
		l.order.MoveToFront(place)
	}
}

// take removes and returns the first key that no worker holds and that fits, or nil.
func (l *line) take(fits func(*key) bool) *key {
	for e := l.order.Front(); e != nil; e = e.Next() {
		if k := e.Value.(*key); !k.busy && fits(k) {
			l.leave(k)
			return k
		}
	}
	return nil
}

func anyKey(*key) bool { return true }
