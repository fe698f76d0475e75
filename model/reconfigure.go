package model

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/gibbs/model/internal/formula"
	"example.com/gibbs/particles"
	"example.com/gibbs/particles/loss"
)

// A Need is what a change of settings takes, to give the answer that the new ones would have given all along.
type Need int

// The needs, from least to most.
const (
	NeedsStore        Need = iota // What is stored will do.
	NeedsWholeHistory             // It will, unless a key has already forgotten rows.
	NeedsRawRows                  // Only the input will do.
	NeedsNewInput                 // Not even that will: the rows are in other streams than they would now be.
)

// A Difference says how one spec's settings differ from another's, and what the change takes.
type Difference struct {
	Changes []string // One for each setting, such as "tau was 0.5 and is now 0.9".
	Need    Need
	Why     string // Why the store may not do, if so.

	// CanRefit says whether [Refit] can make the change at all. If the need is not met, the change then holds from now on.
	CanRefit bool

	// Moves says that the rows to come are in other streams than those that have been learnt, since partition_streams differs.
	Moves bool
}

// Diff compares the settings of two specs of one model.
func Diff(from, to Spec) (Difference, error) {
	old, err := newPlan(from)
	if err != nil {
		return Difference{}, err
	}
	p, err := newPlan(to)
	if err != nil {
		return Difference{}, err
	}
	was, is := old.settings(), p.settings()
	d := Difference{Changes: describeChanges(was, is), CanRefit: true, Moves: from.PartitionStreams != to.PartitionStreams}
	changed := func(names ...string) string {
		for _, name := range names {
			if was[name] != is[name] {
				return name
			}
		}
		return ""
	}
	need := func(n Need, canRefit bool, format string, args ...any) {
		if n > d.Need || d.CanRefit && !canRefit {
			d.Need, d.Why = n, fmt.Sprintf(format, args...)
		}
		d.CanRefit = d.CanRefit && canRefit
	}

	if !d.Moves && p.PartitionStreams && changed("partitions", "key") != "" {
		need(NeedsNewInput, false, "with partition_streams, partitions and key decide which stream holds a row; to change partitions, turn it off and then on again")
		return d, nil
	}
	if name := changed("key", "subject"); name == "key" || name != "" && !d.Moves {
		need(NeedsRawRows, false, "the stored rows were chosen and split by the old %s", name)
	}
	if _, missing := p.columnsIn(old); missing != "" {
		need(NeedsRawRows, false, "the stored rows lack %s", missing)
	}
	if changed("where") != "" {
		need(NeedsRawRows, true, "the stored rows were chosen by the old where")
	}
	if changed("time") != "" && p.sampler.Timed {
		need(NeedsRawRows, true, "the stored rows were dated by the old time")
	}
	for _, name := range p.namesUsed() {
		if changed("derive."+name) != "" {
			need(NeedsRawRows, true, "the stored rows were made by the old derive.%s", name)
		}
	}
	if old.sampler.KeepsRows() {
		if p.remembersMoreThan(old) {
			need(NeedsWholeHistory, true, "the model has forgotten rows that would now count")
		}
		return d, nil
	}

	const onlyStatistics = "the model stores only statistics of its rows, which %s"
	_, projects := old.sampler.Loss.(loss.Projector)
	name := changed("loss", "target", "trials", "exposure", "formula", "expr", "weight", "cluster", "categories", "hypotheses", "window")
	switch {
	case name != "":
		need(NeedsRawRows, false, onlyStatistics, "depend on "+name)
	case old.sampler.Hypotheses != nil && old.samplerDiffers(p):
		need(NeedsRawRows, false, "a finite set of hypotheses stores no rows")
	case changed("features") != "" && !projects:
		need(NeedsRawRows, false, onlyStatistics, "depend on features")
	case p.sampler.KeepsBatches() && !old.sampler.KeepsBatches():
		need(NeedsRawRows, false, onlyStatistics, "under a fixed alpha lack the batches that auto needs")
	case changed("half_life") != "":
		sameClock := old.sampler.HalfLife > 0 && p.sampler.HalfLife > 0 && old.sampler.Timed == p.sampler.Timed
		need(NeedsRawRows, sameClock, onlyStatistics, "are weighted by the old half_life")
	}
	return d, nil
}

// Ages, in half-lives.
const (
	storedAge     = 16 // History goes back at least this far.
	negligibleAge = 8  // Rows older than this weigh 2^−8 in all, so a refit can do without them.
)

// remembersMoreThan reports whether rows that old may have dropped would count under p.
func (p *plan) remembersMoreThan(old *plan) bool {
	was, is := old.sampler, p.sampler
	switch {
	case !was.Forgets():
		return false
	case !is.Forgets() || is.Timed != was.Timed || is.AutoWindow != was.AutoWindow:
		return true
	}
	return max(negligibleAge*is.HalfLife, is.Window) > max(storedAge*was.HalfLife, was.Window)
}

// samplerDiffers reports whether a posterior that was saved under p cannot simply be restored under other.
func (p *plan) samplerDiffers(other *plan) bool {
	a, b := p.settings(), other.settings()
	for _, settings := range []Settings{a, b} {
		maps.DeleteFunc(settings, func(name, _ string) bool {
			return strings.HasPrefix(name, "derive.") || slices.Contains([]string{"partitions", "partition_streams", "subject", "where"}, name) || name == "time" && !p.sampler.Timed
		})
	}
	return !maps.Equal(a, b)
}

// layout names each value of a row as the sampler takes it. See [plan.stride].
func (p *plan) layout() (names []string) {
	for _, column := range p.columns {
		names = append(names, "the field "+column)
	}
	for _, t := range p.terms {
		for range particles.LevelValues {
			names = append(names, "the category "+strings.Join(t.fields, ":"))
		}
	}
	if p.sampler.Weighted {
		names = append(names, "the field "+p.spec.Weight)
	}
	if p.sampler.Clustered {
		names = append(names, "the cluster "+p.spec.Cluster)
	}
	if p.sampler.Timed {
		names = append(names, "their times")
	}
	return names
}

// columnsIn returns where each value of p's rows is in old's, or else the name of one that is not there.
func (p *plan) columnsIn(old *plan) (columns []int, missing string) {
	stored, wanted := old.layout(), p.layout()
	for j, name := range wanted {
		column := slices.Index(stored, name)
		if column < 0 {
			return nil, name
		}
		if level := j - len(p.columns); 0 <= level && level < len(p.terms)*particles.LevelValues {
			column += level % particles.LevelValues
		}
		columns = append(columns, column)
	}
	return columns, ""
}

// namesUsed returns the fields that decide a row, derived or not, and all that those are derived from.
func (p *plan) namesUsed() (names []string) {
	var follow func(uses []formula.Use)
	follow = func(uses []formula.Use) {
		for _, use := range uses {
			if !slices.Contains(names, use.Field) {
				if names = append(names, use.Field); p.derive[use.Field] != nil {
					follow(p.derive[use.Field].Uses)
				}
			}
		}
	}
	follow(p.rowUses())
	return names
}
