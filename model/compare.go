package model

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"example.com/gibbs/internal/wire"
	"example.com/gibbs/model/internal/rank"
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
	Mean            wire.Number `json:"mean"`
	ProbabilityBest wire.Number `json:"probability_best"`
	// ExpectedRegret is the mean shortfall of this key from the best, in the parameter's units.
	ExpectedRegret wire.Number `json:"expected_regret"`
	// Difference is this key's value less the baseline's, and Lift is that as a share of the
	// baseline's size. Both are nil for the baseline or without one; Lift is if the baseline may be 0.
	Difference *Summary `json:"difference,omitzero"`
	Lift       *Summary `json:"lift,omitzero"`

	atoms *rank.Atoms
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

func (s *Set) comparison(ctx context.Context, q Query) (*Comparison, error) {
	return s.compare(q, func(q Query) ([]*marginal, error) { return s.marginals(ctx, q, 0) })
}

func (d Description) mergeComparison(ctx context.Context, q Query, ask Asker) (*Comparison, error) {
	return d.compare(q, func(q Query) ([]*marginal, error) { return d.mergeMarginals(ctx, q, ask) })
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
	return &Comparison{Model: d.Name, CompareSpec: spec, Keys: contenders(marginals, spec.Best == "min"), Total: len(marginals)}, baseline, nil
}

// contenders returns each key's chance, with the likeliest to be best first.
func contenders(marginals []*marginal, lowestWins bool) []Contender {
	atoms := make([]*rank.Atoms, len(marginals))
	for i, m := range marginals {
		atoms[i] = m.Atoms
	}
	var all []Contender
	for i, chance := range rank.Chances(atoms, lowestWins) {
		all = append(all, Contender{
			Heading: marginals[i].Heading, Mean: wire.Number(atoms[i].Mean()), atoms: atoms[i],
			ProbabilityBest: wire.Number(chance.ProbabilityBest), ExpectedRegret: wire.Number(chance.ExpectedRegret),
		})
	}
	slices.SortFunc(all, func(a, b Contender) int {
		return cmp.Or(cmp.Compare(b.ProbabilityBest, a.ProbabilityBest), cmp.Compare(a.ExpectedRegret, b.ExpectedRegret), cmp.Compare(a.Key, b.Key))
	})
	return all
}

func (c *Contender) measureAgainst(baseline *marginal) {
	if baseline != nil && baseline.Key != c.Key {
		c.Difference, c.Lift = rank.Contrast(c.atoms, baseline.Atoms)
	}
}
