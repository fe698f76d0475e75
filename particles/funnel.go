package particles

import (
	"example.com/gibbs/particles/internal/conjugate"
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/loss"
)

// funnelled reports whether a regression has so few rows for each parameter that its sd is uncertain, and the spread
// of its coefficients with it. No normal law is near such a posterior.
func (s *sampler) funnelled() bool {
	return s.d > 2 && s.objective.Facts.Role(s.d-1) == loss.Scale && s.alpha*s.Exposure < 2*float64(s.d)
}

// drawsFunnel reports whether the cloud is made by [sampler.drawFunnel], and not by tempering the rows in.
func (s *sampler) drawsFunnel() bool {
	if s.conjugate != nil || !s.funnelled() {
		return false
	}
	_, builtIn := loss.LinkOf(s.cfg.Loss)
	near, _ := conjugate.Near(loss.Linear(s.d-2), s.cfg.Priors)
	return builtIn && near != nil
}

// drawFunnel draws exactly under normal errors and normal priors, and then tempers to the real ones.
func (s *sampler) drawFunnel() error {
	w, o := s.w, s.objective
	defer w.Release(w.Mark())
	linear, statistic := past.NewObjective(loss.Linear(s.d-2), s.cfg.Priors, o.Schema, o.Faults), s.statistic
	if s.unfold(); statistic == nil {
		statistic = w.Zeros(linear.Sufficient.StatisticSize())
		s.logged().Scan(w, func(_ int64, rows loss.Rows) bool {
			linear.Sufficient.Accumulate(statistic, rows)
			return true
		})
	}
	near, laws := conjugate.Near(linear.Loss, s.cfg.Priors)
	s.cloud.Resize(s.cloud.Room())
	if err := near.Draw(w, s.rng, &s.cloud, statistic, s.alpha); err != nil {
		return err
	}
	path := smc.Path{
		From: smc.Target{Laws: laws, Alpha: s.alpha}, Base: linear.Statistic(w, statistic), To: s.target(), Added: s.potential(),
		Moves: smc.LongPath, Charter: near.Funnel(w, statistic, s.alpha),
	}
	path.Base.Eval(w, s.cloud.Potential, s.cloud.U)
	if _, err := s.kernel.Temper(w, s.rng, &s.cloud, path); err != nil {
		return err
	}
	if err := s.kernel.Rejuvenate(w, s.rng, &s.cloud, path.To, path.Added, path.Charter); err != nil { // The real tails are heavier.
		return err
	}
	return s.checkPrecision()
}
