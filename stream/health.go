package stream

import (
	"errors"
	"fmt"

	"example.com/gibbs/stream/internal/fault"
	"example.com/gibbs/stream/internal/jet"
)

var errNotRunning = errors.New("the service is not running")

// Healthy returns nil unless only a restart can help.
func (s *Service) Healthy() error {
	if s.js.Conn().IsClosed() {
		return errors.Join(errors.New("the connection to NATS is closed for good"), s.js.Conn().LastError())
	}
	return nil
}

// Ready returns nil if this process is fit to be asked, and else the cause.
//
// It is first ready when every partition answers, here or in another process. From then on
// only its own faults count, so that one process's death does not make the rest unready.
func (s *Service) Ready() error {
	s.mu.Lock()
	running, wasReady, blind := s.running, s.wasReady, s.blind
	s.mu.Unlock()
	switch {
	case !running:
		return errNotRunning
	case !s.js.Conn().IsConnected():
		return fmt.Errorf("%s: %w", fault.NATS, jet.ErrDisconnected)
	case blind != nil:
		return fmt.Errorf("%s: %w", fault.OfNATS(blind), blind)
	}
	all := s.deployed()
	for _, name := range all.names() {
		for _, at := range all[name].current.slots() {
			t, err := s.tenure(at)
			if t != nil {
				err = t.faults.Err()
			}
			if err == nil && !wasReady {
				err = s.served(at)
			}
			if err != nil {
				return unavailable(at, err)
			}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wasReady = true
	return nil
}
