package model

import (
	"example.com/gibbs/internal/wire"
	"example.com/gibbs/model/internal/schedule"
	"example.com/gibbs/particles"
	"example.com/gibbs/particles/loss"
)

// A RowScore sets one row beside what was expected of it before it was learnt.
type RowScore struct {
	Key string
	// The row's message and its place there. For a file, Position is its line, and Sequence counts the rows before it on that line.
	Sequence uint64
	Position int64
	particles.Score
}

// OnScore has report called for each row that is learnt, if the model has [Description.Scores]. One key's calls come
// in the order of its rows. Calls for different keys may come at the same time, and must not call the Set.
func OnScore(report func(RowScore)) Option { return func(o *options) { o.onScore = report } }

func (p *plan) configureSurprise() error {
	f, fits := p.sampler.Loss.(loss.Forecaster)
	p.Scores = fits
	switch limit := p.spec.Surprise; {
	case limit == 0:
	case !(0 < limit && limit < 1):
		return badSetting("surprise", "%v is not between 0 and 1", limit)
	case !fits:
		return badSetting("surprise", "the %s loss has no fitted value; write the curve as a formula", p.Loss)
	case f.Outcome().Success && !p.sampler.Loss.Facts().LogLikelihood:
		return badSetting("surprise", "the %s loss gives no probability; use logistic", p.Loss)
	}
	p.sampler.Surprise = p.spec.Surprise
	return nil
}

// noticed takes what a key's posterior has found at one row.
func (s *Set) noticed(key string, id uint64, at schedule.Origin, n particles.Notice) {
	if n.Score != nil && s.options.onScore != nil {
		s.options.onScore(RowScore{key, at.Sequence, at.Position, *n.Score})
	}
	if s.ledger == nil {
		return
	}
	if c := n.Change; c != nil {
		s.ledger.Notice(Event{
			Kind: ChangeEvent, Key: key, Incarnation: id, N: n.N, Sequence: at.Sequence,
			Change: &wire.Change{Count: c.Count, Row: c.Row, Time: wire.TimeOf(c.Time)},
		})
	}
	if score := n.Score; score != nil && score.Surprise < s.spec.Surprise {
		s.ledger.Notice(Event{
			Kind: SurpriseEvent, Key: key, Incarnation: id, N: n.N, Sequence: at.Sequence, Surprise: new(wire.Number(score.Surprise)),
			Row: &wire.ScoredRow{
				Position: at.Position, Target: wire.Number(score.Target), Fitted: wire.Number(score.Fitted),
				Q05: wire.Number(score.Q05), Q50: wire.Number(score.Q50), Q95: wire.Number(score.Q95),
			},
		})
	}
}
