package model

import (
	"context"
	"errors"
	"strings"

	"example.com/gibbs/internal/rows"
	"example.com/gibbs/particles/loss"
)

// A Prediction is the fitted value at a row of features: a mean, a quantile or a
// probability. Its interval is that of the fitted value, not of a new observation.
type Prediction struct {
	Heading
	Fitted Summary `json:"fitted"`
}

// A predictor reads features from a query's row.
type predictor struct {
	*binding
	features columns
}

func (p *plan) features() []string {
	if p.spec.Custom != nil {
		return p.columns[1:]
	}
	return p.spec.Features
}

func (s *Set) readFeatures(row []byte) ([]float64, error) {
	names := s.features()
	if len(names) == 0 {
		return nil, nil
	}
	p, _ := s.predictors.Get().(*predictor)
	if p == nil {
		inputs, _, _ := s.inputs(usesOf(names...))
		b := newBinding(s.plan, rows.NewMessageReader(inputs))
		p = &predictor{b, b.columns(names)}
	}
	defer s.predictors.Put(p)
	p.reader.Reset(row)
	p.row++
	features := make([]float64, len(names))
	err := p.reader.Next()
	if err == nil {
		err = p.numbers(features, p.features)
	}
	if bad, ok := errors.AsType[*rows.Error](err); ok && bad.Field != "" {
		return nil, badRequest("%s: %v", bad.Field, bad.Err)
	} else if ok {
		return nil, badRequest("the row: %v", bad.Err)
	}
	if err != nil || p.reader.Next() == nil {
		return nil, badRequest("predict takes one row, with %s", strings.Join(names, ", "))
	}
	return features, nil
}

func (s *Set) predict(ctx context.Context, q Query) (*Prediction, error) {
	fitter, ok := s.sampler.Loss.(loss.Predictor)
	if !ok {
		return nil, badRequest("the %s loss has no fitted value; ask for draws, and apply your formula to them", s.Loss)
	}
	features, err := s.readFeatures(q.Row)
	if err != nil {
		return nil, err
	}
	v, err := s.lookUp(ctx, q.Key)
	if err != nil {
		return nil, err
	}
	state, cloud, err := v.particles(ctx)
	if err != nil {
		return nil, err
	}
	n := len(cloud.Weights)
	fitted, tile := make([]float64, n+loss.Lanes), make([]float64, loss.Tile*len(cloud.Theta))
	for from := 0; from < n; from += loss.Tile {
		points := loss.Gather(tile, cloud.Theta, from, min(from+loss.Tile, n))
		fitter.Predict(fitted[from:from+points.N], points, features)
	}
	return &Prediction{s.heading(state, q.Key), summarize(fitted[:n], cloud.Weights)}, nil
}
