package monitor

import (
	"cmp"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
)

// NewCollector returns the Prometheus collector of the sources' states. A scrape
// only copies values. States that share a model's name, as its partitions do, are
// merged: counts add up, the largest lag and staleness stand, and a key is exported once.
// Counts of rows add up only within a partition, since partitions come and go.
func NewCollector(sources ...Source) prometheus.Collector { return collector(sources) }

type collector []Source

func (collector) Describe(ch chan<- *prometheus.Desc) {
	for _, f := range families {
		ch <- f.desc
	}
}

func (c collector) Collect(ch chan<- prometheus.Metric) {
	var states []ModelState
	for _, source := range c {
		states = append(states, source.States()...)
	}
	e := exporter{ch: ch, pairs: map[label]*labelPair{}}
	for _, m := range mergeBy(states, func(m ModelState) [2]string { return [2]string{m.Name, m.Partition} }, mergeRows) {
		e.rows(m)
	}
	for _, m := range mergeBy(states, func(m ModelState) string { return m.Name }, mergeKeys) {
		m.Keys = distinct(m.Keys, func(k *KeyState) string { return k.Key })
		m.Standings = distinct(m.Standings, func(s Standing) string { return s.Key })
		e.model(m)
	}
}

// mergeBy merges the states of each group into a new one.
func mergeBy[G comparable](states []ModelState, groupOf func(ModelState) G, merge func(into *ModelState, part ModelState)) map[G]*ModelState {
	groups := map[G]*ModelState{}
	for _, part := range states {
		group := groupOf(part)
		if groups[group] == nil {
			groups[group] = &ModelState{Name: part.Name}
		}
		merge(groups[group], part)
	}
	return groups
}

func mergeRows(m *ModelState, part ModelState) {
	m.Partition, m.Replaying = part.Partition, m.Replaying || part.Replaying
	m.Observations += part.Observations
	m.Filtered += part.Filtered
	m.Rejected = addCounts(m.Rejected, part.Rejected)
}

func mergeKeys(m *ModelState, part ModelState) {
	m.Lag, m.Staleness = max(m.Lag, part.Lag), max(m.Staleness, part.Staleness)
	m.KeysHolding = addCounts(m.KeysHolding, part.KeysHolding)
	m.KeysFlagged = addCounts(m.KeysFlagged, part.KeysFlagged)
	m.KeysLeftOut += part.KeysLeftOut
	m.Keys = append(m.Keys, part.Keys...)
	m.Standings = append(m.Standings, part.Standings...)
}

// addCounts adds part to sum, which may be nil, and returns it.
func addCounts[N int | int64](sum, part map[string]N) map[string]N {
	if sum == nil {
		sum = map[string]N{}
	}
	for name, n := range part {
		sum[name] += n
	}
	return sum
}

// distinct sorts items by key and keeps the first of each: one repeated series fails a whole scrape.
func distinct[T any](items []T, key func(T) string) []T {
	slices.SortStableFunc(items, func(a, b T) int { return cmp.Compare(key(a), key(b)) })
	return slices.CompactFunc(items, func(a, b T) bool { return key(a) == key(b) })
}
