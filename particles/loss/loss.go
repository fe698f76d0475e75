// Package loss holds the losses that define a Gibbs posterior, and the
// interfaces through which the sampler and the monitor use any loss.
//
// A regression loss reads rows of the form (target, feature 1, …, feature k),
// and its parameters are (intercept, coefficient 1, …, coefficient k), then sd
// where it has one. [Func] turns a plain Go function into a loss.
package loss

// A Loss scores parameter vectors on rows. It must be pure and safe for
// concurrent use. A NaN or +Inf value gives that point no weight.
type Loss interface {
	Facts() Facts
	// Each sets dst[r*theta.N+i] to the loss of point i on row r. It ignores weights.
	Each(dst []float64, theta Points, rows Rows)
	// Sum adds to dst[i] the weighted loss of point i over all rows.
	Sum(dst []float64, theta Points, rows Rows)
}

// Facts are what is known about a loss. False is always safe.
type Facts struct {
	Parameters int // Length of θ.
	Fields     int // Values that the loss reads from the start of a row.

	Convex        bool // Convex in θ, so the loss itself has no second mode.
	Finite        bool // Finite on every row that passes Check, short of overflow.
	NonNegative   bool // Never below 0, so its least sum tells how far the rows scatter.
	Bounded       bool // Always in [0, 1].
	LogLikelihood bool // A negative log density, constants included.
	Unitless      bool // Unchanged by the data's units, so an automatic α stays at or below 1.
	Stepwise      bool // Piecewise constant in θ.
	Threshold     bool // It may jump where a parameter crosses a field, so slopes are no reason to narrow an interval.

	Roles []Role // One for each parameter. Nil means that all are ordinary.
}

// A Role says what a parameter does in a loss.
type Role uint8

// The roles.
const (
	Ordinary Role = iota
	Scale         // The spread of the noise, such as an sd. It is calibrated apart from the other parameters.
)

// Role returns that of parameter j.
func (f Facts) Role(j int) Role {
	if j < len(f.Roles) {
		return f.Roles[j]
	}
	return Ordinary
}

// withScale returns the facts with one more parameter, a scale.
func (f Facts) withScale() Facts {
	roles := make([]Role, f.Parameters, f.Parameters+1)
	copy(roles, f.Roles)
	f.Parameters, f.Roles = f.Parameters+1, append(roles, Scale)
	return f
}

// A Checker is a loss that is defined on only some rows.
type Checker interface {
	// Check says why a row of finite values lies outside the loss's domain, or returns nil.
	Check(row []float64) error
}

// An Offsetter is a loss that leaves a huge constant out of Each and Sum, where
// it would round away every other row.
type Offsetter interface {
	// Offset returns the weighted sum of the constants left out for these rows.
	Offset(rows Rows) float64
}

// A Predictor is a loss with a fitted value: a mean, a quantile or a probability.
type Predictor interface {
	// Predict sets dst[i] to the fitted value of point i at these features.
	Predict(dst []float64, theta Points, features []float64)
}

// A Curve is a loss that is small where its residuals are. They guide the search for the best fit, and
// have no effect on the posterior.
type Curve interface {
	// Residuals sets dst[r*theta.N+i] to the residual of point i on row r.
	Residuals(dst []float64, theta Points, rows Rows)
	// Parameters lists those on which the residuals depend. The residuals are jointly affine in the
	// linear ones, whatever the others are.
	Parameters() (linear, nonlinear []int)
}

// A Bundler is a loss whose every row stands for several observations.
type Bundler interface {
	// Count returns the number of observations in a row.
	Count(row []float64) float64
	// Unbundle returns weighted single observations with the same summed loss as rows.
	Unbundle(rows Rows) Rows
}

// Sufficient is a loss whose sum over any rows depends on a statistic of fixed
// size. The statistic of no rows is all zeros.
type Sufficient interface {
	StatisticSize() int
	// Accumulate adds weighted rows to stat.
	Accumulate(stat []float64, rows Rows)
	// Merge adds the rows behind other to stat.
	Merge(stat, other []float64)
	// Discount multiplies the weight of every row behind stat by factor.
	Discount(stat []float64, factor float64)
	// SumStatistic is Sum over the rows behind stat.
	SumStatistic(dst []float64, theta Points, stat []float64)
	// Minimum returns the infimum of that sum over θ, which may be -Inf.
	Minimum(stat []float64) float64
}

// Gaussian is a sufficient loss of the form log(sd·√(2π)) + (y − η)²/(2·sd²),
// with η linear in every parameter but the last, which is sd.
type Gaussian interface {
	// Factor writes the upper triangular R with RᵀR = [1 X y]ᵀW[1 X y] to dst,
	// a square of side Parameters in row-major order, and returns the total weight.
	Factor(dst, stat []float64) (weight float64)
}
