package model

import (
	"sync"

	"example.com/gibbs/particles"
)

// An eventCounter adds up the restarts, rebuilds and failures of a Set's posteriors.
type eventCounter struct {
	mu    sync.Mutex
	total []particles.Event
}

func (c *eventCounter) add(events []particles.Event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.total = particles.AddEvents(c.total, events...)
}

// read returns a copy of the total, which is never nil.
func (c *eventCounter) read() []particles.Event {
	c.mu.Lock()
	defer c.mu.Unlock()
	return append([]particles.Event{}, c.total...)
}

// takeEvents counts what has happened to a key's posterior, and tells the user's callback of it.
func (s *Set) takeEvents(key string, posterior *particles.Posterior) {
	events := posterior.TakeEvents()
	if len(events) == 0 {
		return
	}
	if s.events.add(events); s.options.onSamplerEvent != nil {
		for _, e := range events {
			s.options.onSamplerEvent(key, e)
		}
	}
}
