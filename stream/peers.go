package stream

import (
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"example.com/gibbs/stream/internal/checkpoint"
)

// A peer is what a process tells the others at every tick. It guides the spreading
// of partitions and the routing of queries; safety rests on the heads alone.
type peer struct {
	Name     string            `json:"name"`
	Models   []string          `json:"models"`
	Runs     []string          `json:"runs,omitempty"`     // The generations whose slots it takes.
	Serves   []string          `json:"serves,omitempty"`   // Those of them that it takes for the ones that answer.
	Wishes   map[string]string `json:"wishes,omitempty"`   // For each model, a digest of the settings in its config.
	Slots    map[string]string `json:"slots"`              // Those it owns: empty while it answers for one, else why not.
	Claims   bool              `json:"claims"`             // It is able and willing to take more.
	Declines []string          `json:"declines,omitempty"` // The slots whose state it cannot read.

	heard time.Time
}

// A roster holds the other processes that were heard lately.
type roster struct {
	self     string
	patience time.Duration

	mu    sync.Mutex
	peers map[string]peer
}

// hear records an announcement, and reports whether it holds news.
func (r *roster) hear(data []byte) bool {
	var p peer
	if json.Unmarshal(data, &p) != nil || p.Name == "" || p.Name == r.self {
		return false
	}
	p.heard = time.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	old, known := r.peers[p.Name]
	r.peers[p.Name] = p
	return !known || old.Claims != p.Claims || !maps.Equal(old.Slots, p.Slots) || !slices.Equal(old.Runs, p.Runs) || !slices.Equal(old.Serves, p.Serves)
}

func (r *roster) live() []peer {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.peers, func(_ string, p peer) bool { return time.Since(p.heard) > r.patience })
	return slices.Collect(maps.Values(r.peers))
}

// serves reports whether another process answers for a slot, and else why its owner does not, if it has one.
func (r *roster) serves(s checkpoint.Slot) (ok bool, why string) {
	for _, p := range r.live() {
		if cause, owns := p.Slots[s.String()]; owns && cause == "" {
			return true, ""
		} else if owns {
			why = cause
		}
	}
	return false, why
}

// agrees reports whether every other process that runs a model has the same settings in its config.
func (r *roster) agrees(model, digest string) bool {
	return !slices.ContainsFunc(r.live(), func(p peer) bool { return p.Claims && slices.Contains(p.Models, model) && p.Wishes[model] != digest })
}

// first reports whether this process comes first by name among those that pass the test.
func (r *roster) first(among func(peer) bool) bool {
	return !slices.ContainsFunc(r.live(), func(p peer) bool { return p.Name < r.self && p.Claims && among(p) })
}

// gossip listens to the other processes, and tells them of this one at every tick and every change.
func (s *Service) gossip() (stop func(), err error) {
	subscription, err := s.js.Conn().Subscribe(peerSubject, func(m *nats.Msg) {
		if s.roster.hear(m.Data) {
			s.wake()
		}
	})
	if err != nil {
		return nil, err
	}
	done := make(chan struct{})
	var announcer sync.WaitGroup
	announcer.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-s.toAnnounce:
			case <-time.After(s.cfg.tick()):
			}
			s.announce()
		}
	})
	return func() {
		_ = subscription.Unsubscribe() // It fails only on a closed connection.
		close(done)
		announcer.Wait()
		s.announce()
	}, nil
}

func (s *Service) announce() {
	all := s.deployed()
	self := peer{Name: s.cfg.Name, Models: all.names(), Runs: all.families(), Wishes: map[string]string{}, Slots: map[string]string{}}
	for _, name := range self.Models {
		self.Wishes[name], self.Serves = all[name].digest, append(self.Serves, all[name].current.family())
	}
	s.mu.Lock()
	self.Claims = s.running && s.blind == nil
	for at := range s.unreadable {
		self.Declines = append(self.Declines, at.String())
	}
	s.mu.Unlock()
	for _, t := range s.held() {
		self.Slots[t.slot.String()] = ""
		if _, err := t.answering(); err != nil {
			self.Slots[t.slot.String()] = err.Error()
		}
	}
	if data, err := json.Marshal(self); err == nil && s.js.Conn().IsConnected() {
		_ = s.js.Conn().Publish(peerSubject, data) // The next tick tries again.
	}
}
