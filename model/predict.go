package model

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"gonum.org/v1/gonum/stat/distuv"

	"example.com/gibbs/internal/rows"
	"example.com/gibbs/internal/wire"
	"example.com/gibbs/particles"
	"example.com/gibbs/particles/loss"
)

// MaxPredictions is the most rows in one prediction.
const MaxPredictions = 1000

// A Prediction is the [Fit] of one row or, if the query gave an array, of each.
type Prediction struct {
	Heading
	Fit
	Rows []Fit `json:"rows,omitzero"`
}

// A Fit is the fitted value at a row of features: a mean, a quantile or a
// probability. Its interval is that of the fitted value, not of a new observation.
type Fit struct {
	Fitted Summary `json:"fitted,omitzero"`
	Next   *Next   `json:"next,omitzero"`
	// Surprise is the probability of a target as far out as the row's own, if it has one.
	Surprise *Number `json:"surprise,omitzero"`
	// Draw is the fitted value at one draw of the posterior, the same for all rows of a query. To act on the
	// row whose Draw is best is Thompson sampling.
	Draw *Number `json:"draw,omitzero"`
	// Unseen names the terms whose level is new. Its effect is then drawn from the law of all the term's effects.
	Unseen []string `json:"unseen,omitzero"`
}

// A question is one row to predict at.
type question struct {
	features     []float64
	levels       []string
	target, size float64 // NaN unless they are given. The size is the trials or the exposure.
}

// A predictor reads features and levels from a query's rows.
type predictor struct {
	*binding
	query    *rows.Reader
	names    []string // The features, the categories, and then the outcome.
	required []string // Without the outcome.
	features []feature
}

// A feature that is derived may be given in place of its sources.
type feature struct {
	field
	given   int   // Its own place in the reader; -1 if that holds a source.
	sources []int // Likewise.
}

func (p *plan) newPredictor() *predictor {
	required := slices.Concat(p.features(), p.categories())
	wanted := slices.Concat(required, p.outcome())
	inputs, _, _ := p.inputs(usesOf(wanted...))
	names := slices.Clone(inputs)
	for _, name := range wanted {
		names = appendNew(names, name)
	}
	reader := rows.NewMessageReader(names)
	pr := &predictor{binding: newBinding(p, reader), query: reader, names: wanted, required: required}
	pr.leftOut = func(name string) bool { return slices.Contains(inputs, name) && !reader.Mentions(reader.Index(name)) }
	for _, name := range wanted {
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

// read returns the current row.
func (pr *predictor) read(p *plan) (q question, err error) {
	pr.row++
	lacks := func(source int) bool { return !pr.query.Has(source) }
	find := func(name string) field {
		f := pr.features[slices.Index(pr.names, name)]
		if f.given >= 0 && pr.query.Has(f.given) && slices.ContainsFunc(f.sources, lacks) {
			return field{index: f.given}
		}
		return f.field
	}
	q.features = make([]float64, len(p.features()))
	for j, name := range p.features() {
		if q.features[j], err = pr.number(find(name)); err != nil {
			return q, err
		}
	}
	optional := [...]float64{math.NaN(), math.NaN()}
	for j, name := range p.outcome() {
		if x, err := pr.number(find(name)); err == nil {
			optional[j] = x
		}
	}
	q.target, q.size = optional[0], optional[1]
	levels := p.newLevelReader(find)
	for t := range p.terms {
		name, err := levels.level(pr.binding, t)
		if err != nil {
			return q, err
		}
		q.levels = append(q.levels, string(name))
	}
	return q, nil
}

// features returns the fields on which a fitted value depends.
func (p *plan) features() []string {
	if p.spec.Trials != "" || p.spec.Exposure != "" {
		return p.columns[1 : len(p.columns)-1]
	}
	return p.columns[1:]
}

// readQuestions reads one row, or an array of them.
func (s *Set) readQuestions(data jsontext.Value) (questions []question, _ error) {
	p, _ := s.predictors.Get().(*predictor)
	if p == nil {
		p = s.newPredictor()
	}
	defer s.predictors.Put(p)
	many := data.Kind() == '['
	if len(p.required) == 0 && !many && data.Kind() != '{' {
		return []question{{target: math.NaN(), size: math.NaN()}}, nil
	}
	p.query.Reset(data)
	for err := p.query.Next(); !errors.Is(err, io.EOF); err = p.query.Next() {
		var q question
		if err == nil {
			q, err = p.read(s.plan)
		}
		if err != nil {
			return nil, badQuestion(err, len(questions)+1, many)
		}
		if questions = append(questions, q); len(questions) > MaxPredictions {
			return nil, badRequest("the array has over %d rows, which is the limit", MaxPredictions)
		}
	}
	if len(questions) != 1 && !many {
		return nil, badRequest("predict takes one row or an array of rows, with %s", strings.Join(p.required, ", "))
	}
	return questions, nil
}

func badQuestion(err error, number int, many bool) error {
	place := "the row"
	if many {
		place = fmt.Sprintf("row %d", number)
	}
	if bad, ok := errors.AsType[*rows.Error](err); ok {
		if err = bad.Err; bad.Field != "" && many {
			place += ": " + bad.Field
		} else if bad.Field != "" {
			place = bad.Field
		}
	}
	return badRequest("%s: %v", place, err)
}

func (s *Set) predict(ctx context.Context, q Query) (*Prediction, error) {
	if _, ok := s.sampler.Loss.(loss.Predictor); !ok {
		return nil, badRequest("the %s loss has no fitted value; write the curve as a formula, or ask for draws and apply it to them", s.Loss)
	}
	questions, err := s.readQuestions(q.Row)
	if err != nil {
		return nil, err
	}
	v, err := s.lookUp(ctx, q.Key)
	if err != nil && q.Draw && q.Key != "" && AsError(err).Code == CodeUnknownKey { // As for draws, so that a bandit can start.
		v, err = s.prior()
	}
	if err != nil {
		return nil, err
	}
	if v, err = v.whole(ctx); err != nil {
		return nil, err
	}
	state, cloud, forecast, particle := v.state, v.cloud, v.forecast, -1
	if q.Draw {
		particle = int(distuv.NewCategorical(cloud.Weights, q.generator()).Rand())
	}
	answer := &Prediction{Heading: s.heading(state, q.Key), Rows: make([]Fit, len(questions))}
	for i, question := range questions {
		if answer.Rows[i], err = s.fit(cloud, forecast, question, particle); err != nil {
			return nil, err
		}
	}
	if q.Row.Kind() != '[' {
		answer.Fit, answer.Rows = answer.Rows[0], nil
	}
	return answer, nil
}

// fit answers a question, and adds its value at one particle unless that is -1.
func (p *plan) fit(cloud *particles.Snapshot, forecast *particles.Forecast, q question, particle int) (fit Fit, err error) {
	var fitted []float64
	if len(p.terms) > 0 {
		var unseen []int
		fitted, unseen = (&particles.Snapshot{Theta: cloud.Theta, Levels: cloud.Levels, Config: p.sampler}).Fitted(q.features, q.levels)
		for _, t := range unseen {
			fit.Unseen = append(fit.Unseen, p.Terms[t])
		}
	} else if fitted, err = fittedValues(p.sampler.Loss.(loss.Predictor), cloud.Theta, q.features); err != nil {
		return fit, err
	}
	if fit.Fitted = particles.Summarize(fitted, cloud.Weights); particle >= 0 {
		fit.Draw = new(wire.Number(fitted[particle]))
	}
	if forecast != nil {
		err = p.addNext(&fit, forecast, cloud, q, fitted)
	}
	return fit, err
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
