package model

import (
	"maps"
	"math"
	"slices"

	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

// choosePriors gives each parameter its prior.
func (p *plan) choosePriors() error {
	priors := map[string]prior.Prior{}
	maps.Copy(priors, p.spec.CustomPriors)
	for _, name := range sortedKeys(p.spec.Priors) {
		if _, twice := priors[name]; twice {
			return badSetting("priors."+name, "set in CustomPriors too")
		}
		if p.hasFixedSD(name) {
			continue
		}
		var err error
		if priors[name], err = prior.Parse(p.spec.Priors[name]); err != nil {
			return &SpecError{"priors." + name, err}
		}
	}
	if len(p.spec.Hypotheses) > 0 {
		if p.sampler.Hypotheses = p.spec.Hypotheses; len(priors) > 0 {
			return badSetting("priors", "set together with Hypotheses")
		}
		return nil
	}
	for _, name := range sortedKeys(priors) {
		if _, err := p.parameter(name); err != nil && name != "*" {
			return &SpecError{"priors." + name, err}
		}
	}
	for _, name := range p.Parameters {
		source := name
		if _, own := priors[name]; !own {
			source = "*"
		}
		chosen, ok := priors[source]
		if !ok {
			return badSetting("priors", "%q has none, such as %s: %s", name, name, p.domain(name).example)
		}
		if err := chosen.Err(); err != nil {
			return &SpecError{"priors." + source, err}
		}
		low, high := chosen.Support()
		if want := p.domain(name); low < want.low || high > want.high {
			return badSetting("priors."+source, "%v reaches outside (%v, %v), where %s lies; use a prior such as %s: %s",
				chosen, want.low, want.high, name, name, want.example)
		}
		if err := p.givePrior(name, "priors."+source, chosen); err != nil {
			return err
		}
	}
	return nil
}

// givePrior sets the prior of the next parameter, which the setting gave.
func (p *plan) givePrior(name, setting string, law prior.Prior) error {
	if t := p.termWithSD(name); t >= 0 {
		p.sampler.Terms[t].Prior = law
		return nil
	}
	if low, high := law.Support(); len(p.terms) > 0 && len(p.sampler.Priors) <= len(p.spec.Features) && !(math.IsInf(low, -1) && math.IsInf(high, 1)) {
		return badSetting(setting, "with categories, the prior of %s must allow every value, as normal, cauchy and laplace do; %v does not", name, law)
	}
	p.sampler.Priors = append(p.sampler.Priors, law)
	return nil
}

// A domain holds the values that a parameter can take.
type domain struct {
	low, high float64
	example   string // A prior that stays within it.
}

func (p *plan) domain(parameter string) domain {
	switch {
	case p.termWithSD(parameter) >= 0:
		return domain{0, math.Inf(1), "halfnormal(1)"}
	case p.spec.Custom != nil || p.spec.Expr != "" || slices.Contains(p.spec.Features, parameter):
	case p.spec.Formula != "" && p.sampler.Loss.Facts().Role(slices.Index(p.Parameters, parameter)) != loss.Scale:
	case parameter == "p":
		return domain{0, 1, "beta(1, 1)"}
	case parameter == "sd" || parameter == "rate":
		return domain{0, math.Inf(1), "halfcauchy(10)"}
	}
	return domain{math.Inf(-1), math.Inf(1), "cauchy(0, 10)"}
}
