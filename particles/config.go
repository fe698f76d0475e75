package particles

import (
	"errors"
	"fmt"
	"slices"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

// Limits on a Config.
const (
	MaxParameters = 128
	MaxParticles  = 1 << 20
)

// Config describes a posterior, prior(θ)·exp(−Alpha·Σ Loss(θ, row)).
type Config struct {
	Loss   loss.Loss
	Priors []prior.Prior // One per parameter.

	// Terms add pooled effects of categories to a regression loss. Each term's sd, unless it is fixed, is one
	// more parameter after the loss's own. A row has a level for each term after the loss's fields: see [AppendLevel].
	Terms []Term

	// Hypotheses, in place of Priors, restricts θ to a finite set, which is
	// weighted exactly. It needs a fixed Alpha.
	Hypotheses []Hypothesis

	// Alpha is the temperature. Zero chooses it from the data, and calibrates each
	// snapshot, so that every interval covers as it claims.
	Alpha float64

	Particles int // Size of the cloud, rounded up to a multiple of 32. Zero means 2048, or with terms 256 to 1024, as their cost allows.
	Seed      uint64

	// A row is the loss's fields, then its weight if Weighted, its cluster if Clustered, and its time if Timed.
	Weighted  bool // The weight is positive, and multiplies the row's loss.
	Clustered bool // The cluster is any finite number. Rows with the same one are one independent unit.

	// At most one of these three may be set. An age is in observations or, if Timed, in the unit of the rows' times.
	HalfLife   float64 // The age at which a row counts half.
	Window     float64 // The age at which a row stops counting.
	AutoWindow bool    // Only the rows since the last change count, up to AutoWindowRows.

	// A timed row weighs what its own time says. One dated far ahead counts as of the present, and moves the clock
	// only if the next row bears it out. TrustTimes believes it at once, as suits times of arrival.
	Timed, TrustTimes bool

	// Surprise asks for a [Notice] of each row whose surprise is below it, and at 1 of every row. It may change at Restore.
	Surprise float64

	// Reference is a value of θ whose loss is tracked exactly. It may change at Restore.
	Reference []float64

	// History holds past rows. Nil keeps them in memory, and Save then writes them too.
	History Store
}

// A Hypothesis is one value of θ, with a prior weight on any positive scale.
type Hypothesis struct {
	Theta []float64
	Prior float64
}

// checked returns the config with its defaults filled in.
func (c Config) checked() (Config, error) {
	if c.Loss == nil {
		return c, errors.New("no loss is set")
	}
	facts := c.Loss.Facts()
	d := facts.Parameters
	switch {
	case d < 1 || d > MaxParameters:
		return c, fmt.Errorf("the loss has %d parameters, want 1 to %d", d, MaxParameters)
	case facts.Roles != nil && len(facts.Roles) != d:
		return c, fmt.Errorf("the loss has %d roles for %d parameters", len(facts.Roles), d)
	case facts.Fields < 1:
		return c, errors.New("the loss reads no field of a row")
	case !num.Finite(c.Alpha) || c.Alpha < 0:
		return c, fmt.Errorf("alpha is %v, want a positive number, or 0 to choose it from the data", c.Alpha)
	case !num.Finite(c.HalfLife) || c.HalfLife < 0:
		return c, fmt.Errorf("the half-life is %v, want a positive number, or 0 never to forget", c.HalfLife)
	case !num.Finite(c.Window) || c.Window < 0:
		return c, fmt.Errorf("the window is %v, want a positive number, or 0 for none", c.Window)
	case c.HalfLife > 0 && c.windowed() || c.Window > 0 && c.AutoWindow:
		return c, errors.New("set only one of a half-life, a window and an automatic window")
	case c.Timed && !c.Forgets():
		return c, errors.New("timed rows need a half-life or a window")
	case !(0 <= c.Surprise && c.Surprise <= 1):
		return c, fmt.Errorf("the surprise is %v, want a number from 0 to 1", c.Surprise)
	case c.Reference != nil && !isVector(c.Reference, d):
		return c, fmt.Errorf("the reference is %v, want %d finite numbers", c.Reference, d)
	}
	c.Priors, c.Terms, c.Reference = slices.Clone(c.Priors), slices.Clone(c.Terms), slices.Clone(c.Reference)
	if c.Hypotheses != nil {
		c.Particles = num.Pad(len(c.Hypotheses))
		return c, c.checkHypotheses(d)
	}
	if c.Particles == 0 && len(c.Terms) == 0 {
		c.Particles = 2048
	}
	if c.Particles < 0 || c.Particles > MaxParticles || c.Particles > 0 && num.Pad(c.Particles) < 4*d {
		return c, fmt.Errorf("%d particles: want at least 4 per parameter, and at most %d", c.Particles, MaxParticles)
	}
	c.Particles = num.Pad(c.Particles)
	if len(c.Priors) != d {
		return c, fmt.Errorf("%d priors for %d parameters", len(c.Priors), d)
	}
	for j, p := range c.Priors {
		if err := p.Err(); err != nil {
			return c, fmt.Errorf("parameter %d: %w", j, err)
		}
	}
	if ranger, ok := c.Loss.(loss.Ranger); ok {
		sizes := make([]float64, d)
		for j, p := range c.Priors {
			sizes[j] = max(-p.Quantile(0.05), p.Quantile(0.95))
		}
		c.Loss = ranger.Within(sizes)
	}
	return c, nil
}

func (c Config) checkHypotheses(d int) error {
	switch n := len(c.Hypotheses); {
	case n == 0 || n > MaxParticles:
		return fmt.Errorf("%d hypotheses, want 1 to %d", n, MaxParticles)
	case c.Priors != nil:
		return errors.New("set either priors or hypotheses, not both")
	case c.Alpha == 0:
		return errors.New("a finite set of hypotheses needs a fixed alpha")
	}
	for i, h := range c.Hypotheses {
		if !isVector(h.Theta, d) || !num.Finite(h.Prior) || h.Prior <= 0 {
			return fmt.Errorf("hypothesis %d: want %d finite numbers and a positive prior", i, d)
		}
	}
	return nil
}

func isVector(x []float64, length int) bool { return len(x) == length && num.AllFinite(x) }
