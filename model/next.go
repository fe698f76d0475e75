package model

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/wire"
	"example.com/gibbs/particles"
	"example.com/gibbs/particles/loss"
)

// Next says what to expect of a new row's target: three quantiles or, for a label, the probability of a 1.
type Next struct {
	Q05         *float64 `json:"q05,omitzero"`
	Q50         *float64 `json:"q50,omitzero"`
	Q95         *float64 `json:"q95,omitzero"`
	Probability *float64 `json:"probability,omitzero"`
}

// outcome returns the fields that a question may give besides its features: the target, then any trials or exposure.
func (p *plan) outcome() []string {
	if !p.Scores {
		return nil
	}
	return slices.Concat(p.columns[:1], p.columns[1+len(p.features()):])
}

// addNext adds what to expect of a question's target, given its fitted value at each particle, and the surprise if it has one.
func (p *plan) addNext(fit *Fit, forecast *particles.Forecast, cloud *particles.Snapshot, q question, fitted []float64) error {
	l := p.sampler.Loss
	doubt := fit.Fitted.SD
	if len(p.terms) == 0 {
		typical, err := fittedValues(l.(loss.Predictor), cloud.Theta, forecast.Typical[1:][:len(q.features)])
		if err != nil {
			return err
		}
		doubt = particles.Summarize(floats.SubTo(typical, fitted, typical), cloud.Weights).SD
	}
	outcome, row := l.(loss.Forecaster).Outcome(), append([]float64{q.target}, q.features...)
	if outcome.Success && (!outcome.Sized || math.IsNaN(q.size)) && l.Facts().LogLikelihood {
		fit.Next = &Next{Probability: new(fit.Fitted.Mean)}
	}
	switch {
	case !outcome.Sized:
	case !math.IsNaN(q.size):
		row = append(row, q.size)
	case outcome.Success: // Nothing more can be said without the trials.
		return nil
	default:
		row = append(row, 1)
	}
	if checker, ok := l.(loss.Checker); ok && checkRow(checker, row) != nil {
		row[0] = math.NaN()
	}
	if len(p.terms) > 0 {
		row = slices.Replace(row, 1, 1+len(q.features), fit.Fitted.Q50)
	}
	score := forecast.Score(row, doubt)
	if wire.Number(score.Q95 - score.Q05).Defined() {
		fit.Next = &Next{Q05: &score.Q05, Q50: &score.Q50, Q95: &score.Q95}
	}
	if !math.IsNaN(score.Surprise) {
		fit.Surprise = new(wire.Number(score.Surprise))
	}
	return nil
}
