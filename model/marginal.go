package model

import (
	"context"
	"errors"
	"slices"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/model/internal/rank"
	"example.com/gibbs/particles"
)

const (
	marginalsPerPage = 200     // Their JSON fits one reply.
	maxMarginals     = 250_000 // In one partition. Each takes 2 kB.
)

// A marginal is one parameter's posterior in one key, as a comparison needs it.
type marginal struct {
	Heading
	Atoms  *rank.Atoms `json:"atoms"`
	Weight float64     `json:"weight"` // Of its observations: N, unless they are forgotten.
}

func (m *marginal) arm() rank.Arm { return rank.Arm{Atoms: m.Atoms, Rows: m.Weight} }

// marginals returns those of the keys of q that are in this Set, or of all that have rows, in order.
// A limit of 0 is no limit.
func (s *Set) marginals(ctx context.Context, q Query, limit int) (found []*marginal, _ error) {
	j, err := s.quantity(q.Parameter)
	if err != nil {
		return nil, badRequest("%v", err)
	}
	keys, viewOf := s.keys.list(), s.awaitView
	if len(q.Keys) > 0 {
		keys, viewOf = nil, s.viewOf
		for _, name := range slices.Compact(slices.Sorted(slices.Values(q.Keys))) {
			if k := s.keys.find(name); k != nil {
				keys = append(keys, k)
			}
		}
	}
	if len(keys) > maxMarginals && q.Group == "" {
		return nil, badRequest("%d keys are too many to compare at once, the limit is %d; name a group or some keys", len(keys), maxMarginals)
	}
	grouping := s.grouping()
	for _, k := range after(keys, q.After) {
		if q.Group != "" {
			if group, _ := grouping.split(k.name); group != q.Group {
				continue
			}
		}
		v, err := viewOf(ctx, k)
		if err != nil {
			return nil, err
		}
		m, err := v.marginal(ctx, j, s.valuesOf)
		if errors.Is(err, errExpired) || (err == nil && m.N == 0 || errors.Is(err, errUndefined)) && len(q.Keys) == 0 {
			continue
		} else if errors.Is(err, errUndefined) {
			return nil, badRequest("%s is not a finite number throughout the posterior of %q", q.Parameter, k.name)
		} else if err != nil {
			return nil, err
		}
		m.Key, m.Flags = k.name, s.withLiveFlags(k.name, m.Flags)
		if found = append(found, &m); len(found) == limit {
			break
		}
	}
	return found, nil
}

func (s *Set) ownMarginals(ctx context.Context) gatherer {
	return func(q Query) ([]*marginal, error) { return s.marginals(ctx, q, 0) }
}

func (s *Set) marginalPage(ctx context.Context, q Query) ([]*marginal, error) {
	return s.marginals(ctx, q, marginalsPerPage)
}

// mergeMarginals fetches every page of every partition.
func (d Description) mergeMarginals(ctx context.Context, q Query, ask Asker) ([]*marginal, error) {
	parts, err := fromEach(ctx, d.Partitions, func(ctx context.Context, partition int) (all []*marginal, _ error) {
		for q := q; ; q.After = &all[len(all)-1].Key {
			page, err := decode[[]*marginal](ask(ctx, partition, q))
			if all = append(all, page...); err != nil || len(page) < marginalsPerPage {
				return all, err
			}
		}
	})
	return slices.Concat(parts...), err
}

var errUndefined = errors.New("a report is not finite")

// atoms are those of one quantity.
type atoms struct {
	*rank.Atoms
	quantity int
}

// marginal returns that of quantity j, whose atoms it keeps until the next snapshot or another is asked for.
func (v *view) marginal(ctx context.Context, j int, valuesOf func(j int, cloud *particles.Snapshot) []float64) (marginal, error) {
	v.mu.Lock()
	m, known := marginal{Heading: Heading{N: v.n, Flags: v.flags}, Weight: v.weight}, v.atoms
	v.mu.Unlock()
	if known != nil && known.quantity == j {
		m.Atoms = known.Atoms
		return m, nil
	}
	c, err := v.whole(ctx)
	if err != nil {
		return marginal{}, err
	}
	values := valuesOf(j, c.cloud)
	if j >= len(c.cloud.Theta) && !num.AllFinite(values) {
		return marginal{}, errUndefined
	}
	m = marginal{Heading{N: c.state.N, Flags: c.state.Flags}, rank.NewAtoms(values, c.cloud.Weights), c.weight}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.edition == c.edition {
		v.atoms = &atoms{m.Atoms, j}
	}
	return m, nil
}
