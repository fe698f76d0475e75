package model

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"example.com/gibbs/internal/wire"
)

// A Comparison ranks keys by one parameter, taking their posteriors as independent.
// With [CompareSpec.Within], each key is ranked only against those of its own group.
// With [CompareSpec.Category], the contenders are levels, and each key is a group.
type Comparison struct {
	Model string `json:"model"`
	CompareSpec
	Group string `json:"group,omitzero"` // If the comparison was limited to one.
	// Pointwise says that the model forgets rows. Always then holds at any one time, not at all times together.
	Pointwise bool `json:"pointwise,omitzero"`

	Keys  []Contender `json:"keys"`          // By group, then the likeliest to be best first, up to the query's limit.
	Total int         `json:"total"`         // Keys compared, on all pages; or levels, of the keys that were read for this one.
	Next  *string     `json:"next,omitzero"` // The After of the next page of groups; nil on the last.
}

// A Contender is one key in a comparison.
type Contender struct {
	Heading
	Group           string `json:"group,omitzero"`
	Mean            Number `json:"mean"`
	ProbabilityBest Number `json:"probability_best"`
	// ExpectedRegret is the mean shortfall of this key from the best, in the parameter's units.
	ExpectedRegret Number `json:"expected_regret"`

	// The rest set the key against its group's baseline. They are zero for the baseline, or without one.

	Difference *Summary  `json:"difference,omitzero"` // This key's value less the baseline's.
	Lift       *Summary  `json:"lift,omitzero"`       // That as a share of the baseline's size; nil if the baseline may be 0.
	Always     *Interval `json:"always,omitzero"`     // Holds the difference however often it is read; nil on too few rows.
	Verdict    Verdict   `json:"verdict,omitzero"`

	marginal *marginal
}

// An Interval is a range of values.
type Interval = wire.Interval

// A Verdict says how a key stands against the baseline. It may be read at any time.
type Verdict = wire.Verdict

// The verdicts.
const (
	Better    = wire.Better    // Always lies on the better side of 0.
	Worse     = wire.Worse     // It lies on the worse side.
	Same      = wire.Same      // It lies within the margin, on whichever side.
	Undecided = wire.Undecided // None of those, yet.
)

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
	mistake := func(setting, format string, args ...any) (CompareSpec, *SpecError) {
		return c, &SpecError{setting, fmt.Errorf(format, args...)}
	}
	if c.Best = cmp.Or(c.Best, "max"); c.Best != "max" && c.Best != "min" {
		return mistake("best", "%q is neither max nor min", c.Best)
	}
	if c.Margin != 0 && !positive(c.Margin) {
		return mistake("margin", "%v is not a positive number", c.Margin)
	}
	if c.Category != "" {
		return d.completeLevelCompare(c)
	}
	if c.Parameter == "" && len(d.Parameters) == 1 {
		c.Parameter = d.Parameters[0]
	}
	if !slices.Contains(d.quantities(), c.Parameter) {
		return mistake("parameter", "want one of %s", strings.Join(d.quantities(), ", "))
	}
	for i, field := range c.Within {
		if !slices.Contains(d.Key, field) {
			return mistake("within", "%q is not one of the fields under key", field)
		} else if slices.Contains(c.Within[:i], field) {
			return mistake("within", "%q is listed twice", field)
		}
	}
	if len(c.Within) > 0 && len(c.Within) == len(d.Key) {
		return mistake("within", "it names every field of the key, which leaves nothing to compare")
	}
	return c, nil
}

// compareSpecFor lays the arguments of q over the model's own settings.
func (d Description) compareSpecFor(q Query) (CompareSpec, error) {
	var spec CompareSpec
	if d.Compare != nil {
		spec = *d.Compare
	}
	if q.Parameter != "" && q.Parameter != spec.Parameter { // Best and Margin belong to the other parameter.
		spec.Parameter, spec.Best, spec.Margin = q.Parameter, "", 0
		if spec.Category != "" {
			spec.Category, spec.Baseline = "", ""
		}
	}
	if q.Category != "" && strings.ReplaceAll(q.Category, ":", "_") != spec.Category {
		spec = CompareSpec{Category: q.Category, Parameter: q.Parameter}
	}
	spec.Best, spec.Margin = cmp.Or(q.Best, spec.Best), cmp.Or(q.Margin, spec.Margin)
	if q.Baseline != nil {
		spec.Baseline = *q.Baseline
	}
	spec, mistake := d.completeCompare(spec)
	if mistake != nil {
		return spec, badRequest("%v", mistake)
	}
	return spec, nil
}

func (s *Set) comparison(ctx context.Context, q Query) (*Comparison, error) {
	if spec, err := s.compareSpecFor(q); err == nil && spec.Category != "" {
		return s.levelComparison(ctx, spec, q)
	}
	return s.compare(q, s.ownMarginals(ctx))
}

func (d Description) mergeComparison(ctx context.Context, q Query, ask Asker) (*Comparison, error) {
	if spec, err := d.compareSpecFor(q); err == nil && spec.Category != "" {
		return d.mergeLevelComparisons(ctx, spec, q, ask)
	}
	return d.compare(q, func(q Query) ([]*marginal, error) { return d.mergeMarginals(ctx, q, ask) })
}

// compare returns a page of as many whole groups as the limit holds, or else the best keys of one.
func (d Description) compare(q Query, gather gatherer) (*Comparison, error) {
	spec, groups, err := d.gatherGroups(q, gather)
	if err != nil {
		return nil, err
	}
	c := &Comparison{Model: d.Name, CompareSpec: spec, Pointwise: d.Forgets}
	if len(groups) == 1 && (q.Group != "" || q.GroupOf != "") {
		c.Group = groups[0].name
	}
	limit := cmp.Or(q.Limit, min(max(defaultLimit, 2*len(q.Keys)), MaxLimit+1)) // Each named key may bring a baseline.
	for _, g := range groups {
		c.Total += len(g.members)
		switch {
		case c.Next != nil || q.After != nil && g.name <= *q.After:
		case len(c.Keys) > 0 && len(c.Keys)+len(g.members) > limit:
			c.Next = new(c.Keys[len(c.Keys)-1].Group)
		default:
			ranked := g.rank(spec)
			for _, contender := range ranked[:min(len(ranked), limit)] {
				c.Keys = append(c.Keys, g.setAgainstBaseline(contender, spec))
			}
		}
	}
	return c, nil
}

// Comparisons returns the comparison of every key that has rows, as last published: one for
// each group, in order. It has no limit, and covers this Set's keys alone.
func (s *Set) Comparisons(ctx context.Context) (all []*Comparison, _ error) {
	if s.Compare != nil && s.Compare.Category != "" {
		return s.compareLevels(ctx, *s.Compare, Query{}, 0)
	}
	spec, groups, err := s.gatherGroups(Query{}, s.ownMarginals(ctx))
	for _, g := range groups {
		c := &Comparison{Model: s.Name, CompareSpec: spec, Group: g.name, Pointwise: s.Forgets, Total: len(g.members)}
		if g.baseline == nil {
			c.Baseline = ""
		}
		for _, contender := range g.rank(spec) {
			c.Keys = append(c.Keys, g.setAgainstBaseline(contender, spec))
		}
		all = append(all, c)
	}
	return all, err
}
