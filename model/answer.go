package model

import (
	"context"

	"github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"example.com/gibbs/internal/wire"
	"example.com/gibbs/particles"
)

// jsonOptions keeps maps in order, and spells durations so that encoding/json can read them.
var jsonOptions = json.JoinOptions(json.Deterministic(true), jsonv1.FormatDurationAsNano(true))

func encode[T any](answer T, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	data, err := json.Marshal(answer, jsonOptions)
	if len(data) > maxReplyBytes {
		return nil, badRequest("the answer has %d bytes, the limit is %d; ask for less", len(data), maxReplyBytes)
	}
	return data, err
}

// viewOf returns the view of a key, which is the prior's until its first snapshot.
// A key that is asked about goes to the front of the queues in which it waits.
func (s *Set) viewOf(ctx context.Context, k *key) (*view, error) {
	s.scheduler.Favour(&k.entry)
	return s.awaitView(ctx, k)
}

func (s *Set) awaitView(ctx context.Context, k *key) (*view, error) {
	published, loaded := k.view.status()
	if loaded != nil {
		select {
		case <-loaded:
			published, _ = k.view.status()
		case <-s.life.Done():
			return nil, s.Err()
		case <-ctx.Done():
			return nil, &Error{CodeUnavailable, "model " + s.Name + " is still loading its keys"}
		}
	}
	if !published {
		return s.prior()
	}
	return &k.view, nil
}

// lookUp returns the view of the key with this name. A model with no keys answers for the empty one with its prior.
func (s *Set) lookUp(ctx context.Context, name string) (*view, error) {
	if k := s.keys.find(name); k != nil {
		return s.viewOf(ctx, k)
	}
	if name == "" && len(s.keys.list()) == 0 {
		return s.prior()
	}
	return nil, s.unknownKey(name)
}

// lookUpCloud returns the state and the cloud of the view that lookUp finds.
func (s *Set) lookUpCloud(ctx context.Context, name string) (*wire.KeyState, *particles.Snapshot, error) {
	v, err := s.lookUp(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	return v.particles(ctx)
}

// A Posterior is the answer about one key.
type Posterior struct {
	KeyState
	// Levels is for the caller to fill from [Set.Levels], since it may be far larger than an answer can be.
	Levels  map[string]map[string]Level `json:"levels,omitempty"`
	Trail   []TrailPoint                `json:"trail,omitempty"`
	Density map[string]Density          `json:"density,omitempty"`
}

func (s *Set) posterior(ctx context.Context, q Query) (*Posterior, error) {
	v, err := s.lookUp(ctx, q.Key)
	if err != nil {
		return nil, err
	}
	var state *wire.KeyState
	answer := &Posterior{}
	if !q.Density {
		if state, err = v.answer(ctx); err != nil {
			return nil, err
		}
	} else {
		var cloud *particles.Snapshot
		if state, cloud, err = v.particles(ctx); err != nil {
			return nil, err
		}
		answer.Density = map[string]Density{}
		for j, name := range s.Parameters {
			answer.Density[name] = newDensity(cloud.Theta[j], cloud.Weights)
		}
	}
	if q.Trail {
		answer.Trail = v.points(state)
		for len(answer.Trail)*(1024+200*len(s.Parameters)) > maxReplyBytes/2 {
			answer.Trail = answer.Trail[1:]
		}
	}
	answer.KeyState = s.stateOf(state, q.Key)
	return answer, nil
}

// answer returns what was last published of a key, or nil if there is nothing, or it cannot be read back.
func (k *key) answer() (state *wire.KeyState) {
	if published, _, _ := k.view.glance(nil); published {
		state, _ = k.view.answer(context.Background())
	}
	return state
}

// Answers returns what was last published of each key, in order of key. A model
// that has no rows, and does not take its keys from them, has its prior as the empty key.
func (s *Set) Answers() (answers []*Posterior) {
	keys := s.keys.list()
	for _, k := range keys {
		if state := k.answer(); state != nil {
			answers = append(answers, &Posterior{KeyState: s.stateOf(state, k.name)})
		}
	}
	if len(keys) == 0 && len(s.Key) == 0 {
		if v, err := s.prior(); err == nil {
			answers = append(answers, &Posterior{KeyState: s.stateOf(v.state, "")})
		}
	}
	return answers
}

// Cloud returns a key's particles as last published, by parameter, and their weights. The caller must not change them.
func (s *Set) Cloud(ctx context.Context, key string) (theta [][]float64, weights []float64, err error) {
	_, cloud, err := s.lookUpCloud(ctx, key)
	if err != nil {
		return nil, nil, err
	}
	return cloud.Theta, cloud.Weights, nil
}

const densityBins = 48

// A Density is a histogram of the middle 99.8% of a parameter's posterior, in equal bins
// from Low to High. Heights are masses per unit, and are empty if all lies at one point.
type Density struct {
	Low     Number   `json:"low"`
	High    Number   `json:"high"`
	Heights []Number `json:"heights"`
}

func newDensity(values, weights []float64) Density {
	ends := particles.Quantiles(values, weights, 0.001, 0.999)
	d := Density{Low: wire.Number(ends[0]), High: wire.Number(ends[1])}
	width := (ends[1] - ends[0]) / densityBins
	if !positive(width) {
		return d
	}
	d.Heights = make([]wire.Number, densityBins)
	for i, x := range values {
		if x >= ends[0] && x <= ends[1] {
			d.Heights[min(int((x-ends[0])/width), densityBins-1)] += wire.Number(weights[i] / width)
		}
	}
	return d
}

// A Heading starts each answer that is drawn from one key's posterior.
type Heading struct {
	Model string   `json:"model,omitempty"`
	Key   string   `json:"key"`
	N     int64    `json:"n"`
	Flags []string `json:"flags"`

	Holding []string `json:"holding,omitempty"` // In a [KeyPage], the watches whose probability is over 0.95.
}

func (s *Set) heading(state *wire.KeyState, name string) Heading {
	return Heading{Model: s.Name, Key: name, N: state.N, Flags: s.withLiveFlags(name, state.Flags)}
}

// A Summary describes an uncertain number.
type Summary = particles.Summary
