package monitor

import (
	"example.com/gibbs/internal/wire"
	"example.com/gibbs/particles"
)

// The parts of a report.
type (
	// A Report is what a [Monitor] found in one snapshot.
	Report = wire.Report
	// Centre names the point from which divergences are measured.
	Centre = wire.Centre
	// Divergence describes the divergence from the centre over the posterior.
	Divergence = wire.Divergence
	// A Ball is the set of parameters whose divergence is below a fixed radius.
	Ball = wire.Ball
	// A ShrinkingBall has a fixed fraction of the Radius bound as its radius.
	ShrinkingBall = wire.ShrinkingBall
	// A Bound is a certificate, which holds at the report's confidence, or else an estimate.
	Bound = wire.Bound
	// A Number is a float64 that may be undefined, and is then null in JSON.
	Number = wire.Number
)

// The states that are published as answers and metrics.
type (
	// A Source hands its latest states to a scrape.
	Source = wire.Source
	// A ModelState is what one model, or one partition of it, exports as metrics.
	ModelState = wire.ModelState
	// A KeyState is all that is published about one posterior.
	KeyState = wire.KeyState
	// A Parameter summarises one marginal of a posterior.
	Parameter = wire.Parameter
	// Parameters is a JSON object by name that keeps the model's order.
	Parameters = wire.Parameters
	// CumulativeLoss is the running loss on rows before they were learnt.
	CumulativeLoss = wire.CumulativeLoss
	// A Change says how many changes have been found in a key's rows, and where the last one was.
	Change = wire.Change
	// A Score says how well a posterior has done on recent rows.
	Score = wire.Score
	// A Standing is one key's place in a comparison across keys.
	Standing = wire.Standing
	// A Term is one of a model's categories.
	Term = wire.Term
	// A Level summarises the effect of one level of a term.
	Level = wire.Level
	// An Interval is a finite range of values.
	Interval = wire.Interval
	// A Verdict says how a key stands against the baseline.
	Verdict = wire.Verdict
	// Lift holds quantiles of a key's gain over the baseline key.
	Lift = particles.Summary
)

// The kinds of centre.
const (
	Minimiser = wire.Minimiser // The unknown risk minimiser.
	Pinned    = wire.Pinned    // The sampler's Reference.
	Truth     = wire.Truth     // The sampler's Reference, with a Law.
)

// The reasons in a Report's Withheld, besides DependentRows.
const (
	FewRows      = wire.FewRows
	SamplerDoubt = wire.SamplerDoubt
	NoFloor      = wire.NoFloor
)

// The names in a Report's Bounds.
const (
	MeanDivergence  = wire.MeanDivergence
	Radius          = wire.Radius
	RiskVariance    = wire.RiskVariance
	RiskWorstCase   = wire.RiskWorstCase
	RiskHoeffding   = wire.RiskHoeffding
	RiskRelative    = wire.RiskRelative
	ZhangDivergence = wire.ZhangDivergence
	ZhangRate       = wire.ZhangRate
)

// The names in a Ball's LogBounds.
const (
	Exponential     = wire.Exponential
	PriorFactor     = wire.PriorFactor
	Separation      = wire.Separation
	SeparationPrior = wire.SeparationPrior
	ZhangMass       = wire.ZhangMass
)

// The flags that the sampler does not raise.
const (
	Stale            = wire.Stale
	InputGap         = wire.InputGap
	DependentRows    = wire.DependentRows
	CentralCondition = wire.CentralCondition
	ReferenceBeaten  = wire.ReferenceBeaten
)

// Explain says in one plain sentence what a flag means, the sampler's too.
func Explain(flag string) string { return wire.Explain(flag) }

// Describe returns the part of a state that a snapshot holds, given the
// parameters' names. The caller adds the model, the key and the rest.
func Describe(s *particles.Snapshot, names []string) KeyState { return wire.Describe(s, names) }
