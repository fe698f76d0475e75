package model

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/gob"
	"slices"
	"sync"
	"time"

	"example.com/gibbs/internal/wire"
	"example.com/gibbs/model/internal/rank"
	"example.com/gibbs/particles"
)

// A view is what was last published of a key: all that queries and scrapes read.
// Its lock is held only to swap or fetch values, which never change afterwards.
type view struct {
	loaded chan struct{} // Closed once a stored key has been published or has expired; nil for a new key.
	learnt uint64        // The message of the last row learnt. Only the key's learner touches it.

	mu       sync.Mutex
	sequence uint64 // What learnt was at the last snapshot.
	n        int64
	weight   float64        // Of its observations: n, unless they are forgotten.
	state    *wire.KeyState // Nil until the first snapshot.
	flags    []string       // The sampler's.
	trail    trail
	clock    float64 // The time at which its rows are weighed.
	forecast *particles.Forecast
	atoms    *rank.Atoms // Made when the key is first compared,
	atomsOf  int         // for this parameter.

	cloud                *particles.Snapshot // Theta, Weights and Levels only. Nil while it is parked.
	parked, parkedLevels scratchStore
}

// publish makes a snapshot the view of a key whose latest row had this time.
func (s *Set) publish(v *view, name string, snapshot *particles.Snapshot, latest float64) {
	state := wire.Describe(snapshot, s.Parameters)
	reported, summaries := s.summariseReports(snapshot)
	state.Model, state.Key, state.Report = s.Name, name, summaries
	state.Watch = s.watch(slices.Concat(snapshot.Theta, reported, s.effectValues(snapshot)), snapshot.Weights)
	state.Terms = s.describeTerms(snapshot)
	state.LastObservation = wire.TimeOf(latest)
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.state != nil {
		state.Monitor = v.state.Monitor
	}
	v.n, v.weight, v.flags, v.atoms = state.N, snapshot.Weight, state.Flags, nil
	v.cloud = &particles.Snapshot{Theta: snapshot.Theta, Weights: snapshot.Weights, Levels: snapshot.Levels}
	v.sequence, v.forecast = v.learnt, snapshot.Forecast
	s.noteClock(v, snapshot)
	v.show(state)
	v.trail.add(v.state, time.Now())
	v.markLoaded()
	s.revision.Add(1)
}

// markLoaded releases the queries that wait for a stored key. It needs v.mu.
func (v *view) markLoaded() {
	select {
	case <-v.loaded:
	default:
		if v.loaded != nil {
			close(v.loaded)
		}
	}
}

// report adds the monitor's findings.
func (v *view) report(r *wire.Report) {
	v.mu.Lock()
	defer v.mu.Unlock()
	state := *v.state
	state.Monitor = r
	v.show(state)
	v.trail.amend(r)
}

func (v *view) show(state wire.KeyState) {
	if state.Flags = append([]string{}, v.flags...); state.Monitor != nil {
		state.Flags = append(state.Flags, state.Monitor.Flags...)
	}
	v.state = &state
}

func (v *view) current() *wire.KeyState {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.state
}

func (v *view) currentWithSequence() (*wire.KeyState, uint64) {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.state, v.sequence
}

// summary returns what is known even of a key that has not been loaded.
func (v *view) summary() (n int64, flags []string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.state == nil {
		return v.n, []string{}
	}
	return v.n, v.state.Flags
}

// withLiveFlags adds to a key's flags those that can be raised with no new row: input_gap and stale.
func (s *Set) withLiveFlags(name string, flags []string) []string {
	if s.gap.Load() {
		flags = append(slices.Clip(flags), wire.InputGap)
	}
	if s.stale(name) {
		flags = append(slices.Clip(flags), wire.Stale)
	}
	return flags
}

// stateOf returns a published state as an answer for the key with this name.
func (s *Set) stateOf(published *wire.KeyState, name string) wire.KeyState {
	state := *published
	state.Key, state.Flags = name, s.withLiveFlags(name, state.Flags)
	return state
}

// particles returns the state with its cloud, which it reads back if it was parked.
func (v *view) particles(ctx context.Context) (*wire.KeyState, *particles.Snapshot, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	cloud, err := v.readCloud(ctx)
	return v.state, cloud, err
}

var errExpired = &Error{CodeUnknownKey, "the key has just expired"}

// readCloud needs v.mu.
func (v *view) readCloud(ctx context.Context) (*particles.Snapshot, error) {
	if v.cloud != nil {
		return v.cloud, nil
	}
	if v.parked.end == 0 {
		return nil, errExpired
	}
	cloud := &particles.Snapshot{}
	if len(v.state.Terms) > 0 {
		if err := v.parkedLevels.read(ctx, func(data []byte) error { return gob.NewDecoder(bytes.NewReader(data)).Decode(&cloud.Levels) }); err != nil {
			return nil, err
		}
	}
	return cloud, v.parked.read(ctx, func(data []byte) error {
		values := make([]float64, len(data)/8)
		_, err := binary.Decode(data, order, values)
		columns := slices.Collect(slices.Chunk(values, len(values)/(len(v.state.Parameters)+1)))
		cloud.Weights, cloud.Theta = columns[0], columns[1:]
		return err
	})
}

// bytes returns the memory that park would free.
func (v *view) bytes() int64 {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.cloud == nil {
		return 0
	}
	d := len(v.cloud.Theta)
	size := 8*(d+1)*len(v.cloud.Weights) + len(v.trail.points)*(256+64*d)
	for _, l := range v.cloud.Levels {
		size += l.Bytes()
	}
	return int64(size)
}

// park moves the cloud to the scratch file, and thins the trail.
func (v *view) park(ctx context.Context) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.cloud == nil {
		return nil
	}
	if err := v.parked.write(ctx, func(b *bytes.Buffer) error {
		for _, column := range append([][]float64{v.cloud.Weights}, v.cloud.Theta...) {
			b.Write(appendFloats(b.AvailableBuffer(), column))
		}
		return nil
	}); err != nil {
		return err
	}
	if levels := v.cloud.Levels; levels != nil {
		v.parkedLevels.file = v.parked.file
		if err := v.parkedLevels.write(ctx, func(b *bytes.Buffer) error { return gob.NewEncoder(b).Encode(levels) }); err != nil {
			return err
		}
	}
	v.cloud = nil
	v.trail.shrink()
	return nil
}

func (v *view) clear(ctx context.Context) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.parked.clear(ctx)
	v.parkedLevels.clear(ctx)
	v.cloud = nil
	v.markLoaded()
}

// viewPrior returns the view of a key that has no rows.
func (s *Set) viewPrior() (*view, error) {
	posterior, err := particles.New(s.samplerFor("", nil))
	if err != nil {
		return nil, err
	}
	snapshot, err := posterior.Snapshot(context.Background())
	if err != nil {
		return nil, err
	}
	v := &view{}
	s.publish(v, "", snapshot, 0)
	return v, nil
}
