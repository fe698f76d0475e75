package model

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"example.com/gibbs/particles"
	"example.com/gibbs/particles/loss"
)

// A builtin is a loss that a Spec can name.
type builtin struct {
	settings []string // Those that it takes.
	build    func(Spec) (Custom, error)
}

var builtins = map[string]builtin{
	"bernoulli": {[]string{"target", "trials"}, func(s Spec) (Custom, error) {
		if s.Trials != "" {
			return Custom{loss.Binomial(), []string{s.Target, s.Trials}, []string{"p"}}, nil
		}
		return Custom{loss.Bernoulli(), []string{s.Target}, []string{"p"}}, nil
	}},
	"poisson": {[]string{"target", "exposure"}, func(s Spec) (Custom, error) {
		if s.Exposure != "" {
			return Custom{loss.PoissonExposure(), []string{s.Target, s.Exposure}, []string{"rate"}}, nil
		}
		return Custom{loss.Poisson(), []string{s.Target}, []string{"rate"}}, nil
	}},
	"normal": {[]string{"target", "formula"}, func(s Spec) (Custom, error) {
		if s.Formula != "" {
			return curve(s, loss.Normal(), []string{"sd"})
		}
		return Custom{loss.Normal(), []string{s.Target}, []string{"mean", "sd"}}, nil
	}},
	"logistic": regression("trials", func(s Spec) loss.Loss {
		if s.Trials != "" {
			return loss.LogisticTrials(len(s.Features))
		}
		return loss.Logistic(len(s.Features))
	}),
	"poisson-regression": regression("exposure", func(s Spec) loss.Loss {
		if s.Exposure != "" {
			return loss.PoissonRegressionExposure(len(s.Features))
		}
		return loss.PoissonRegression(len(s.Features))
	}),
	"linear":   regression("", func(s Spec) loss.Loss { return loss.Linear(len(s.Features)) }, "sd"),
	"student":  regression("df", func(s Spec) loss.Loss { return loss.Student(len(s.Features), s.DF) }, "sd"),
	"hinge":    regression("", func(s Spec) loss.Loss { return loss.Hinge(len(s.Features)) }),
	"zero-one": regression("", func(s Spec) loss.Loss { return loss.ZeroOne(len(s.Features)) }),
	"quantile": regression("tau", func(s Spec) loss.Loss { return loss.Quantile(len(s.Features), s.Tau) }),
	"huber":    regression("delta", func(s Spec) loss.Loss { return loss.Huber(len(s.Features), s.Delta) }),
	"expr":     {[]string{"expr", "likelihood"}, expression},
}

// Losses returns the names that [Spec.Loss] may have, sorted.
func Losses() []string { return sortedKeys(builtins) }

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func regression(option string, build func(Spec) loss.Loss, last ...string) builtin {
	return builtin{[]string{"target", "features", "formula", option}, func(s Spec) (Custom, error) {
		if s.Formula != "" {
			return curve(s, build(s), last)
		}
		parameters := slices.Concat([]string{"intercept"}, s.Features, last)
		for i, feature := range s.Features {
			switch {
			case feature == "":
				return Custom{}, badSetting("features", "a name is empty")
			case feature == s.Target:
				return Custom{}, badSetting("features", "%q is the target", feature)
			case slices.Contains(s.Features[:i], feature):
				return Custom{}, badSetting("features", "%q is listed twice", feature)
			case feature == "intercept" || slices.Contains(last, feature):
				return Custom{}, badSetting("features", "%q is the name of a parameter; give the field another under derive", feature)
			case len(parameters) > particles.MaxParameters:
				return Custom{}, badSetting("features", "they make %d parameters, the limit is %d", len(parameters), particles.MaxParameters)
			}
		}
		return Custom{build(s), s.columns(s.Features), parameters}, nil
	}}
}

// columns returns the fields of a regression's row: the target, the features, and any trials or exposure.
func (s Spec) columns(features []string) []string {
	columns := append([]string{s.Target}, features...)
	if size := cmp.Or(s.Trials, s.Exposure); size != "" {
		return append(columns, size)
	}
	return columns
}

// chooseLoss sets the loss, its columns and its parameters.
func (p *plan) chooseLoss() error {
	s := &p.spec
	kind, known := builtins[s.Loss]
	switch {
	case s.Custom != nil && s.Loss != "":
		return badSetting("loss", "set together with Custom")
	case s.Custom != nil:
		p.Loss, kind = "custom", builtin{build: func(s Spec) (Custom, error) { return *s.Custom, s.Custom.check() }}
	case s.Loss == "":
		return badSetting("loss", "missing: want one of %s", strings.Join(Losses(), ", "))
	case !known:
		return badSetting("loss", "%q is unknown: want one of %s", s.Loss, strings.Join(Losses(), ", "))
	}
	given := map[string]bool{
		"target": s.Target != "", "features": len(s.Features) > 0, "trials": s.Trials != "",
		"tau": s.Tau != 0, "delta": s.Delta != 0, "df": s.DF != 0, "expr": s.Expr != "",
		"formula": s.Formula != "", "exposure": s.Exposure != "", "likelihood": s.Likelihood,
	}
	for _, setting := range sortedKeys(given) {
		if given[setting] && !slices.Contains(kind.settings, setting) {
			return badSetting(setting, "does not apply to the %s loss", p.Loss)
		}
	}
	s.Tau, s.Delta, s.DF = cmp.Or(s.Tau, 0.5), cmp.Or(s.Delta, 1), cmp.Or(s.DF, 4)
	switch {
	case s.Custom == nil && !given[kind.settings[0]]:
		return badSetting(kind.settings[0], "missing: the %s loss needs it", p.Loss)
	case given["formula"] && given["features"]:
		return badSetting("features", "set together with formula, which names its own fields")
	case s.Target != "" && s.Target == s.Exposure:
		return badSetting("exposure", "%q is the target", s.Exposure)
	case !(s.Tau > 0 && s.Tau < 1):
		return badSetting("tau", "%v is not between 0 and 1; the 99th percentile is 0.99", s.Tau)
	case !positive(s.Delta):
		return badSetting("delta", "%v is not a positive number", s.Delta)
	case !positive(s.DF):
		return badSetting("df", "%v is not a positive number", s.DF)
	}
	built, err := kind.build(*s)
	p.sampler.Loss, p.columns, p.Parameters = built.Loss, built.Fields, built.Parameters
	return err
}

// BuildLoss returns the loss that s names, with its fields and parameters. Of the priors it reads only the names.
func (s Spec) BuildLoss() (Custom, error) {
	p := &plan{spec: s, Description: Description{Loss: s.Loss}}
	err := p.chooseLoss()
	return Custom{p.sampler.Loss, p.columns, p.Parameters}, err
}

func positive(x float64) bool { return x > 0 && !math.IsInf(x, 1) }

func (c *Custom) check() error {
	if c.Loss == nil {
		return badSetting("loss", "Custom has no Loss")
	}
	facts := c.Loss.Facts()
	switch {
	case len(c.Fields) != facts.Fields || len(c.Fields) == 0:
		return badSetting("loss", "Custom names %d fields, and its loss reads %d; it needs at least one", len(c.Fields), facts.Fields)
	case len(c.Parameters) != facts.Parameters:
		return badSetting("loss", "Custom names %d parameters, and its loss has %d", len(c.Parameters), facts.Parameters)
	case len(slices.Compact(slices.Sorted(slices.Values(c.Parameters)))) != len(c.Parameters):
		return badSetting("loss", "Custom names a parameter twice")
	}
	return nil
}
