package model

import (
	"slices"

	"example.com/gibbs/particles"
	"example.com/gibbs/particles/loss"
)

// expression builds the loss of an expr.
func expression(s Spec) (Custom, error) {
	parameters, err := s.namesWithPriors("expr", nil)
	if err != nil {
		return Custom{}, err
	}
	compile := loss.Expr
	if s.Likelihood {
		compile = loss.Likelihood
	}
	l, fields, err := compile(s.Expr, parameters)
	if err != nil {
		return Custom{}, &SpecError{"expr", err}
	}
	if len(fields) == 0 {
		return Custom{}, badSetting("expr", "it reads no field: every name in it has a prior")
	}
	return Custom{l, fields, parameters}, nil
}

// curve builds a family's loss about a formula. The family's own parameters come last.
func curve(s Spec, family loss.Loss, own []string) (Custom, error) {
	parameters, err := s.namesWithPriors("formula", own)
	if err != nil {
		return Custom{}, err
	}
	l, fields, err := loss.Formula(family, s.Formula, parameters)
	if err != nil {
		return Custom{}, &SpecError{"formula", err}
	}
	for _, field := range fields {
		if field == s.Target {
			return Custom{}, badSetting("formula", "%q is the target; write only the curve that it should follow", field)
		} else if slices.Contains(own, field) {
			return Custom{}, badSetting("formula", "%q is the spread of the noise in the %s loss; use another name", field, s.Loss)
		}
	}
	return Custom{l, s.columns(fields), append(parameters, own...)}, nil
}

// namesWithPriors returns the parameters of a setting's expression, in order: all that have a prior, but for the loss's own.
func (s Spec) namesWithPriors(setting string, own []string) ([]string, error) {
	names := slices.Compact(slices.Sorted(slices.Values(append(sortedKeys(s.Priors), sortedKeys(s.CustomPriors)...))))
	names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(own, name) })
	switch {
	case len(names) == 0:
		return nil, badSetting("priors", "missing: the names that have a prior are the parameters of %s", setting)
	case slices.Contains(names, "*"):
		return nil, badSetting("priors.*", "not allowed with %s, whose parameters are the names that have a prior", setting)
	case len(names)+len(own) > particles.MaxParameters:
		return nil, badSetting("priors", "%d parameters, the limit is %d", len(names)+len(own), particles.MaxParameters)
	}
	return names, nil
}
