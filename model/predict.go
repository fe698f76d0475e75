package model

import (
	"context"
	"errors"
	"slices"
	"strings"

	"example.com/gibbs/internal/rows"
	"example.com/gibbs/particles"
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
	query    *rows.Reader
	features []feature
}

// A feature that is derived may be given in place of its sources.
type feature struct {
	field
	given   int   // Its own place in the reader; -1 if that holds a source.
	sources []int // Likewise.
}

func (p *plan) newPredictor() *predictor {
	inputs, _, _ := p.inputs(usesOf(p.features()...))
	names := slices.Clone(inputs)
	for _, name := range p.features() {
		names = appendNew(names, name)
	}
	reader := rows.NewMessageReader(names)
	pr := &predictor{binding: newBinding(p, reader), query: reader}
	pr.leftOut = func(name string) bool { return slices.Contains(inputs, name) && !reader.Mentions(reader.Index(name)) }
	for _, name := range p.features() {
		f := feature{field: pr.field(name, ""), given: -1}
		if !slices.Contains(inputs, name) {
			f.given = slices.Index(names, name)
		}
		sources, _, _ := p.inputs(usesOf(name))
		for _, source := range sources {
			f.sources = append(f.sources, slices.Index(names, source))
		}
		pr.features = append(pr.features, f)
	}
	return pr
}

// read fills dst from the current row.
func (p *predictor) read(dst []float64) (err error) {
	p.row++
	lacks := func(source int) bool { return !p.query.Has(source) }
	for j, f := range p.features {
		if f.given >= 0 && p.query.Has(f.given) && slices.ContainsFunc(f.sources, lacks) {
			f.field = field{index: f.given}
		}
		if dst[j], err = p.number(f.field); err != nil {
			return err
		}
	}
	return nil
}

// features returns the fields on which a fitted value depends.
func (p *plan) features() []string {
	if p.spec.Trials != "" || p.spec.Exposure != "" {
		return p.columns[1 : len(p.columns)-1]
	}
	return p.columns[1:]
}

func (s *Set) readFeatures(row []byte) ([]float64, error) {
	names := s.features()
	if len(names) == 0 {
		return nil, nil
	}
	p, _ := s.predictors.Get().(*predictor)
	if p == nil {
		p = s.newPredictor()
	}
	defer s.predictors.Put(p)
	p.query.Reset(row)
	features := make([]float64, len(names))
	err := p.query.Next()
	if err == nil {
		err = p.read(features)
	}
	if bad, ok := errors.AsType[*rows.Error](err); ok && bad.Field != "" {
		return nil, badRequest("%s: %v", bad.Field, bad.Err)
	} else if ok {
		return nil, badRequest("the row: %v", bad.Err)
	}
	if err != nil || p.query.Next() == nil {
		return nil, badRequest("predict takes one row, with %s", strings.Join(names, ", "))
	}
	return features, nil
}

func (s *Set) predict(ctx context.Context, q Query) (*Prediction, error) {
	fitter, ok := s.sampler.Loss.(loss.Predictor)
	if !ok {
		return nil, badRequest("the %s loss has no fitted value; write the curve as a formula, or ask for draws and apply it to them", s.Loss)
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
	fitted, err := fittedValues(fitter, cloud.Theta, features)
	if err != nil {
		return nil, err
	}
	return &Prediction{s.heading(state, q.Key), particles.Summarize(fitted, cloud.Weights)}, nil
}

// fittedValues returns the fitted value at each particle.
func fittedValues(fitter loss.Predictor, theta [][]float64, features []float64) (_ []float64, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = badRequest("a panic in the loss's Predict: %v", cause)
		}
	}()
	n := len(theta[0])
	fitted, tile := make([]float64, n+loss.Lanes), make([]float64, loss.Tile*len(theta))
	for from := 0; from < n; from += loss.Tile {
		points := loss.Gather(tile, theta, from, min(from+loss.Tile, n))
		fitter.Predict(fitted[from:from+points.N], points, features)
	}
	return fitted[:n], nil
}
