package monitor

import (
	"cmp"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
)

// NewCollector returns the Prometheus collector of the sources' states. A scrape
// only copies values. States that share a model's name, as its partitions do,
// are merged: counts add up, the largest lag stands, and a key is exported once.
func NewCollector(sources ...Source) prometheus.Collector { return collector(sources) }

type collector []Source

func (collector) Describe(ch chan<- *prometheus.Desc) {
	for _, f := range families {
		ch <- f.desc
	}
}

func (c collector) Collect(ch chan<- prometheus.Metric) {
	e := exporter{ch: ch, pairs: map[label]*labelPair{}}
	for _, m := range c.merged() {
		e.model(m)
	}
}

func (c collector) merged() []*ModelState {
	var models []*ModelState
	for _, source := range c {
		for _, part := range source.States() {
			i := slices.IndexFunc(models, func(m *ModelState) bool { return m.Name == part.Name })
			if i < 0 {
				i, models = len(models), append(models, &ModelState{Name: part.Name, Rejected: map[string]int64{}})
			}
			merge(models[i], part)
		}
	}
	for _, m := range models {
		m.Keys = distinct(m.Keys, func(k *KeyState) string { return k.Key })
		m.Standings = distinct(m.Standings, func(s Standing) string { return s.Key })
	}
	return models
}

// merge adds one partition's state to that of its model.
func merge(m *ModelState, part ModelState) {
	m.Observations += part.Observations
	m.Filtered += part.Filtered
	for reason, n := range part.Rejected {
		m.Rejected[reason] += n
	}
	m.Lag = max(m.Lag, part.Lag)
	m.KeysLeftOut += part.KeysLeftOut
	m.Keys = append(m.Keys, part.Keys...)
	m.Standings = append(m.Standings, part.Standings...)
}

// distinct sorts items by key and keeps the first of each: one repeated series fails a whole scrape.
func distinct[T any](items []T, key func(T) string) []T {
	slices.SortStableFunc(items, func(a, b T) int { return cmp.Compare(key(a), key(b)) })
	return slices.CompactFunc(items, func(a, b T) bool { return key(a) == key(b) })
}
