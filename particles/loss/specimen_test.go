package loss_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat/distuv"

	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/loss"
)

var inf, nan = math.Inf(1), math.NaN()

// A specimen is a loss beside its formula in plain Go, and a way to draw its inputs.
type specimen struct {
	name   string
	loss   loss.Loss
	plain  func(theta, row []float64) float64
	fitted func(eta float64) float64
	target func(rng *rand.Rand) float64
	last   func(rng *rand.Rand) float64 // The last parameter.
}

func eta(theta, row []float64) float64 {
	sum := theta[0]
	for j := 1; j < len(row); j++ {
		sum += theta[j] * row[j]
	}
	return sum
}

func indicator(test bool) float64 {
	if test {
		return 1
	}
	return 0
}

func logFactorial(y float64) float64 {
	f, _ := math.Lgamma(y + 1)
	return f
}

func plainLogistic(theta, row []float64) float64 {
	z := eta(theta, row) * (1 - 2*row[0])
	return max(z, 0) + math.Log1p(math.Exp(-math.Abs(z)))
}

func plainQuantile(theta, row []float64) float64 {
	r := row[0] - eta(theta, row)
	return max(0.9*r, (0.9-1)*r)
}

func plainHuber(theta, row []float64) float64 {
	r := math.Abs(row[0] - eta(theta, row))
	if r <= 1.5 {
		return r * r / 2
	}
	return 1.5 * (r - 0.75)
}

func plainStudent(df float64) func(theta, row []float64) float64 {
	constant := -distuv.StudentsT{Sigma: 1, Nu: df}.LogProb(0)
	return func(theta, row []float64) float64 {
		sd := theta[len(row)]
		return constant + math.Log(sd) + (df+1)*math.Log(math.Hypot(1, (row[0]-eta(theta, row))/sd/math.Sqrt(df)))
	}
}

func plainLinear(theta, row []float64) float64 {
	sd := theta[len(row)]
	z := (row[0] - eta(theta, row)) / sd
	return math.Log(sd*math.Sqrt(2*math.Pi)) + z*z/2
}

// timesLog is n·log x, with 0·log 0 = 0.
func timesLog(n, x float64) float64 {
	if n == 0 && x == 0 {
		return 0
	}
	return n * math.Log(x)
}

func plainCurve(theta, row []float64) float64 {
	return math.Pow(math.Abs(row[0]-theta[0]*math.Exp(-theta[1]*row[1])), 1.5)
}

func curve() loss.Loss {
	l, _, err := loss.Expr("abs(y - a*exp(-b*t))^1.5", []string{"a", "b"})
	if err != nil {
		panic(err)
	}
	return l
}

// decay is a family's loss with η = a·exp(−b·x).
func decay(family loss.Loss) loss.Loss {
	l, _, err := loss.Formula(family, "a*exp(-b*x)", []string{"a", "b"})
	if err != nil {
		panic(err)
	}
	return l
}

// asDecay returns the specimen of decay(s.loss), for a specimen with no features.
func (s specimen) asDecay() specimen {
	plain := s.plain
	s.name, s.loss = s.name+"-formula", decay(s.loss)
	s.plain = func(theta, row []float64) float64 {
		return plain(append([]float64{theta[0] * math.Exp(-theta[1]*row[1])}, theta[2:]...), append(row[:1:1], row[2:]...))
	}
	return s
}

// withSize passes a row's last value apart.
func withSize(plain func(eta, y, size float64) float64) func(theta, row []float64) float64 {
	return func(theta, row []float64) float64 {
		return plain(eta(theta, row[:len(row)-1]), row[0], row[len(row)-1])
	}
}

func specimens(features int) []specimen {
	var (
		number   = (*rand.Rand).NormFloat64
		positive = func(rng *rand.Rand) float64 { return 0.1 + rng.ExpFloat64() }
		label    = func(rng *rand.Rand) float64 { return float64(rng.IntN(2)) }
		count    = func(rng *rand.Rand) float64 { return math.Floor(math.Exp(2 + 2*rng.NormFloat64())) }
		same     = func(eta float64) float64 { return eta }
		sign     = func(eta float64) float64 { return indicator(eta > 0) }
	)
	return []specimen{
		{"logistic-trials", loss.LogisticTrials(features), withSize(func(eta, y, trials float64) float64 {
			return y*plainLogistic([]float64{eta}, []float64{1}) + (trials-y)*plainLogistic([]float64{eta}, []float64{0})
		}), func(eta float64) float64 { return 1 / (1 + math.Exp(-eta)) }, count, number},
		{"poisson-regression-exposure", loss.PoissonRegressionExposure(features), withSize(func(eta, y, exposure float64) float64 {
			return exposure*math.Exp(min(eta, 300))*max(1, eta-299) - y*(eta+math.Log(exposure)) + logFactorial(y)
		}), math.Exp, count, number},
		{"poisson-exposure", loss.PoissonExposure(), func(rate, row []float64) float64 {
			return rate[0]*row[1] - timesLog(row[0], rate[0]*row[1]) + logFactorial(row[0])
		}, same, count, positive},
		{"logistic", loss.Logistic(features), plainLogistic, func(eta float64) float64 { return 1 / (1 + math.Exp(-eta)) }, label, number},
		{"quantile", loss.Quantile(features, 0.9), plainQuantile, same, number, number},
		{"huber", loss.Huber(features, 1.5), plainHuber, same, number, number},
		{"hinge", loss.Hinge(features), func(theta, row []float64) float64 { return max(0, 1-(2*row[0]-1)*eta(theta, row)) }, sign, label, number},
		{"zero-one", loss.ZeroOne(features), func(theta, row []float64) float64 {
			if math.IsNaN(eta(theta, row)) {
				return nan
			}
			return indicator(sign(eta(theta, row)) != row[0])
		}, sign, label, number},
		{"poisson-regression", loss.PoissonRegression(features), func(theta, row []float64) float64 {
			eta := eta(theta, row)
			return math.Exp(min(eta, 300))*max(1, eta-299) - row[0]*eta + logFactorial(row[0])
		}, math.Exp, count, number},
		{"student", loss.Student(features, 4), plainStudent(4), same, number, positive},
		{"student-2500", loss.Student(features, 2500), plainStudent(2500), same, number, positive},
		{"linear", loss.Linear(features), plainLinear, same, number, positive},
		{"func", loss.Func(features+1, features+1, plainHuber), plainHuber, nil, number, number},
		{"expr", curve(), plainCurve, nil, number, number},
		{"bernoulli", loss.Bernoulli(), func(p, row []float64) float64 {
			return -timesLog(row[0], p[0]) - timesLog(1-row[0], 1-p[0])
		}, same, label, (*rand.Rand).Float64},
		{"binomial", loss.Binomial(), func(p, row []float64) float64 {
			return -timesLog(row[0], p[0]) - timesLog(row[1]-row[0], 1-p[0])
		}, same, count, (*rand.Rand).Float64},
		{"poisson", loss.Poisson(), func(rate, row []float64) float64 {
			return rate[0] - timesLog(row[0], rate[0]) + logFactorial(row[0])
		}, same, count, positive},
	}
}

func (s specimen) points(rng *rand.Rand, n int) loss.Points {
	d := s.loss.Facts().Parameters
	theta := loss.Points{Values: vec.Make(d * n), N: n}
	for i := range theta.Values {
		theta.Values[i] = rng.NormFloat64() / math.Sqrt(float64(d))
	}
	for i := range n {
		theta.Parameter(d - 1)[i] = s.last(rng)
	}
	return theta
}

// rows have so many values to spare, which are NaN.
func (s specimen) rows(rng *rand.Rand, n, spare int, weighted bool) loss.Rows {
	fields := s.loss.Facts().Fields
	rows := loss.Rows{Values: slices.Repeat([]float64{nan}, n*(fields+spare)), Stride: fields + spare}
	for r := range n {
		row := rows.Row(r)
		for j := range fields {
			row[j] = rng.NormFloat64()
		}
		row[0] = s.target(rng)
		if _, ok := s.loss.(loss.Bundler); ok {
			row[fields-1] = row[0] + float64(rng.IntN(3))
		} else if strings.Contains(s.name, "exposure") {
			row[fields-1] = 0.1 + rng.ExpFloat64()
		}
		if weighted {
			rows.Weights = append(rows.Weights, rng.ExpFloat64())
		}
	}
	return rows
}

func point(theta loss.Points, i int) (p []float64) {
	for ; i < len(theta.Values); i += theta.N {
		p = append(p, theta.Values[i])
	}
	return p
}
