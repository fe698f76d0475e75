package model

import (
	"context"
	"slices"
	"sync"
	"time"

	"example.com/gibbs/internal/wire"
	"example.com/gibbs/particles"
)

// A view is what was last published of a key: all that queries and scrapes read. Its values never change once set.
//
// A light key's view is a saved copy of its posterior, which gives the same answer again whenever that is
// wanted (light.go). Any other key's view holds its cloud, in memory or parked (parking.go).
type view struct {
	of     *learner // Nil if it is no key's own.
	learnt uint64   // The message of the last row learnt. Only the key's learner touches it.

	mu      sync.Mutex
	loaded  chan struct{} // Closed at the end of loading. Nil unless a query waits for that.
	loading bool          // It is a stored key's, which has yet to be published or to expire.
	light   bool
	parked  bool
	sampled uint8  // How many of the flags are the sampler's. The rest are the monitor's.
	edition uint32 // Counts its snapshots.

	sequence uint64 // What learnt was at the last snapshot.
	n        int64
	assessed int64   // What n was at the last assessment, or 0.
	weight   float64 // Of its observations: n, unless they are forgotten.
	clock    float64 // The time at which its rows are weighed.
	latest   float64 // The time of its latest row.
	flags    []string

	state    *wire.KeyState // Nil until the first snapshot, and while gist stands for it.
	gist     []float64      // Each watch's probability, then each quantity's summary. Nil without watches.
	trail    *trail
	saved    []byte              // A light key's posterior, unless it is parked.
	cloud    *particles.Snapshot // Theta, Weights and Levels only. Nil while it is parked, or can be made again.
	forecast *particles.Forecast
	atoms    *atoms // Made when the key is first compared.
}

// describe returns the answer that a snapshot gives for a key whose latest row had this time.
func (s *Set) describe(name string, snapshot *particles.Snapshot, latest float64) wire.KeyState {
	state := wire.Describe(snapshot, s.Parameters)
	reported, summaries := s.summariseReports(snapshot)
	state.Model, state.Key, state.Report = s.Name, name, summaries
	state.Watch = s.watch(slices.Concat(snapshot.Theta, reported, s.effectValues(snapshot)), snapshot.Weights)
	state.Terms = s.describeTerms(snapshot)
	state.LastObservation = wire.TimeOf(latest)
	return state
}

func cloudOf(snapshot *particles.Snapshot) *particles.Snapshot {
	return &particles.Snapshot{Theta: snapshot.Theta, Weights: snapshot.Weights, Levels: snapshot.Levels}
}

// A publication is what becomes a key's view.
type publication struct {
	snapshot *particles.Snapshot
	lasts    bool         // The snapshot may be kept.
	report   *wire.Report // Nil if it has yet to be assessed.
	latest   float64      // The time of the key's latest row.
	saved    []byte       // The posterior, if it is light.
}

func (s *Set) publish(v *view, name string, p publication) {
	snapshot, latest, saved := p.snapshot, p.latest, p.saved
	state := s.describe(name, snapshot, latest)
	v.mu.Lock()
	if v.state != nil {
		state.Monitor = v.state.Monitor
	}
	sampled := len(state.Flags)
	state.Flags = append(state.Flags, v.flags[v.sampled:]...)
	v.state, v.gist, v.flags, v.sampled = &state, nil, state.Flags, uint8(sampled)
	v.n, v.weight, v.latest, v.sequence = state.N, snapshot.Weight, latest, v.learnt
	if v.cloud, v.forecast, v.atoms = nil, nil, nil; p.lasts {
		v.cloud, v.forecast = cloudOf(snapshot), snapshot.Forecast
	}
	v.saved, v.light, v.parked, v.edition = saved, saved != nil, false, max(v.edition+1, 1)
	s.noteClock(v, snapshot)
	if v.trail == nil {
		v.trail = new(trail)
	}
	if v.trail.add(v.state, time.Now()); p.report != nil {
		v.addReport(p.report)
	}
	v.markLoaded()
	v.mu.Unlock()
	if s.revision.Add(1); saved != nil && p.lasts {
		v.of.recent.clouds.add(v)
	}
}

// markLoaded releases the queries that wait for a stored key. It needs v.mu.
func (v *view) markLoaded() {
	if v.loaded != nil {
		close(v.loaded)
	}
	v.loading, v.loaded = false, nil
}

// status reports whether there has been a snapshot. If a stored key has yet to be loaded, it returns what to wait for.
func (v *view) status() (published bool, loaded <-chan struct{}) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.loading && v.loaded == nil {
		v.loaded = make(chan struct{})
	}
	return v.edition > 0, v.loaded
}

// report adds the monitor's findings.
func (v *view) report(r *wire.Report) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.addReport(r)
}

// addReport needs v.mu.
func (v *view) addReport(r *wire.Report) {
	v.flags, v.assessed = append(v.flags[:v.sampled:v.sampled], r.Flags...), r.N
	if v.state != nil {
		state := *v.state
		state.Monitor, state.Flags = r, v.flags
		v.state = &state
	}
	if v.trail != nil {
		v.trail.amend(r)
	}
}

// current returns the state, which is nil before the first snapshot, and the message of the last row that it covers.
// Of a parked light key it may give only what events need.
func (v *view) current() (*wire.KeyState, uint64) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.state == nil && v.edition > 0 {
		return v.outline(), v.sequence
	}
	return v.state, v.sequence
}

// summary returns what is known even of a key that has not been loaded.
func (v *view) summary() (n int64, flags []string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.flags == nil {
		return v.n, []string{}
	}
	return v.n, v.flags
}

// glance returns a published view's flags, and appends the index of each watch that holds. It is cheap enough to take of every key.
func (v *view) glance(holding []int) (published bool, flags []string, _ []int) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for i, name := range v.of.watchNames {
		if v.state != nil && v.state.Watch[name] > watchHolds || v.state == nil && v.gist != nil && v.gist[i] > watchHolds {
			holding = append(holding, i)
		}
	}
	return v.edition > 0, v.flags, holding
}

// points returns the trail. That of a light key begins again once the key has been parked.
func (v *view) points(now *wire.KeyState) []TrailPoint {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.trail != nil {
		return slices.Clone(v.trail.points)
	}
	var t trail
	if t.add(now, time.Now()); now.Monitor != nil {
		t.amend(now.Monitor)
	}
	return t.points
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

// answer returns the whole state of a published view.
func (v *view) answer(ctx context.Context) (*wire.KeyState, error) {
	v.mu.Lock()
	state, whole := v.state, v.hasWholeState()
	v.mu.Unlock()
	if whole {
		return state, nil
	}
	state, _, err := v.particles(ctx)
	return state, err
}

// hasWholeState needs v.mu.
func (v *view) hasWholeState() bool {
	return v.state != nil && (!v.light || v.state.Monitor != nil || v.assessed == 0)
}

// particles returns the whole state with its cloud.
func (v *view) particles(ctx context.Context) (*wire.KeyState, *particles.Snapshot, error) {
	whole, err := v.whole(ctx)
	if err != nil {
		return nil, nil, err
	}
	return whole.state, whole.cloud, nil
}

// whole returns a copy of a published view that has its state, its cloud and its forecast, which it reads back or makes again if need be.
func (v *view) whole(ctx context.Context) (*view, error) {
	v.mu.Lock()
	c := &view{edition: v.edition, weight: v.weight, latest: v.latest, state: v.state, cloud: v.cloud, forecast: v.forecast, saved: v.saved}
	if !v.hasWholeState() {
		c.state = nil
	}
	var err error
	if c.state == nil || c.cloud == nil {
		err = v.unpark(ctx, c)
	}
	v.mu.Unlock()
	if err == nil && (c.state == nil || c.cloud == nil) {
		err = v.remake(ctx, c)
	}
	return c, err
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
	s.publish(v, "", publication{snapshot: snapshot, lasts: true})
	return v, nil
}
