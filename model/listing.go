package model

import (
	"cmp"
	"context"
	"slices"
	"sort"
	"strings"

	"example.com/gibbs/particles"
)

// A KeyPage is part of a model's keys, in order.
type KeyPage struct {
	Model string    `json:"model"`
	Keys  []Heading `json:"keys"`
	Total int       `json:"total"`         // Keys that match, on all pages.
	Next  *string   `json:"next,omitzero"` // The After of the next page; nil on the last.
}

// matches reports whether a name holds [Query.Contains], in any case.
func (q Query) matches(name string) bool {
	return q.Contains == "" || strings.Contains(strings.ToLower(name), strings.ToLower(q.Contains))
}

// after returns those of some keys, in order of name, that follow a name. Nil is before them all.
func after(keys []*key, name *string) []*key {
	if name == nil {
		return keys
	}
	return keys[sort.Search(len(keys), func(i int) bool { return keys[i].name > *name }):]
}

func (s *Set) keyPage(_ context.Context, q Query) (KeyPage, error) {
	page, limit := KeyPage{Model: s.Name}, cmp.Or(q.Limit, defaultLimit)
	for _, k := range s.keys.list() {
		if !q.matches(k.name) {
			continue
		}
		listed := page.Next == nil && (q.After == nil || k.name > *q.After)
		entry := Heading{Key: k.name}
		if listed || q.Flagged {
			entry.N, entry.Flags = k.view.summary()
			entry.Flags = s.withLiveFlags(k.name, entry.Flags)
		}
		if listed || q.Holding {
			entry.Holding = s.holding(k)
		}
		if q.Flagged && len(entry.Flags) == 0 || q.Holding && len(entry.Holding) == 0 {
			continue
		}
		if page.Total++; listed && len(page.Keys) < limit {
			page.Keys = append(page.Keys, entry)
		} else if listed {
			page.Next = &page.Keys[limit-1].Key
		}
	}
	return page, nil
}

func (d Description) mergeKeyPages(ctx context.Context, q Query, ask Asker) (KeyPage, error) {
	pages, err := askAll[KeyPage](ctx, d.Partitions, q, ask)
	if err != nil {
		return KeyPage{}, err
	}
	merged, more, limit := KeyPage{Model: d.Name}, false, cmp.Or(q.Limit, defaultLimit)
	for _, page := range pages {
		merged.Keys, merged.Total, more = append(merged.Keys, page.Keys...), merged.Total+page.Total, more || page.Next != nil
	}
	slices.SortFunc(merged.Keys, func(a, b Heading) int { return cmp.Compare(a.Key, b.Key) })
	if more || len(merged.Keys) > limit {
		merged.Keys = merged.Keys[:min(limit, len(merged.Keys))]
		merged.Next = &merged.Keys[len(merged.Keys)-1].Key
	}
	return merged, nil
}

// An Overview describes a model and its traffic. Its counts of rows carry on across restarts.
type Overview struct {
	Description
	Spec         *Spec `json:"spec,omitzero"` // Nil if any of it is written in Go.
	Keys         int   `json:"keys"`
	Holding      int   `json:"holding,omitzero"` // Keys for which any watch holds.
	Observations int64 `json:"observations"`
	Filtered     int64 `json:"filtered"`
	Rejected     int64 `json:"rejected"`
	Lag          int64 `json:"lag"` // In messages, of the partition that is furthest behind.

	Events []particles.Event `json:"events"` // The sampler's, since each partition was last taken up.
	// Rejections has the latest bad row for each of up to five causes, newest first, since then too.
	Rejections []Rejection `json:"rejections,omitempty"`
}

func (s *Set) overview(context.Context, Query) (Overview, error) {
	stats := s.Stats()
	o := Overview{Description: s.Description, Keys: stats.Keys, Observations: stats.Observations, Filtered: stats.Filtered, Lag: stats.Lag, Events: stats.Events}
	o.Rejections = s.latestRejections.read()
	for _, n := range stats.Rejected {
		o.Rejected += n
	}
	if len(s.watches) > 0 {
		for _, k := range s.keys.list() {
			o.Holding += min(len(s.holding(k)), 1)
		}
	}
	if s.given.Custom == nil && len(s.given.CustomPriors)+len(s.given.Hypotheses) == 0 {
		o.Spec = &s.given
	}
	return o, nil
}

func (d Description) mergeOverviews(ctx context.Context, q Query, ask Asker) (Overview, error) {
	parts, err := askAll[Overview](ctx, d.Partitions, q, ask)
	if err != nil {
		return Overview{}, err
	}
	o := parts[0]
	for _, part := range parts[1:] {
		o.Keys, o.Observations, o.Lag = o.Keys+part.Keys, o.Observations+part.Observations, max(o.Lag, part.Lag)
		o.Filtered, o.Rejected = o.Filtered+part.Filtered, o.Rejected+part.Rejected
		o.Holding += part.Holding
		o.Rejections = mergeRejections(append(o.Rejections, part.Rejections...))
		o.Events = particles.AddEvents(o.Events, part.Events...)
	}
	return o, nil
}
