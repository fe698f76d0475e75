// Package demo simulates streams with a known truth, sends them through NATS,
// and reports what the service makes of them.
package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"example.com/gibbs/model"
	"example.com/gibbs/monitor"
	"example.com/gibbs/stream"
)

const (
	batchesPerLine = 6 // So that the page moves smoothly between two lines of output.
	pollInterval   = 25 * time.Millisecond
	patience       = time.Minute // For the service to catch up.
)

// A Scenario is a set of models, and the story that their rows tell.
type Scenario struct {
	Specs []model.Spec

	feeds []feed
	story func(ctx context.Context, p *Player) error
	rate  int // Rows a second for each feed, once the story has been told.
}

// A feed simulates the rows of one key.
type feed struct {
	model, key string
	row        func(rng *rand.Rand) any
}

// A Player plays a scenario against a service that runs its Specs.
type Player struct {
	Scenario
	Client *stream.Client
	Out    io.Writer
	Seed   uint64
	Pace   time.Duration // The time between two lines of output.

	rng     *rand.Rand
	earlier int64 // Rows a feed that an outside NATS server kept from earlier runs.
	sent    int
}

// Play publishes the scenario's rows and prints its progress and summary.
func (p *Player) Play(ctx context.Context) error {
	var known model.KeyPage
	if err := p.ask(ctx, &known, p.feeds[0].model, model.Query{Kind: model.KindKeys}); err != nil {
		return err
	}
	if len(known.Keys) > 0 {
		p.earlier = known.Keys[0].N
	}
	p.rng = rand.New(rand.NewPCG(p.Seed, uint64(p.earlier)))
	return p.story(ctx, p)
}

// Trickle follows Play with a slow stream, until ctx ends.
func (p *Player) Trickle(ctx context.Context) error {
	for pause(ctx, time.Second) == nil {
		if err := p.publish(ctx, p.rate); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// advance publishes until every feed has sent n rows, and takes one Pace to do so.
func (p *Player) advance(ctx context.Context, n int) error {
	for left := batchesPerLine; left > 0; left-- {
		if err := p.publish(ctx, (n-p.sent)/left); err != nil {
			return err
		}
		if err := pause(ctx, p.Pace/batchesPerLine); err != nil {
			return err
		}
	}
	return nil
}

func (p *Player) publish(ctx context.Context, rows int) error {
	for _, f := range p.feeds {
		subject, err := stream.Subject(f.model, "", f.key)
		if err != nil {
			return err
		}
		w := p.Client.NewWriter(subject)
		for range rows {
			line, err := json.Marshal(f.row(p.rng))
			if err == nil {
				err = w.Write(ctx, line)
			}
			if err != nil {
				return err
			}
		}
		if err := w.Flush(ctx); err != nil {
			return err
		}
	}
	p.sent += rows
	return nil
}

// settled returns a key's posterior once it and its bounds cover every row sent.
func (p *Player) settled(ctx context.Context, name, key string) (*monitor.KeyState, error) {
	want := p.earlier + int64(p.sent)
	for deadline := time.Now().Add(patience); ; {
		var state monitor.KeyState
		err := p.ask(ctx, &state, name, model.Query{Kind: model.KindPosterior, Key: key})
		if err == nil && state.Monitor != nil && state.Monitor.N >= want {
			return &state, nil
		}
		if time.Now().After(deadline) {
			if err == nil {
				err = fmt.Errorf("it covers %d of %d rows", state.N, want)
			}
			return nil, fmt.Errorf("%s has not caught up in %v: %w", name, patience, err)
		}
		if err := pause(ctx, pollInterval); err != nil {
			return nil, err
		}
	}
}

func (p *Player) ask(ctx context.Context, reply any, name string, q model.Query) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	raw, err := p.Client.Model(name).Answer(ctx, q)
	if err != nil {
		return err
	}
	return json.Unmarshal(raw, reply)
}

func (p *Player) printf(format string, args ...any) { fmt.Fprintf(p.Out, format, args...) }

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}
