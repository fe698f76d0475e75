package model

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"example.com/gibbs/internal/wire"
	"example.com/gibbs/model/internal/rank"
	"example.com/gibbs/particles"
)

// completeLevelCompare is completeCompare for a comparison of levels.
func (d Description) completeLevelCompare(c CompareSpec) (CompareSpec, *SpecError) {
	t, err := d.term(c.Category)
	switch {
	case err != nil:
		return c, &SpecError{"category", errors.New(AsError(err).Message)}
	case c.Parameter != "":
		return c, &SpecError{"parameter", errors.New("set together with category, which ranks levels by their effects")}
	case len(c.Within) > 0:
		return c, &SpecError{"within", errors.New("set together with category, which compares levels within each key")}
	}
	c.Category = d.Terms[t]
	return c, nil
}

// compareLevels returns a comparison for each key of this Set that has rows, or for the one that the query
// names as its group. Each holds up to limit levels, or all for a limit of 0.
func (s *Set) compareLevels(ctx context.Context, spec CompareSpec, q Query, limit int) (all []*Comparison, _ error) {
	t, _ := s.term(spec.Category)
	only, size := cmp.Or(q.Group, q.GroupOf), 0
	for _, k := range s.keys.list() {
		if only != "" && k.name != only || q.After != nil && k.name <= *q.After {
			continue
		}
		v, err := s.viewOf(ctx, k)
		if err != nil {
			return nil, err
		}
		state, cloud, err := v.particles(ctx)
		if errors.Is(err, errExpired) || err == nil && state.N == 0 {
			continue
		} else if err != nil {
			return nil, err
		}
		c := &Comparison{Model: s.Name, CompareSpec: spec, Group: k.name, Pointwise: s.Forgets}
		c.rankLevels(cloud.Levels[t], q.Keys, s.withLiveFlags(state.Key, state.Flags), limit, cmp.Or(spec.Margin, s.effectScale(cloud)))
		if all, size = append(all, c), size+len(c.Keys); limit > 0 && size > limit {
			break
		}
	}
	return all, nil
}

// effectScale returns the difference between effects for which an interval that always holds is tightest, if
// there is no margin: one that changes the odds, the rate or a typical fitted value by a twentieth.
func (p *plan) effectScale(cloud *particles.Snapshot) float64 {
	const share = 1.0 / 20
	if p.sampler.Loss.Facts().Unitless {
		return share
	}
	intercept := cloud.Summary(0)
	return share * math.Hypot(intercept.Mean, intercept.SD)
}

// rankLevels fills in the comparison of the named levels, or of all, by their joint draws.
func (c *Comparison) rankLevels(l *particles.Levels, names []string, flags []string, limit int, scale float64) {
	var levels []int
	baseline, hasBaseline := l.Find(c.Baseline)
	if !hasBaseline {
		c.Baseline = ""
	}
	for _, k := range l.ByName() {
		isLevel := func(name string) bool { return particles.LevelName(name) == l.Names[k] }
		if len(names) == 0 || slices.ContainsFunc(names, isLevel) || hasBaseline && k == baseline {
			levels = append(levels, k)
		}
	}
	draws := make([][]float32, len(levels))
	for i, k := range levels {
		draws[i] = l.Effects[k*len(l.SD):][:len(l.SD)]
	}
	for i, chance := range rank.JointChances(draws, c.Best == "min") {
		c.Keys = append(c.Keys, Contender{
			Heading: Heading{Key: l.Names[levels[i]], N: l.Counts[levels[i]], Flags: flags}, Group: c.Group,
			ProbabilityBest: wire.Number(chance.ProbabilityBest), ExpectedRegret: wire.Number(chance.ExpectedRegret),
		})
	}
	slices.SortFunc(c.Keys, likeliestFirst)
	if c.Total = len(c.Keys); limit > 0 {
		c.Keys = c.Keys[:min(len(c.Keys), limit)]
	}
	for i := range c.Keys {
		k, _ := l.Find(c.Keys[i].Key)
		c.Keys[i].Mean = wire.Number(l.Summary(k).Mean)
		if hasBaseline && k != baseline {
			c.judgeLevel(&c.Keys[i], l, k, baseline, scale)
		}
	}
}

// judgeLevel sets a level against the baseline. Effects lie about 0, so there is no lift.
func (c *Comparison) judgeLevel(level *Contender, l *particles.Levels, k, baseline int, scale float64) {
	difference := l.At(k)
	for i, x := range l.At(baseline) {
		difference[i] -= x
	}
	level.Difference, level.Verdict = new(particles.Summarize(difference, slices.Repeat([]float64{1}, len(difference)))), Undecided
	if min(l.Counts[k], l.Counts[baseline]) < minVerdictRows || barsVerdict(level.Flags) {
		return
	}
	if low, high, ok := rank.AlwaysJoint(difference, scale, c.Total-1); ok {
		level.Always = &Interval{Low: low, High: high}
		level.Verdict = verdictOn(*level.Always, c.CompareSpec)
	}
}

// levelComparison returns a page of as many whole keys' levels as the limit holds, or else the best levels of one.
func (s *Set) levelComparison(ctx context.Context, spec CompareSpec, q Query) (*Comparison, error) {
	limit := cmp.Or(q.Limit, defaultLimit)
	all, err := s.compareLevels(ctx, spec, q, limit)
	if err != nil {
		return nil, err
	}
	return s.joinLevelComparisons(spec, q, all, !s.isOneOfSeveral())
}

// joinLevelComparisons makes one page of comparisons that each hold whole keys. If they are all that there
// are, it refuses a query that names what none of them has.
func (d Description) joinLevelComparisons(spec CompareSpec, q Query, parts []*Comparison, complete bool) (*Comparison, error) {
	page := &Comparison{Model: d.Name, CompareSpec: spec, Group: cmp.Or(q.Group, q.GroupOf), Pointwise: d.Forgets}
	page.Baseline = ""
	for _, part := range parts {
		page.Keys, page.Total, page.Baseline = append(page.Keys, part.Keys...), page.Total+part.Total, cmp.Or(page.Baseline, part.Baseline)
		if part.Next != nil && (page.Next == nil || *part.Next < *page.Next) {
			page.Next = part.Next
		}
	}
	slices.SortStableFunc(page.Keys, func(a, b Contender) int { return cmp.Compare(a.Group, b.Group) })
	if page.Next != nil {
		page.Keys = slices.DeleteFunc(page.Keys, func(c Contender) bool { return c.Group > *page.Next })
	}
	if limit := cmp.Or(q.Limit, defaultLimit); len(page.Keys) > limit {
		cut := page.Keys[limit].Group
		page.Keys = slices.DeleteFunc(page.Keys, func(c Contender) bool { return c.Group >= cut })
		page.Next = &page.Keys[len(page.Keys)-1].Group
	}
	if !complete || q.After != nil || page.Next != nil {
		return page, nil
	}
	if page.Group != "" && len(page.Keys) == 0 && len(q.Keys) == 0 {
		return nil, d.unknownKey(page.Group)
	}
	if q.Baseline != nil && *q.Baseline != page.Baseline {
		return nil, d.unknownLevel(spec.Category, *q.Baseline)
	}
	for _, name := range q.Keys {
		if page.Total == len(page.Keys) && !slices.ContainsFunc(page.Keys, func(c Contender) bool { return c.Key == particles.LevelName(name) }) {
			return nil, d.unknownLevel(spec.Category, name)
		}
	}
	return page, nil
}

func (d Description) unknownLevel(term, level string) error {
	return &Error{CodeUnknownKey, "model " + d.Name + " has not seen the level " + clip(level, MaxKeyBytes) + " of " + term}
}

func (d Description) mergeLevelComparisons(ctx context.Context, spec CompareSpec, q Query, ask Asker) (*Comparison, error) {
	parts, err := askAll[*Comparison](ctx, d.Partitions, q, ask)
	if err != nil {
		return nil, err
	}
	return d.joinLevelComparisons(spec, q, parts, true)
}

// levelStandings returns those of the levels that have metrics. Each is labelled with its key, if any, and its name.
func (s *Set) levelStandings(ctx context.Context) (standings []wire.Standing) {
	limit := s.ownShare(maxExportedLevels)
	all, _ := s.compareLevels(ctx, *s.Compare, Query{}, limit)
	for _, comparison := range all {
		for _, c := range comparison.Keys[:min(len(comparison.Keys), limit-len(standings))] {
			label := c.Key
			if c.Group != "" {
				label = joinKey([]string{c.Group, c.Key})
			}
			standings = append(standings, wire.Standing{
				Key: label, Group: c.Group, ProbabilityBest: c.ProbabilityBest, ExpectedRegret: c.ExpectedRegret, Always: c.Always, Verdict: c.Verdict,
			})
		}
	}
	return standings
}
