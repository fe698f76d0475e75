package prior

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"

	"gonum.org/v1/gonum/mathext"
	"gonum.org/v1/gonum/stat/distuv"

	"example.com/gibbs/internal/vec"
)

// Each family gives the density of its coordinate in closed form, which stays
// accurate where the value itself rounds to an end of the support.

var inf = math.Inf(1)

// Normal is the normal law.
func Normal(mean, sd float64) Prior {
	p := New(distuv.Normal{Mu: mean, Sigma: sd}, -inf, inf)
	p.draw, p.logDensity = normalCoordinate(mean, sd)
	return p.named("normal", sd > 0, "sd > 0", mean, sd)
}

// Gaussian returns the mean and sd of a normal prior. For any other, ok is false.
func (p Prior) Gaussian() (mean, sd float64, ok bool) {
	law, ok := p.Distribution.(distuv.Normal)
	return law.Mu, law.Sigma, ok && p.low == -inf && p.high == inf
}

// LogNormal is the law whose logarithm has mean mu and standard deviation sigma.
func LogNormal(mu, sigma float64) Prior {
	p := New(distuv.LogNormal{Mu: mu, Sigma: sigma}, 0, inf)
	p.draw, p.logDensity = normalCoordinate(mu, sigma)
	return p.named("lognormal", sigma > 0, "sigma > 0", mu, sigma)
}

// HalfNormal is the law of |x| for x normal with mean 0.
func HalfNormal(scale float64) Prior {
	p := New(folded{distuv.Normal{Sigma: scale}}, 0, inf)
	logScale, constant := math.Log(scale), math.Log(2/math.Pi)/2
	p.logDensity = func(dst, u []float64) {
		// constant + v − e²ᵛ/2, with v = u − log scale
		vec.Affine(dst, u, 2, -2*logScale)
		vec.Exp(dst, dst)
		vec.Affine(dst, dst, -0.5, constant-logScale)
		vec.Add(dst, dst, u)
	}
	return p.named("halfnormal", scale > 0, "scale > 0", scale)
}

// Cauchy is the Cauchy law, whose heavy tails let far-away data win.
func Cauchy(location, scale float64) Prior {
	p := New(distuv.StudentsT{Mu: location, Sigma: scale, Nu: 1}, -inf, inf)
	constant := -math.Log(math.Pi * scale)
	p.draw = func(rng *rand.Rand) float64 { return location + scale*math.Tan(math.Pi*(openUniform(rng)-0.5)) }
	p.logDensity = func(dst, u []float64) {
		squareStandardised(dst, u, location, scale)
		vec.Affine(dst, dst, 1, 1)
		vec.Log(dst, dst)
		vec.Affine(dst, dst, -1, constant)
	}
	return p.named("cauchy", scale > 0, "scale > 0", location, scale)
}

// HalfCauchy is the law of |x| for x Cauchy about 0.
func HalfCauchy(scale float64) Prior {
	whole := Cauchy(0, scale)
	p := New(folded{whole}, 0, inf)
	logScale, constant := math.Log(scale), math.Log(2/math.Pi)
	p.draw = func(rng *rand.Rand) float64 { return math.Log(math.Abs(whole.Draw(rng))) }
	p.logDensity = func(dst, u []float64) {
		// constant + v − log(1 + e²ᵛ), with v = u − log scale
		vec.Affine(dst, u, 2, -2*logScale)
		vec.Softplus(dst, dst)
		vec.Affine(dst, dst, -1, constant-logScale)
		vec.Add(dst, dst, u)
	}
	return p.named("halfcauchy", scale > 0, "scale > 0", scale)
}

// Laplace is the double exponential law.
func Laplace(location, scale float64) Prior {
	p := New(distuv.Laplace{Mu: location, Scale: scale}, -inf, inf)
	constant := -math.Log(2 * scale)
	p.logDensity = func(dst, u []float64) {
		vec.Affine(dst, u, 1, -location)
		vec.Abs(dst, dst)
		vec.Affine(dst, dst, -1/scale, constant)
	}
	return p.named("laplace", scale > 0, "scale > 0", location, scale)
}

// Gamma is the gamma law with mean shape/rate.
func Gamma(shape, rate float64) Prior {
	p := New(distuv.Gamma{Alpha: shape, Beta: rate}, 0, inf)
	logRate := math.Log(rate)
	logGammaOfShape, _ := math.Lgamma(shape)
	p.draw = func(rng *rand.Rand) float64 { return logOfGammaDraw(rng, shape) - logRate }
	p.logDensity = func(dst, u []float64) {
		// shape·v − eᵛ − log Γ(shape), with v = u + log rate
		vec.Affine(dst, u, 1, logRate)
		vec.Exp(dst, dst)
		vec.Affine(dst, dst, -1, shape*logRate-logGammaOfShape)
		vec.AddScaled(dst, u, shape)
	}
	return p.named("gamma", shape > 0 && rate > 0, "shape > 0 and rate > 0", shape, rate)
}

// Exponential is the exponential law with mean 1/rate.
func Exponential(rate float64) Prior {
	p := Gamma(1, rate)
	p.Distribution = distuv.Exponential{Rate: rate}
	return p.named("exponential", rate > 0, "rate > 0", rate)
}

// Beta is the beta law with mean a/(a+b).
func Beta(a, b float64) Prior {
	p := New(distuv.Beta{Alpha: a, Beta: b}, 0, 1)
	constant := -mathext.Lbeta(a, b)
	p.draw = func(rng *rand.Rand) float64 { return logOfGammaDraw(rng, a) - logOfGammaDraw(rng, b) }
	p.logDensity = func(dst, u []float64) {
		// constant + a·u − (a+b)·log(1 + eᵘ)
		vec.Softplus(dst, u)
		vec.Affine(dst, dst, -(a + b), constant)
		vec.AddScaled(dst, u, a)
	}
	return p.named("beta", a > 0 && b > 0, "a > 0 and b > 0", a, b)
}

// Uniform is the uniform law on an interval.
func Uniform(low, high float64) Prior {
	p := New(distuv.Uniform{Min: low, Max: high}, low, high)
	unit := Beta(1, 1)
	p.draw, p.logDensity = unit.draw, unit.logDensity
	return p.named("uniform", low < high && high-low < inf, "low < high", low, high)
}

// named gives p its family's name, and an error unless the arguments are finite and valid.
func (p Prior) named(family string, valid bool, rule string, arguments ...float64) Prior {
	texts := make([]string, len(arguments))
	for i, a := range arguments {
		texts[i] = strconv.FormatFloat(a, 'g', -1, 64)
		if !(math.Abs(a) < inf) {
			valid, rule = false, "finite numbers"
		}
	}
	p.name, p.err = family+"("+strings.Join(texts, ", ")+")", nil
	if !valid {
		p.err = fmt.Errorf("prior %s: want %s", p.name, rule)
	}
	law := p
	p.landmarks = sync.OnceValue(func() (u [3]float64) {
		for k, level := range [...]float64{0.16, 0.5, 0.84} {
			u[k] = law.Coordinate(law.Quantile(level))
		}
		return u
	})
	return p
}

func normalCoordinate(mean, sd float64) (draw func(*rand.Rand) float64, logDensity func(dst, u []float64)) {
	constant := -math.Log(sd * math.Sqrt(2*math.Pi))
	draw = func(rng *rand.Rand) float64 { return mean + sd*rng.NormFloat64() }
	return draw, func(dst, u []float64) {
		squareStandardised(dst, u, mean, sd)
		vec.Affine(dst, dst, -0.5, constant)
	}
}

// squareStandardised sets dst to ((u − location)/scale)².
func squareStandardised(dst, u []float64, location, scale float64) {
	vec.Affine(dst, u, 1, -location)
	vec.Affine(dst, dst, 1/scale, 0)
	vec.Mul(dst, dst, dst)
}

// logOfGammaDraw uses Gamma(a) = Gamma(a+1)·U^(1/a), which cannot underflow in logs.
func logOfGammaDraw(rng *rand.Rand, shape float64) float64 {
	return math.Log(distuv.Gamma{Alpha: shape + 1, Beta: 1, Src: rng}.Rand()) - rng.ExpFloat64()/shape
}

// folded is the law of |x|, for x symmetric about 0.
type folded struct{ whole Distribution }

func (f folded) LogProb(x float64) float64 {
	if x < 0 {
		return -inf
	}
	return math.Ln2 + f.whole.LogProb(x)
}

func (f folded) CDF(x float64) float64      { return max(0, 2*f.whole.CDF(x)-1) }
func (f folded) Quantile(p float64) float64 { return f.whole.Quantile((1 + p) / 2) }
