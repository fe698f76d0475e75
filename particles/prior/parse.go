package prior

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

type family struct {
	arguments string
	build     func(a []float64) Prior
}

var families = map[string]family{
	"normal":      {"mean, sd", func(a []float64) Prior { return Normal(a[0], a[1]) }},
	"uniform":     {"low, high", func(a []float64) Prior { return Uniform(a[0], a[1]) }},
	"beta":        {"a, b", func(a []float64) Prior { return Beta(a[0], a[1]) }},
	"gamma":       {"shape, rate", func(a []float64) Prior { return Gamma(a[0], a[1]) }},
	"lognormal":   {"mu, sigma", func(a []float64) Prior { return LogNormal(a[0], a[1]) }},
	"halfnormal":  {"scale", func(a []float64) Prior { return HalfNormal(a[0]) }},
	"halfcauchy":  {"scale", func(a []float64) Prior { return HalfCauchy(a[0]) }},
	"cauchy":      {"location, scale", func(a []float64) Prior { return Cauchy(a[0], a[1]) }},
	"laplace":     {"location, scale", func(a []float64) Prior { return Laplace(a[0], a[1]) }},
	"exponential": {"rate", func(a []float64) Prior { return Exponential(a[0]) }},
}

// Parse reads a prior written as in a config, such as "normal(0, 10)".
func Parse(text string) (Prior, error) {
	name, list, opened := strings.Cut(strings.TrimSpace(text), "(")
	name = strings.ToLower(strings.TrimSpace(name))
	f, known := families[name]
	if !known {
		return Prior{}, fmt.Errorf("unknown prior %q: want one of %s", text, strings.Join(slices.Sorted(maps.Keys(families)), ", "))
	}
	list, closed := strings.CutSuffix(list, ")")
	if !opened || !closed || strings.Count(list, ",") != strings.Count(f.arguments, ",") {
		return Prior{}, fmt.Errorf("prior %q: want %s(%s)", text, name, f.arguments)
	}
	var arguments []float64
	for field := range strings.SplitSeq(list, ",") {
		field = strings.TrimSpace(field)
		a, err := strconv.ParseFloat(field, 64)
		if err != nil {
			return Prior{}, fmt.Errorf("prior %q: %q is not a number", text, field)
		}
		arguments = append(arguments, a)
	}
	p := f.build(arguments)
	return p, p.Err()
}
