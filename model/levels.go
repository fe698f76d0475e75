package model

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"example.com/gibbs/internal/wire"
	"example.com/gibbs/particles"
)

// A Level is one level of a term, with its effect.
type Level = wire.Level

const (
	// busiestLevels is how many levels of each term a snapshot lists, and has metrics for.
	busiestLevels = 20
	// maxExportedLevels is how many levels have metrics, over all keys of a model.
	maxExportedLevels = 1000
)

func describeLevel(l *particles.Levels, k int) Level {
	s := l.Summary(k)
	return Level{
		Name: l.Names[k], N: l.Counts[k], Mean: wire.Number(s.Mean), SD: wire.Number(s.SD),
		Q05: wire.Number(s.Q05), Q50: wire.Number(s.Q50), Q95: wire.Number(s.Q95),
	}
}

// describeTerms returns each term with its busiest levels.
func (p *plan) describeTerms(cloud *particles.Snapshot) (terms []wire.Term) {
	for t, l := range cloud.Levels {
		term := wire.Term{Name: p.Terms[t], Levels: len(l.Names), Busiest: []Level{}}
		var busiest []int
		for k, count := range l.Counts {
			at, _ := slices.BinarySearchFunc(busiest, count, func(other int, count int64) int { return cmp.Or(cmp.Compare(count, l.Counts[other]), -1) })
			if at < busiestLevels {
				busiest = slices.Insert(busiest[:min(len(busiest), busiestLevels-1)], at, k)
			}
		}
		for _, k := range busiest {
			term.Busiest = append(term.Busiest, describeLevel(l, k))
		}
		terms = append(terms, term)
	}
	return terms
}

// limitLevels takes the levels from the keys that come after the first limit levels.
func limitLevels(keys []*wire.KeyState, limit int) {
	for _, k := range keys {
		for _, t := range k.Terms {
			limit -= len(t.Busiest)
		}
		if limit < 0 {
			k.Terms = nil
		}
	}
}

// A LevelPage is part of the levels of one term in one key, in order of name.
type LevelPage struct {
	Heading
	Term   string  `json:"term"`
	Levels []Level `json:"levels"`
	Total  int     `json:"total"`         // Levels that match, on all pages.
	Next   *string `json:"next,omitzero"` // The After of the next page; nil on the last.
}

// term returns the position of the term with this name. An empty name means the only term.
func (d Description) term(name string) (int, error) {
	switch t := slices.Index(d.Terms, strings.ReplaceAll(name, ":", "_")); {
	case len(d.Terms) == 0:
		return 0, badRequest("model %s has no categories", d.Name)
	case t >= 0:
		return t, nil
	case name == "" && len(d.Terms) == 1:
		return 0, nil
	}
	return 0, badRequest("want a term of model %s: one of %s", d.Name, strings.Join(d.Terms, ", "))
}

func (s *Set) levelPage(ctx context.Context, q Query) (*LevelPage, error) {
	t, err := s.term(q.Term)
	if err != nil {
		return nil, err
	}
	state, cloud, err := s.lookUpCloud(ctx, q.Key)
	if err != nil {
		return nil, err
	}
	page, l, limit := &LevelPage{Heading: s.heading(state, q.Key), Term: s.Terms[t]}, cloud.Levels[t], cmp.Or(q.Limit, defaultLimit)
	for _, k := range l.ByName() {
		if !q.matches(l.Names[k]) {
			continue
		}
		switch page.Total++; {
		case q.After != nil && l.Names[k] <= *q.After:
		case len(page.Levels) < limit:
			page.Levels = append(page.Levels, describeLevel(l, k))
		default:
			page.Next = &page.Levels[limit-1].Name
		}
	}
	return page, nil
}

// Levels returns every level of a key as last published, by term and then by name. It is nil without categories.
func (s *Set) Levels(ctx context.Context, key string) (map[string]map[string]Level, error) {
	if len(s.Terms) == 0 {
		return nil, nil
	}
	_, cloud, err := s.lookUpCloud(ctx, key)
	if err != nil {
		return nil, err
	}
	all := map[string]map[string]Level{}
	for t, l := range cloud.Levels {
		all[s.Terms[t]] = make(map[string]Level, len(l.Names))
		for k, name := range l.Names {
			level := describeLevel(l, k)
			level.Name = ""
			all[s.Terms[t]][name] = level
		}
	}
	return all, nil
}
