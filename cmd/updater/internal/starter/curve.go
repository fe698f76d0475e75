package starter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"example.com/gibbs/internal/rows"
	"example.com/gibbs/internal/spelling"
	"example.com/gibbs/model"
	"example.com/gibbs/particles"
	"example.com/gibbs/particles/loss"
)

// source returns the formula or the expression, and which of the two it is.
func (d *Draft) source() (setting, text string) {
	if d.spec.Formula != "" {
		return "formula", d.spec.Formula
	}
	return "expr", d.spec.Expr
}

// chooseCurvePriors finds the best fit, and gives each parameter a wide prior about it. The parameters
// are the names in the source that are not columns.
func (d *Draft) chooseCurvePriors(ctx context.Context, columns []*column) error {
	setting, _ := d.source()
	spec, unused := d.spec, []string{}
	spec.Priors = map[string]string{}
	for _, c := range columns {
		if inSource := slices.Contains(d.names, c.name); inSource && !c.present {
			spec.Priors[c.name] = ""
		} else if inSource && c.count == 0 {
			return c.problem
		} else if !slices.Contains(d.Fields(), c.name) {
			unused = append(unused, c.name)
		}
	}
	if _, isParameter := spec.Priors["pi"]; isParameter {
		return fmt.Errorf("pi is not a constant here, and would be fitted; write %v, or give the parameter another name", math.Pi)
	}
	switch len(spec.Priors) {
	case 0:
		return fmt.Errorf("the %s has no parameter: every name in it is a column", setting)
	case len(d.names):
		if len(unused) > 0 || setting == "expr" {
			return cmp.Or(misspelt(d.names, unused), fmt.Errorf("the %s names none of the columns, which are %s", setting, rows.List(unused, ", ")))
		}
	}
	if spec.Loss == "huber" { // Its delta comes from the residuals of the median.
		spec.Loss = "quantile"
	}
	built, err := spec.BuildLoss()
	if err != nil {
		return err
	}
	rows := d.sample.rows(built)
	if rows.Len() == 0 {
		return fmt.Errorf("no row has valid values for all of %s", strings.Join(built.Fields, ", "))
	}
	fit, err := particles.FindBestFit(ctx, built.Loss, rows)
	if errors.Is(err, particles.ErrNoFit) {
		return fmt.Errorf("the %s is not finite on every row, whatever its parameters; look for a log, a root or a division that some row breaks", setting)
	} else if err != nil {
		return err
	}
	var doubtful []string
	for j, name := range built.Parameters {
		if math.Abs(fit.Theta[j]) > runaway && rows.Len() > len(fit.Theta) {
			return fmt.Errorf("the loss keeps falling as %s grows, so there is no best fit; write the priors by hand, with the range that it may have", name)
		} else if math.IsInf(fit.SD[j], 1) || onPlateau(built.Loss, fit, j, rows) {
			doubtful = append(doubtful, name)
		}
	}
	if err := misspelt(doubtful, unused); err != nil {
		return err
	}
	if d.spec.Loss == "huber" {
		d.spec.Delta = cmp.Or(2*medianResidual(built.Loss.(loss.Curve), fit.Theta, rows), 1) // 1.35 sds of normal noise, as Huber chose.
	}
	d.addFitted(built, fit, rows, columns[0])
	return nil
}

// onPlateau reports whether parameter j can move by a standard error, one way or the other, and leave the loss as it is.
func onPlateau(l loss.Loss, fit particles.BestFit, j int, rows loss.Rows) bool {
	const rounding = 1e-12
	after := func(steps float64) float64 { return lossWith(l, fit.Theta, j, fit.Theta[j]+steps*fit.SD[j], rows) }
	least := after(0)
	same := func(steps float64) bool { return math.Abs(after(steps)-least) <= rounding*math.Abs(least) }
	return same(1) || same(-1)
}

// misspelt returns an error if one of some doubtful parameters resembles a column that is not used.
func misspelt(parameters, unused []string) error {
	for _, name := range parameters {
		if column := spelling.Nearest(name, unused); column != "" {
			return fmt.Errorf("no column is named %q; did you mean %q?", name, column)
		}
	}
	return nil
}

func (d *Draft) addFitted(built model.Custom, fit particles.BestFit, rows loss.Rows, target *column) {
	ranges := separateMirrors(fit)
	for j, name := range built.Parameters {
		x, sd, r := fit.Theta[j], fit.SD[j], ranges[j]
		undefinedAt := func(value float64) bool { return math.IsNaN(lossWith(built.Loss, fit.Theta, j, value, rows)) }
		positive := x > 0 && undefinedAt(-x)
		share := positive && x < 1 && r == wholeLine && undefinedAt(2-x) && !undefinedAt((1+x)/2)
		note, scale := "fits at "+roundAmong(x, sd), max(math.Abs(x), width*sd)
		switch {
		case rows.Len() <= len(fit.Theta):
			note, x, scale, r = "a guess, since the rows are too few", 0, 10, wholeLine
		case math.IsInf(sd, 1):
			note, scale = "the rows fix only a combination of this and other parameters", cmp.Or(math.Abs(x), 1)
		case r != wholeLine:
			note += "; the range leaves out a mirror image, which fits as well"
		}
		switch {
		case built.Loss.Facts().Role(j) == loss.Scale:
			if x > 0 && x < 1e-12*target.scale() {
				note = "the rows have no noise, so this has no posterior; use loss: quantile"
			}
			d.addPrior(name, "halfcauchy", max(width*cmp.Or(x, target.scale()), leastNoise*target.scale()))
		case share:
			d.addPrior(name, "beta", 1, 1)
		case (positive && r.low <= 0 || r.low == 0) && math.IsInf(r.high, 1):
			d.addPrior(name, "halfcauchy", scale)
		case r == wholeLine:
			d.addLocation(name, "cauchy", x, scale)
		default:
			if positive {
				r.low = max(r.low, 0)
			}
			low, high := max(r.low, x-reach*scale), min(r.high, x+reach*scale)
			d.priors = append(d.priors, [2]string{name, fmt.Sprintf("uniform(%s, %s)", roundAmong(low, x-low), roundAmong(high, high-x))})
		}
		d.priors[len(d.priors)-1][1] += "  # " + note
	}
}

const (
	reach      = 4     // How far a uniform prior extends on a side with no mirror image, in multiples of the usual scale.
	runaway    = 1e100 // A fit beyond this has not stopped at an optimum.
	leastNoise = 1e-3  // The least scale of sd's prior, as a share of the target's, since a few rows may be fitted exactly.
)

type interval struct{ low, high float64 }

var wholeLine = interval{math.Inf(-1), math.Inf(1)}

// separateMirrors returns a range for each parameter, such that the fit is within them all and no mirror
// image is. Each image is cut off halfway: at a change of sign if it has one, or else along the parameter in
// which it lies the most standard errors away, and along any that has swapped with that one.
func separateMirrors(fit particles.BestFit) []interval {
	const leastGap = 4 // Standard errors. A cut between nearer images would also cut into the posterior.
	ranges := slices.Repeat([]interval{wholeLine}, len(fit.Theta))
	cutsOf := func(image []float64) (cuts []float64, best int, gap float64) {
		for j, x := range fit.Theta {
			cut, g := (x+image[j])/2, math.Abs(image[j]-x)/fit.SD[j]
			if math.Abs(cut) < 0.01*math.Abs(x) {
				cut, g = 0, g*1e6 // A change of sign is the plainest cut.
			}
			if cuts = append(cuts, cut); g > gap {
				best, gap = j, g
			}
		}
		return cuts, best, gap
	}
	// Images that differ in few parameters come first, since their cuts often exclude the rest.
	changes := func(image []float64) (n int) {
		for j, x := range fit.Theta {
			if math.Abs(image[j]-x) > fit.SD[j] {
				n++
			}
		}
		return n
	}
	for _, image := range slices.SortedStableFunc(slices.Values(fit.Mirrors), func(a, b []float64) int { return changes(a) - changes(b) }) {
		cuts, best, gap := cutsOf(image)
		excluded := false
		for j, r := range ranges {
			excluded = excluded || image[j] < r.low || image[j] > r.high
		}
		for j, cut := range cuts {
			swapped := cut != 0 && math.Abs(image[j]-fit.Theta[best]) < fit.SD[best] && math.Abs(image[best]-fit.Theta[j]) < fit.SD[j]
			switch {
			case excluded || gap < leastGap || j != best && !swapped:
			case cut < fit.Theta[j]:
				ranges[j].low = max(ranges[j].low, cut)
			default:
				ranges[j].high = min(ranges[j].high, cut)
			}
		}
	}
	return ranges
}

// lossWith returns the summed loss at θ, with another value for parameter j.
func lossWith(l loss.Loss, theta []float64, j int, value float64, rows loss.Rows) float64 {
	theta = slices.Clone(theta)
	theta[j] = value
	sums := make([]float64, loss.Lanes)
	l.Sum(sums, point(theta), rows)
	return sums[0]
}

// medianResidual returns the median size of the residuals at θ.
func medianResidual(curve loss.Curve, theta []float64, rows loss.Rows) float64 {
	residuals := make([]float64, rows.Len()*loss.Lanes)
	curve.Residuals(residuals, point(theta), rows)
	for i, r := range residuals {
		residuals[i] = math.Abs(r)
	}
	slices.Sort(residuals)
	return residuals[min(rows.Len()+len(theta), 2*rows.Len()-1)*loss.Lanes/2] // The fit passes through one row for each parameter.
}

// point returns θ in every lane.
func point(theta []float64) loss.Points {
	return loss.Gather(make([]float64, len(theta)*loss.Lanes), slices.Collect(slices.Chunk(theta, 1)), 0, 1)
}

// roundAmong writes x down to the second digit of a distance that matters.
func roundAmong(x, distance float64) string {
	if !(math.Abs(x) > distance && distance > 0) {
		return round(x, 2)
	}
	return round(x, min(2+int(math.Floor(math.Log10(math.Abs(x)))-math.Floor(math.Log10(distance))), 15))
}
