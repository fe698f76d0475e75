package model

import (
	"slices"
	"time"

	"example.com/gibbs/internal/wire"
)

const (
	trailPoints       = 64
	parkedTrailPoints = 8
	maxTrailStep      = time.Minute
)

// A TrailPoint is a key as it was published at one moment.
type TrailPoint struct {
	Time       float64           `json:"time"` // Epoch seconds.
	N          int64             `json:"n"`
	Parameters Parameters        `json:"parameters"`
	Watch      map[string]Number `json:"watch,omitempty"`
	Change     Change            `json:"change,omitzero"` // The last so far.
	*TrailReport
}

// A TrailReport is the gist of the latest monitor.Report. A bound that the report lacks is 0.
type TrailReport struct {
	DivergenceMean Number      `json:"divergence_mean"`
	DivergenceQ99  Number      `json:"divergence_q99"`
	MeanDivergence float64     `json:"mean_divergence,omitzero"`
	Radius         float64     `json:"radius,omitzero"`
	Balls          []TrailBall `json:"balls"`
}

// A TrailBall is the gist of a monitor.Ball.
type TrailBall struct {
	Epsilon      float64 `json:"epsilon"`
	MassOutside  Number  `json:"mass_outside"`
	LogMassBound Number  `json:"log_mass_bound"`
}

// A trail is a key's recent past. Its points spread out as it ages, up to
// maxTrailStep apart, and the last is always the newest.
type trail struct {
	points []TrailPoint
	step   time.Duration
}

func (t *trail) add(state *wire.KeyState, now time.Time) {
	point := TrailPoint{Time: float64(now.UnixMilli()) / 1e3, N: state.N, Parameters: state.Parameters, Watch: state.Watch, Change: state.Change}
	n := len(t.points)
	if n > 0 {
		point.TrailReport = t.points[n-1].TrailReport
	}
	switch {
	case n > 0 && t.points[n-1].N == point.N, n > 1 && t.points[n-1].Time-t.points[n-2].Time < t.step.Seconds():
		t.points = t.points[:n-1]
	case n == trailPoints && t.step == maxTrailStep:
		t.points = slices.Delete(t.points, 0, 1)
	case n == trailPoints:
		t.thin()
		span := time.Duration((point.Time - t.points[0].Time) * float64(time.Second))
		t.step = min(span/time.Duration(len(t.points)), maxTrailStep)
	}
	t.points = append(t.points, point)
}

func (t *trail) amend(r *wire.Report) {
	gist := &TrailReport{
		DivergenceMean: r.Divergence.Mean, DivergenceQ99: r.Divergence.Q99,
		MeanDivergence: r.Bounds[wire.MeanDivergence].Value, Radius: r.Bounds[wire.Radius].Value,
		Balls: make([]TrailBall, len(r.Balls)),
	}
	for i, ball := range r.Balls {
		gist.Balls[i] = TrailBall{ball.Epsilon, ball.MassOutside, ball.LogMassBound}
	}
	t.points[len(t.points)-1].TrailReport = gist
}

// thin drops every other point, and keeps the last.
func (t *trail) thin() {
	var kept []TrailPoint
	for i := (len(t.points) - 1) % 2; i < len(t.points); i += 2 {
		kept = append(kept, t.points[i])
	}
	t.points = kept
}

func (t *trail) shrink() {
	for len(t.points) > parkedTrailPoints {
		t.thin()
	}
}
