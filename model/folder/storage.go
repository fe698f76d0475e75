package folder

import (
	"context"
	"fmt"
	"maps"

	"example.com/gibbs/particles"
)

// A savedModel says where in the data file a model's parts are. The folder's mu guards it.
type savedModel struct {
	Index []byte               `json:"index"` // Nil until its first save.
	Keys  map[uint64]*savedKey `json:"keys"`  // By the ids of [model.Storage].
}

type savedKey struct {
	State   *extent           `json:"state"` // Nil until its first save.
	History map[int64]*extent `json:"history,omitempty"`
}

func (m *savedModel) key(id uint64) *savedKey {
	if m.Keys[id] == nil {
		m.Keys[id] = &savedKey{}
	}
	return m.Keys[id]
}

// extents yields all that the model has in the data file.
func (m *savedModel) extents(yield func(*extent) bool) {
	for _, k := range m.Keys {
		if k.State != nil && !yield(k.State) {
			return
		}
		for _, e := range k.History {
			if !yield(e) {
				return
			}
		}
	}
}

// forgotten returns the segments of history that their posteriors have deleted.
func (m *savedModel) forgotten() map[*extent]bool {
	found := map[*extent]bool{}
	for e := range m.extents {
		if e.forgotten {
			found[e] = true
		}
	}
	return found
}

func (m *savedModel) drop(ids []uint64, segments map[*extent]bool) {
	for _, id := range ids {
		delete(m.Keys, id)
	}
	for _, k := range m.Keys {
		maps.DeleteFunc(k.History, func(_ int64, e *extent) bool { return segments[e] })
	}
}

// A storage is the [model.Storage] of one model.
type storage struct {
	*Folder
	model *savedModel
}

func (s storage) save(_ context.Context, id uint64, state []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	e, err := s.data.append(state)
	if err == nil {
		s.model.key(id).State = e
	}
	return err
}

func (s storage) Load(_ context.Context, id uint64) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if k := s.model.Keys[id]; k != nil && k.State != nil {
		return s.data.read(k.State, nil)
	}
	return nil, s.named(fmt.Errorf("%w: a key's state is missing", particles.ErrCorrupt))
}

func (s storage) History(id uint64) particles.Store {
	s.mu.Lock()
	defer s.mu.Unlock()
	return history{s.Folder, s.model.key(id)}
}

// A history holds one key's past rows.
type history struct {
	*Folder
	key *savedKey
}

func (h history) Put(_ context.Context, index int64, data []byte) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	e, err := h.data.append(data)
	if err != nil {
		return err
	}
	if h.key.History == nil {
		h.key.History = map[int64]*extent{}
	}
	h.key.History[index] = e
	return nil
}

func (h history) Get(_ context.Context, index int64, buf []byte) ([]byte, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if e := h.key.History[index]; e != nil {
		return h.data.read(e, buf)
	}
	return nil, particles.ErrLost
}

// Delete only marks the segment, since the state that was last saved may still need it.
func (h history) Delete(_ context.Context, index int64) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if e := h.key.History[index]; e != nil {
		e.forgotten = true
	}
	return nil
}
