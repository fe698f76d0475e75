package model

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"example.com/gibbs/monitor"
)

// A Comparison ranks keys by one parameter, taking their posteriors as independent.
type Comparison struct {
	Model string `json:"model"`
	CompareSpec
	Keys  []Contender `json:"keys"`  // The likeliest to be best first, up to the query's limit.
	Total int         `json:"total"` // Keys compared.
}

// A Contender is one key in a comparison.
type Contender struct {
	Heading
	Mean            monitor.Number `json:"mean"`
	ProbabilityBest monitor.Number `json:"probability_best"`
	// ExpectedRegret is the mean shortfall of this key from the best, in the parameter's units.
	ExpectedRegret monitor.Number `json:"expected_regret"`
	// Difference is this key's value less the baseline's, and Lift is that as a share of the
	// baseline's size. Both are nil for the baseline or without one; Lift is if the baseline may be 0.
	Difference *Summary `json:"difference,omitzero"`
	Lift       *Summary `json:"lift,omitzero"`

	atoms *atoms
}

func (p *plan) configureCompare() error {
	if p.spec.Compare == nil {
		return nil
	}
	c, err := p.completeCompare(*p.spec.Compare)
	if err != nil {
		return &SpecError{"compare." + err.Setting, err.Err}
	}
	p.Compare = &c
	return nil
}

// completeCompare fills in the defaults of c and checks it.
func (d Description) completeCompare(c CompareSpec) (CompareSpec, *SpecError) {
	if c.Parameter == "" && len(d.Parameters) == 1 {
		c.Parameter = d.Parameters[0]
	}
	if !slices.Contains(d.Parameters, c.Parameter) {
		return c, &SpecError{"parameter", fmt.Errorf("want one of %s", strings.Join(d.Parameters, ", "))}
	}
	if c.Best = cmp.Or(c.Best, "max"); c.Best != "max" && c.Best != "min" {
		return c, &SpecError{"best", fmt.Errorf("%q is neither max nor min", c.Best)}
	}
	return c, nil
}

func (d Description) compare(q Query, gather func(Query) ([]*marginal, error)) (*Comparison, error) {
	c, baseline, err := d.rankKeys(q, gather)
	if err != nil {
		return nil, err
	}
	c.Keys = c.Keys[:min(len(c.Keys), cmp.Or(q.Limit, max(defaultLimit, len(q.Keys)+1)))]
	for i := range c.Keys {
		c.Keys[i].measureAgainst(baseline)
	}
	return c, nil
}

// rankKeys returns a comparison of all the keys of q, without lifts, and its baseline if it has one.
// A baseline that the query names must exist, and is compared too; the model's own is used if it is there.
func (d Description) rankKeys(q Query, gather func(Query) ([]*marginal, error)) (c *Comparison, baseline *marginal, _ error) {
	spec := CompareSpec{Parameter: q.Parameter, Best: q.Best}
	if d.Compare != nil {
		spec.Parameter, spec.Baseline = cmp.Or(q.Parameter, d.Compare.Parameter), d.Compare.Baseline
		if spec.Parameter == d.Compare.Parameter {
			spec.Best = cmp.Or(q.Best, d.Compare.Best)
		}
	}
	spec, mistake := d.completeCompare(spec)
	if mistake != nil {
		return nil, nil, badRequest("%v", mistake)
	}
	needed := slices.Clone(q.Keys)
	if q.Baseline != nil {
		if spec.Baseline = *q.Baseline; spec.Baseline != "" {
			needed = append(needed, spec.Baseline)
		}
	}
	if len(q.Keys) > 0 {
		q.Keys = needed
	}
	marginals, err := gather(Query{Kind: KindMarginals, Parameter: spec.Parameter, Keys: q.Keys})
	if err != nil {
		return nil, nil, err
	}
	slices.SortFunc(marginals, func(a, b *marginal) int { return cmp.Compare(a.Key, b.Key) })
	find := func(name string) *marginal {
		if i, ok := slices.BinarySearchFunc(marginals, name, func(m *marginal, name string) int { return cmp.Compare(m.Key, name) }); ok {
			return marginals[i]
		}
		return nil
	}
	for _, name := range needed {
		if find(name) == nil {
			return nil, nil, d.unknownKey(name)
		}
	}
	if baseline = find(spec.Baseline); baseline == nil || spec.Baseline == "" {
		baseline, spec.Baseline = nil, ""
	}
	return &Comparison{Model: d.Name, CompareSpec: spec, Keys: contest(marginals, spec.Best == "min"), Total: len(marginals)}, baseline, nil
}

// measureAgainst pairs the two keys' atoms along a Fibonacci lattice, which covers their joint law evenly.
func (c *Contender) measureAgainst(baseline *marginal) {
	if baseline == nil || baseline.Key == c.Key {
		return
	}
	const points, step = 987, 610
	difference, lift, weights := make([]float64, points), make([]float64, points), make([]float64, points)
	atom := func(a *atoms, i int) float64 { return a.values[(2*(i%points)+1)*atomCount/(2*points)] }
	for i := range points {
		base := atom(baseline.Atoms, i*step+points/2)
		difference[i] = atom(c.atoms, i) - base
		lift[i], weights[i] = difference[i]/math.Abs(base), 1.0/points
	}
	c.Difference = new(summarize(difference, weights))
	if baseline.Atoms.values[0] > 0 || baseline.Atoms.values[atomCount-1] < 0 {
		c.Lift = new(summarize(lift, weights))
	}
}
