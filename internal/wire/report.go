package wire

// A Report is what the monitor found in one snapshot. Nothing changes it afterwards.
type Report struct {
	N          int64    `json:"n"`
	Rho        float64  `json:"rho"`
	Confidence float64  `json:"confidence"`
	Centre     Centre   `json:"centre"`
	Flags      []string `json:"flags"` // Among DependentRows, CentralCondition and ReferenceBeaten.

	Divergence     Divergence       `json:"divergence"`
	Balls          []Ball           `json:"balls"` // In the order of Config.Epsilon; none before the first row.
	ShrinkingBalls []ShrinkingBall  `json:"shrinking_balls"`
	Bounds         map[string]Bound `json:"bounds"` // Those that the model defines, by name.
	// Withheld says why MeanDivergence is only an estimate: FewRows, DependentRows, SamplerDoubt or NoFloor.
	Withheld string `json:"withheld,omitempty"`

	KL          Number `json:"kl"`           // KL(posterior‖prior).
	CriticalRho Number `json:"critical_rho"` // Above this order, divergences near the centre turn negative.
	LogEValue   Number `json:"log_e_value"`  // The evidence against a reference.
}

// Centre names the point from which divergences are measured.
type Centre string

// The kinds of centre.
const (
	Minimiser Centre = "minimiser" // The unknown risk minimiser.
	Pinned    Centre = "reference" // The sampler's Reference.
	Truth     Centre = "truth"     // The sampler's Reference, with Config.Law.
)

// Divergence describes d_ρ over the posterior.
type Divergence struct {
	Mean  Number `json:"mean"`
	Q50   Number `json:"q50"`
	Q90   Number `json:"q90"`
	Q99   Number `json:"q99"`
	Noise Number `json:"noise"` // The sampling error of one particle's d_ρ; 0 under a known law.
}

// A Ball is the set {θ: d_ρ(θ) < Epsilon}.
type Ball struct {
	Epsilon      float64          `json:"epsilon"`
	MassOutside  Number           `json:"mass_outside"`
	LogMassBound Number           `json:"log_mass_bound"`  // The Exponential bound.
	LogBounds    map[string]Bound `json:"log_mass_bounds"` // Every bound on log MassOutside, by name.
}

// A ShrinkingBall has a fixed fraction of the Radius bound as its radius.
type ShrinkingBall struct {
	Fraction    float64 `json:"fraction"`
	Epsilon     float64 `json:"epsilon"`
	MassOutside Number  `json:"mass_outside"`
}

// A Bound is a certificate, which holds at the report's confidence, or else an
// estimate, which promises nothing. Its value is finite.
type Bound struct {
	Value     float64 `json:"value"`
	Certified bool    `json:"certified"`
}

// The reasons in [Report.Withheld], besides DependentRows. All but NoFloor apply to every bound.
const (
	FewRows      = "few_rows"      // Too few to tell whether they are independent.
	SamplerDoubt = "sampler_doubt" // The sampler has raised a flag against its own particles.
	NoFloor      = "no_floor"      // The least summed loss cannot be bounded from below.
)

// The names in [Report.Bounds].
const (
	MeanDivergence  = "mean_divergence"
	Radius          = "radius"
	RiskVariance    = "risk_variance"
	RiskWorstCase   = "risk_worst_case"
	RiskHoeffding   = "risk_hoeffding"
	RiskRelative    = "risk_relative"
	ZhangDivergence = "zhang_divergence"
	ZhangRate       = "zhang_rate"
)

// The names in [Ball.LogBounds].
const (
	Exponential     = "exponential"
	PriorFactor     = "prior_factor"
	Separation      = "separation"
	SeparationPrior = "separation_prior"
	ZhangMass       = "zhang_mass"
)
