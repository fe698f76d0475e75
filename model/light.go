package model

import (
	"bytes"
	"context"
	"sync"

	"example.com/gibbs/internal/wire"
	"example.com/gibbs/particles"
)

// A light key's answer and cloud take a hundred times the memory of its saved posterior, and follow from that
// in a fraction of a millisecond. So only a few keys keep their clouds, and a parked one keeps only the gist of its answer.

// recentCloudBytes is the memory for the clouds of light keys.
const recentCloudBytes = 4 << 20

// recent says which light views keep what can be made again.
type recent struct{ clouds, states ring }

func (r *recent) open(p *plan) {
	r.clouds.most, r.clouds.drop = max(1, recentCloudBytes/(16*max(p.sampler.Particles, 2048))), (*view).dropCloud
	r.states.most, r.states.drop = 2*p.spec.MaxExportedKeys+1024, (*view).dropState
}

// A ring holds the views that were last added, and has each drop something as it leaves.
type ring struct {
	most int
	drop func(*view) // Needs the view's lock.

	mu     sync.Mutex
	views  []*view
	oldest int
	held   map[*view]bool
}

// add must not be called with any view's lock.
func (r *ring) add(v *view) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.held[v] {
		return
	} else if r.held == nil {
		r.held = map[*view]bool{}
	}
	if r.held[v] = true; len(r.views) < r.most {
		r.views = append(r.views, v)
		return
	}
	old := r.views[r.oldest]
	r.views[r.oldest], r.oldest = v, (r.oldest+1)%r.most
	delete(r.held, old)
	old.mu.Lock()
	defer old.mu.Unlock()
	r.drop(old)
}

func (v *view) dropCloud() {
	if v.light {
		v.cloud, v.forecast = nil, nil
	}
}

// dropState leaves the gist of a parked light view's state.
func (v *view) dropState() {
	if !v.light || !v.parked || v.state == nil || v.of.keepsAnswers {
		return
	}
	state := v.state
	if v.state = nil; len(state.Watch) == 0 {
		return
	}
	v.gist = make([]float64, 0, len(state.Watch)+5*len(v.of.quantityNames))
	for _, name := range v.of.watchNames {
		v.gist = append(v.gist, float64(state.Watch[name]))
	}
	for _, quantities := range [...]wire.Parameters{state.Parameters, state.Report} {
		for _, q := range quantities {
			v.gist = append(v.gist, q.Mean, q.SD, q.Q05, q.Q50, q.Q95)
		}
	}
}

// outline returns the state as far as the gist gives it, with the reports among the parameters. It needs v.mu.
func (v *view) outline() *wire.KeyState {
	state := &wire.KeyState{N: v.n, Flags: v.flags}
	if v.assessed > 0 {
		state.Monitor = &wire.Report{N: v.assessed}
	}
	if v.gist == nil {
		return state
	}
	state.Watch = map[string]Number{}
	for i, name := range v.of.watchNames {
		state.Watch[name] = Number(v.gist[i])
	}
	for j, name := range v.of.quantityNames {
		x := v.gist[len(state.Watch)+5*j:]
		state.Parameters = append(state.Parameters, wire.Parameter{Name: name, Summary: Summary{Mean: x[0], SD: x[1], Q05: x[2], Q50: x[3], Q95: x[4]}})
	}
	return state
}

// remake completes a copy of a light view from its saved posterior. The view keeps the result for a while, unless it has moved on.
func (v *view) remake(ctx context.Context, c *view) error {
	l := v.of
	posterior, err := particles.Restore(ctx, bytes.NewReader(c.saved), l.plan.samplerFor(l.name, new(scratchStore)))
	if err != nil {
		return l.named(err)
	}
	snapshot, err := posterior.Snapshot(ctx)
	if err != nil {
		return l.named(err)
	}
	var described *wire.KeyState
	var report *wire.Report
	if c.cloud, c.forecast = cloudOf(snapshot), snapshot.Forecast; c.state == nil {
		if report, err = l.assess(snapshot); err != nil {
			return err
		}
		described = new(l.describe(l.name, snapshot, c.latest))
		described.Monitor, described.Flags = report, append(described.Flags, report.Flags...)
		c.state = described
	}
	v.mu.Lock()
	if v.edition == c.edition {
		if v.cloud, v.forecast = c.cloud, c.forecast; described != nil {
			v.state = described
			v.addReport(report)
		}
	}
	v.mu.Unlock()
	if l.recent.clouds.add(v); described != nil {
		l.recent.states.add(v)
	}
	return nil
}
