package model

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"

	"example.com/gibbs/model/internal/formula"
	"example.com/gibbs/particles"
)

// settings returns, in a fixed spelling, each setting on which a key's result depends.
func (p *plan) settings() Settings {
	s := p.spec
	settings := map[string]string{
		"loss": p.Loss, "target": s.Target, "trials": s.Trials, "weight": s.Weight, "cluster": s.Cluster, "expr": formula.Respace(s.Expr),
		"formula": formula.Respace(s.Formula), "exposure": s.Exposure,
		"features": strings.Join(s.Features, ", "), "key": strings.Join(s.Key, ", "),
		"alpha": "auto", "particles": fmt.Sprint(cmp.Or(s.Particles, 2048)), "seed": fmt.Sprint(s.Seed),
		"subject": s.Subject, "where": formula.Respace(s.Where), "time": s.Time, "partitions": fmt.Sprint(s.Partitions),
	}
	for setting, value := range map[string]float64{"tau": s.Tau, "delta": s.Delta, "df": s.DF} {
		if slices.Contains(builtins[s.Loss].settings, setting) {
			settings[setting] = fmt.Sprint(value)
		}
	}
	if s.PartitionStreams {
		settings["partition_streams"] = "true"
	}
	if s.Likelihood {
		settings["likelihood"] = "true"
	}
	if s.Alpha != 0 {
		settings["alpha"] = fmt.Sprint(s.Alpha)
	}
	if s.HalfLife != 0 {
		settings["half_life"] = s.HalfLife.String()
	} else if s.HalfLifeRows != 0 {
		settings["half_life"] = fmt.Sprint(s.HalfLifeRows)
	}
	switch {
	case s.AutoWindow:
		settings["window"] = "auto"
	case s.Window != 0:
		settings["window"] = s.Window.String()
	case s.WindowRows != 0:
		settings["window"] = fmt.Sprint(s.WindowRows)
	}
	if s.Custom != nil {
		settings["loss"] = fmt.Sprintf("custom, of %v on %v", p.Parameters, p.columns)
	}
	if len(s.Hypotheses) > 0 {
		var all []byte
		for _, h := range s.Hypotheses {
			all = appendFloats(appendFloats(all, h.Theta), []float64{h.Prior})
		}
		settings["hypotheses"] = fmt.Sprintf("%d, with checksum %08x", len(s.Hypotheses), crc32.Checksum(all, castagnoli))
	}
	for j, chosen := range p.sampler.Priors {
		settings["priors."+p.Parameters[j]] = chosen.String()
	}
	p.termSettings(settings)
	for name, source := range s.Derive {
		settings["derive."+name] = formula.Respace(source)
	}
	maps.DeleteFunc(settings, func(_, value string) bool { return value == "" })
	return settings
}

// checkSettings names a setting that differs from those that state was stored under.
func (p *plan) checkSettings(stored Settings) error {
	if changes := describeChanges(stored, p.settings()); changes != nil {
		return fmt.Errorf("%w: %s", particles.ErrMismatch, changes[0])
	}
	return nil
}

func describeChanges(was, is Settings) (changes []string) {
	// A change of loss or features changes priors too, so those are named first.
	for _, name := range slices.Concat([]string{"loss", "features", "categories", "formula", "expr"}, sortedKeys(is), sortedKeys(was)) {
		if was[name] != is[name] {
			changes = appendNew(changes, fmt.Sprintf("%s was %s and is now %s", name, spell(name, was[name]), spell(name, is[name])))
		}
	}
	return changes
}

// spell returns a setting's value for a user to read.
func spell(name, value string) string {
	if name == "where" || name == "expr" || name == "formula" || strings.HasPrefix(name, "derive.") {
		value = formula.Unspace(value)
	}
	return cmp.Or(value, "not set")
}
