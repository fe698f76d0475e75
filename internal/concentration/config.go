package concentration

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"example.com/gibbs/internal/num"
)

// MaxBalls is the largest number of radii in [Config.Epsilon].
const MaxBalls = 32

// Config says what to measure. Its zero value is a sound default.
//
// The balls' centre is the sampler's Reference, because only the sampler can
// track its loss. Without one it is the unknown risk minimiser.
type Config struct {
	// Epsilon holds the radii of the balls. Empty means 0.1, 0.01, …, 0.00001.
	Epsilon []float64
	// Rho is the order of the divergence, at most α. Zero means α, or at most
	// 1/2 for a log-likelihood; under an automatic α it follows the data.
	Rho float64
	// Confidence is the probability that a certificate holds. Zero means 0.95.
	Confidence float64
	// Margin is how far the sampler's log Z may be too high, in nats. Zero
	// means a sixth of the number of parameters.
	Margin float64
	// Lipschitz, if set, promises that the loss changes by at most Lipschitz·x when
	// no parameter changes by more than x. Under normal priors, the separation
	// bounds then exist for ρ < α too.
	Lipschitz float64
	// Law, in a simulation, makes divergences exact. It needs a Reference, the truth.
	Law *Law
}

// A Law describes the distribution of the rows, by what the bounds need of it.
// Its functions must be safe for concurrent use, and must not keep theta.
type Law struct {
	// Divergence returns −log E exp(−ρ·(ℓ_θ − ℓ_truth)) / ρ. It is also called
	// with a negative ρ, and with ρ = 0 for the limit, which is the excess risk.
	Divergence func(theta []float64, rho float64) float64
	// Variance returns Var ℓ_θ. It is optional, and used for a bounded loss only.
	Variance func(theta []float64) float64
	// HalfLines declares that α ≤ 1 and that the model is a one-parameter
	// exponential family which holds the law. The separation bounds then
	// exist for ρ < α too.
	HalfLines bool
}

// A Monitor assesses snapshots. It holds no state, so one serves any number of
// posteriors and goroutines.
type Monitor struct {
	cfg   Config
	draws drawCache
}

// New checks cfg and returns its monitor.
func New(cfg Config) (*Monitor, error) {
	if err := cfg.validate(); err != nil {
		return nil, err
	}
	cfg.Epsilon = slices.Clone(cfg.Epsilon)
	if len(cfg.Epsilon) == 0 {
		cfg.Epsilon = []float64{0.1, 0.01, 0.001, 0.0001, 0.00001}
	}
	if cfg.Confidence == 0 {
		cfg.Confidence = 0.95
	}
	return &Monitor{cfg: cfg}, nil
}

func (c Config) validate() error {
	if len(c.Epsilon) > MaxBalls {
		return fmt.Errorf("epsilon has %d radii, the limit is %d", len(c.Epsilon), MaxBalls)
	}
	for i, eps := range c.Epsilon {
		if eps <= 0 || !num.Finite(eps) {
			return fmt.Errorf("epsilon is %v, want a positive number", eps)
		}
		if slices.Contains(c.Epsilon[:i], eps) {
			return fmt.Errorf("epsilon lists %v twice", eps)
		}
	}
	switch {
	case c.Rho < 0 || !num.Finite(c.Rho):
		return fmt.Errorf("rho is %v, want a positive number", c.Rho)
	case !(c.Confidence >= 0 && c.Confidence < 1):
		return fmt.Errorf("confidence is %v, want a number between 0 and 1, such as 0.95", c.Confidence)
	case c.Margin < 0 || !num.Finite(c.Margin):
		return fmt.Errorf("margin is %v, want a positive number", c.Margin)
	case c.Lipschitz < 0 || !num.Finite(c.Lipschitz):
		return fmt.Errorf("the Lipschitz constant is %v, want a positive number", c.Lipschitz)
	case c.Law != nil && c.Law.Divergence == nil:
		return errors.New("the law has no Divergence")
	}
	return nil
}

// nats is −log of the probability that a certificate fails.
func (c Config) nats() float64 { return -math.Log1p(-c.Confidence) }
