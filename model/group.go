package model

import (
	"cmp"
	"slices"

	"example.com/gibbs/internal/wire"
	"example.com/gibbs/model/internal/rank"
	"example.com/gibbs/particles"
)

// minVerdictRows is the fewest observations on each side for a verdict. Below it, a
// posterior that looks normal may be the prior's, or know little of the rows' spread.
const minVerdictRows = 30

// A group is the keys that are compared with each other.
type group struct {
	name     string
	members  []*marginal // In order of key.
	baseline *marginal   // One of them, or nil.
}

// A gatherer answers a query for marginals, from one partition or from all.
type gatherer func(Query) ([]*marginal, error)

// gatherGroups returns the settings of a comparison, and its groups in order. A baseline that the
// query names must exist, and is compared too; the model's own is used wherever it is among the keys.
func (d Description) gatherGroups(q Query, gather gatherer) (spec CompareSpec, groups []*group, err error) {
	if spec, err = d.compareSpecFor(q); err != nil {
		return spec, nil, err
	}
	grouping, namesBaseline := d.grouping(), q.Baseline != nil && *q.Baseline != ""
	request := Query{Kind: kindMarginals, Parameter: spec.Parameter, Group: q.Group, Keys: slices.Clone(q.Keys)}
	if q.GroupOf != "" {
		request.Group, _ = grouping.split(q.GroupOf)
	}
	if request.Group != "" && grouping == nil {
		return spec, nil, badRequest("model %s has no groups, as compare.within is not set", d.Name)
	}
	if namesBaseline {
		for _, key := range q.Keys {
			request.Keys = appendNew(request.Keys, grouping.sibling(key, spec.Baseline))
		}
	}
	marginals, err := gather(request)
	if err != nil {
		return spec, nil, err
	}
	slices.SortFunc(marginals, func(a, b *marginal) int { return cmp.Compare(a.Key, b.Key) })
	for _, key := range request.Keys {
		if _, found := slices.BinarySearchFunc(marginals, key, func(m *marginal, key string) int { return cmp.Compare(m.Key, key) }); !found {
			return spec, nil, d.unknownKey(key)
		}
	}
	groups = formGroups(marginals, grouping, spec.Baseline)
	if request.Group != "" && len(groups) == 0 {
		return spec, nil, &Error{Code: CodeUnknownKey, Message: "model " + d.Name + " has no key in the group " + request.Group}
	}
	if !slices.ContainsFunc(groups, func(g *group) bool { return g.baseline != nil }) {
		if namesBaseline {
			return spec, nil, d.unknownKey(spec.Baseline)
		}
		spec.Baseline = ""
	}
	return spec, groups, nil
}

func (d Description) grouping() grouping {
	if d.Compare == nil {
		return nil
	}
	return newGrouping(d.Key, d.Compare.Within)
}

func formGroups(marginals []*marginal, grouping grouping, baseline string) (groups []*group) {
	byName := map[string]*group{}
	for _, m := range marginals {
		name, member := grouping.split(m.Key)
		g := byName[name]
		if g == nil {
			g = &group{name: name}
			byName[name], groups = g, append(groups, g)
		}
		g.members = append(g.members, m)
		if member == baseline && baseline != "" {
			g.baseline = m
		}
	}
	slices.SortFunc(groups, func(a, b *group) int { return cmp.Compare(a.name, b.name) })
	return groups
}

// rank returns each key's chance, with the likeliest to be best first.
func (g *group) rank(spec CompareSpec) (ranked []Contender) {
	atoms := make([]*rank.Atoms, len(g.members))
	for i, m := range g.members {
		atoms[i] = m.Atoms
	}
	for i, chance := range rank.Chances(atoms, spec.Best == "min") {
		ranked = append(ranked, Contender{
			Heading: g.members[i].Heading, Group: g.name, Mean: wire.Number(atoms[i].Mean()), marginal: g.members[i],
			ProbabilityBest: wire.Number(chance.ProbabilityBest), ExpectedRegret: wire.Number(chance.ExpectedRegret),
		})
	}
	slices.SortFunc(ranked, likeliestFirst)
	return ranked
}

func likeliestFirst(a, b Contender) int {
	return cmp.Or(cmp.Compare(b.ProbabilityBest, a.ProbabilityBest), cmp.Compare(a.ExpectedRegret, b.ExpectedRegret), cmp.Compare(a.Key, b.Key))
}

// setAgainstBaseline completes a contender. Its lift costs far more than ranking, so this is done only for those shown.
func (g *group) setAgainstBaseline(c Contender, spec CompareSpec) Contender {
	if c.Always, c.Verdict = g.judge(c.marginal, spec); c.Verdict != "" {
		c.Difference, c.Lift = rank.Contrast(c.marginal.Atoms, g.baseline.Atoms)
	}
	return c
}

// judge returns a member's verdict and the interval behind it, or neither if it has no baseline or is it.
func (g *group) judge(m *marginal, spec CompareSpec) (*Interval, Verdict) {
	if g.baseline == nil || g.baseline == m {
		return nil, ""
	}
	if m.mayBeJudged() && g.baseline.mayBeJudged() {
		if low, high, ok := rank.Always(m.arm(), g.baseline.arm(), spec.Margin, len(g.members)-1); ok {
			always := Interval{Low: low, High: high}
			return &always, verdictOn(always, spec)
		}
	}
	return nil, Undecided
}

func (m *marginal) mayBeJudged() bool {
	return m.Weight >= minVerdictRows && !barsVerdict(m.Flags)
}

func verdictOn(difference Interval, spec CompareSpec) Verdict {
	switch higher, lower := difference.Low > 0, difference.High < 0; {
	case -spec.Margin < difference.Low && difference.High < spec.Margin:
		return Same
	case !higher && !lower:
		return Undecided
	case higher == (spec.Best == "max"):
		return Better
	}
	return Worse
}

// barsVerdict reports whether flags say that an answer's width cannot be relied on.
func barsVerdict(flags []string) bool {
	return slices.Contains(flags, string(particles.Failed)) || slices.Contains(flags, string(particles.AlphaUnresolved))
}
