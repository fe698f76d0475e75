package model

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/gibbs/model/internal/formula"
	"example.com/gibbs/particles/prior"
)

// Settings are those on which a model's stored state depends, by name and in a fixed spelling. The others may change freely.
type Settings map[string]string

// Settings checks s and returns its settings.
func (s Spec) Settings() (Settings, error) {
	p, err := newPlan(s)
	if err != nil {
		return nil, err
	}
	return p.settings(), nil
}

// Under returns s with the given settings in place of its own, so that state which was stored under them can be
// run. If what s reports, watches or compares does not suit them, that is left out. What is written in Go is
// not stored: unless s still has it, the error matches [particles.ErrMismatch].
func (s Spec) Under(stored Settings) (Spec, error) {
	given, err := newPlan(s)
	if err != nil {
		return s, err
	}
	mismatch := given.checkSettings(stored)
	if mismatch == nil {
		return s, nil
	}
	if err := s.adopt(stored); err != nil {
		return s, fmt.Errorf("%w (%w)", mismatch, err)
	}
	p, err := newPlan(s)
	if err != nil {
		s.Monitor, s.Watch, s.Report, s.Compare, s.Surprise = MonitorSpec{}, nil, nil, nil, 0
		p, err = newPlan(s)
	}
	if err != nil || !maps.Equal(p.settings(), stored) {
		return s, mismatch
	}
	return s, nil
}

// adopt is the inverse of [plan.settings].
func (s *Spec) adopt(stored Settings) (err error) {
	given := slices.Concat(s.Features, s.Categories, s.Key)
	list := func(setting string) []string {
		return splitNames(stored[setting], func(name string) bool { return slices.Contains(given, name) || stored["priors."+name] != "" })
	}
	number := func(name string) float64 {
		x, _ := strconv.ParseFloat(stored[name], 64) // "auto", a duration, or nothing: all are 0.
		return x
	}
	duration := func(name string) time.Duration {
		d, _ := time.ParseDuration(stored[name]) // Likewise for a number.
		return d
	}
	if s.Loss = ""; !strings.HasPrefix(stored["loss"], "custom") {
		s.Loss, s.Custom = stored["loss"], nil
	}
	if stored["hypotheses"] == "" {
		s.Hypotheses = nil
	}
	s.Target, s.Trials, s.Exposure, s.Weight, s.Cluster = stored["target"], stored["trials"], stored["exposure"], stored["weight"], stored["cluster"]
	s.Expr, s.Formula, s.Likelihood = formula.Unspace(stored["expr"]), formula.Unspace(stored["formula"]), stored["likelihood"] != ""
	s.Features, s.Categories, s.Key = list("features"), list("categories"), list("key")
	s.Subject, s.Where, s.Time = stored["subject"], formula.Unspace(stored["where"]), stored["time"]
	s.Tau, s.Delta, s.DF, s.Alpha = number("tau"), number("delta"), number("df"), number("alpha")
	s.Particles, s.Partitions = int(number("particles")), int(number("partitions"))
	s.PartitionStreams = stored["partition_streams"] != ""
	s.HalfLife, s.HalfLifeRows = duration("half_life"), number("half_life")
	s.Window, s.WindowRows, s.AutoWindow = duration("window"), int(number("window")), stored["window"] == "auto"
	if s.Seed, err = strconv.ParseUint(stored["seed"], 10, 64); err != nil {
		return errors.New("the stored settings have no seed")
	}

	custom := s.CustomPriors
	s.Priors, s.CustomPriors, s.Derive = map[string]string{}, map[string]prior.Prior{}, map[string]string{}
	for setting, value := range stored {
		if name, ok := strings.CutPrefix(setting, "derive."); ok {
			s.Derive[name] = formula.Unspace(value)
		} else if name, ok := strings.CutPrefix(setting, "priors."); ok {
			s.adoptPrior(name, value, custom)
		}
	}
	return nil
}

// splitNames splits a list at each ", " that is not within a known name.
func splitNames(list string, known func(name string) bool) (names []string) {
	if list == "" {
		return nil
	}
	for parts := strings.Split(list, ", "); len(parts) > 0; {
		n := len(parts)
		for n > 1 && !known(strings.Join(parts[:n], ", ")) {
			n--
		}
		names, parts = append(names, strings.Join(parts[:n], ", ")), parts[n:]
	}
	return names
}

func (s *Spec) adoptPrior(parameter, text string, custom map[string]prior.Prior) {
	for _, name := range []string{parameter, "*"} {
		if law, ok := custom[name]; ok && law.String() == text {
			s.CustomPriors[parameter] = law
			return
		}
	}
	s.Priors[parameter] = text
}

// An IndexSummary is what the index of a [Cut] says of its Set as a whole.
type IndexSummary struct {
	Settings Settings
	Rows     int64 // Learnt, or waiting to be; trials, where a learnt row has them.
}

// SummariseIndex reads an index. Its error matches [particles.ErrNewer] or [particles.ErrCorrupt].
func SummariseIndex(data []byte) (IndexSummary, error) {
	index, err := decodeIndex(data)
	return IndexSummary{index.Settings, index.Counts.Observations + index.queuedRows()}, err
}

func (index storedIndex) queuedRows() (rows int64) {
	for _, k := range index.Keys {
		rows += k.Queued
		for _, page := range k.Pages {
			rows += page.Rows
		}
	}
	return rows
}
