package model

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"example.com/gibbs/particles"
)

// A term is one entry of [Spec.Categories].
type term struct {
	name   string   // All its parts, joined with _.
	fields []string // The parts that are categories.
	slope  int      // The number of the feature that is its other part, from 1, or 0.
}

func (t term) sdName() string { return t.name + "_sd" }

// chooseTerms reads the categories, and adds each one's sd to the parameters unless it is a fixed number.
func (p *plan) chooseTerms() error {
	s := p.spec
	if len(s.Categories) == 0 {
		return nil
	}
	if err := p.checkPoolable(); err != nil {
		return err
	}
	for _, entry := range s.Categories {
		t, err := p.parseTerm(entry)
		if err != nil {
			return &SpecError{"categories", err}
		}
		pooled := particles.Term{Name: t.name, Slope: t.slope}
		if sd, err := strconv.ParseFloat(strings.TrimSpace(s.Priors[t.sdName()]), 64); err != nil {
			p.Parameters = append(p.Parameters, t.sdName())
		} else if pooled.SD = sd; !positive(sd) {
			return badSetting("priors."+t.sdName(), "%v is not a positive number", sd)
		}
		p.terms, p.Terms, p.sampler.Terms = append(p.terms, t), append(p.Terms, t.name), append(p.sampler.Terms, pooled)
	}
	return nil
}

// checkPoolable refuses the settings that categories cannot go with.
func (p *plan) checkPoolable() error {
	s := p.spec
	if instead, ok := map[string]string{"bernoulli": "logistic", "poisson": "poisson-regression", "normal": "linear", "zero-one": "hinge"}[s.Loss]; ok {
		return badSetting("categories", "does not apply to the %s loss; use %s", s.Loss, instead)
	}
	switch {
	case !slices.Contains(builtins[s.Loss].settings, "features"):
		return badSetting("categories", "does not apply to the %s loss", p.Loss)
	case s.Formula != "":
		return badSetting("categories", "set together with formula; to fit a curve for each level, put the field under key")
	case len(s.Hypotheses) > 0:
		return badSetting("categories", "set together with Hypotheses")
	case len(s.Monitor.Reference) > 0 || s.Monitor.Law != nil:
		return badSetting("monitor.reference", "set together with categories, whose levels it cannot give values")
	case len(s.Categories) > particles.MaxTerms:
		return badSetting("categories", "%d entries, the limit is %d", len(s.Categories), particles.MaxTerms)
	}
	return nil
}

func (p *plan) parseTerm(entry string) (t term, _ error) {
	parts := strings.Split(entry, ":")
	for i := range parts {
		part := strings.TrimSpace(parts[i])
		feature := slices.Index(p.spec.Features, part)
		switch parts[i] = part; {
		case part == "":
			return t, fmt.Errorf("a name in %q is empty", entry)
		case part == p.spec.Target:
			return t, fmt.Errorf("%q is the target", part)
		case slices.Contains(parts[:i], part):
			return t, fmt.Errorf("%q names %s twice", entry, part)
		case feature < 0 || i == 0:
			t.fields = append(t.fields, part)
		case t.slope > 0:
			return t, fmt.Errorf("%q names two features; derive their product, and list it under features", entry)
		default:
			t.slope = 1 + feature
		}
	}
	t.name = strings.Join(parts, "_")
	sameFields := func(other term) bool {
		return other.slope == t.slope && slices.Equal(slices.Sorted(slices.Values(other.fields)), slices.Sorted(slices.Values(t.fields)))
	}
	switch {
	case len(parts) > 1 && slices.Contains(p.spec.Features, parts[0]):
		return t, fmt.Errorf("%q starts with a feature; put the category first, as in %q", entry, strings.Join(append(parts[1:], parts[0]), ":"))
	case slices.ContainsFunc(p.terms, sameFields):
		return t, fmt.Errorf("%q is listed twice", entry)
	case slices.Contains(p.Terms, t.name):
		return t, fmt.Errorf("two entries have the name %s; give a field another under derive", t.name)
	case slices.Contains(p.spec.Features, t.sdName()):
		return t, fmt.Errorf("%s names the sd of %q, and is a feature too; give the field another name under derive", t.sdName(), entry)
	}
	return t, nil
}

// termWithSD returns the position of the term whose sd has this name, or -1.
func (p *plan) termWithSD(name string) int {
	return slices.IndexFunc(p.terms, func(t term) bool { return t.sdName() == name })
}

// hasFixedSD reports whether the name is that of an sd which is given as a number.
func (p *plan) hasFixedSD(name string) bool {
	t := p.termWithSD(name)
	return t >= 0 && p.sampler.Terms[t].SD != 0
}

// categories returns the fields that the terms read as text.
func (p *plan) categories() (fields []string) {
	for _, t := range p.terms {
		for _, name := range t.fields {
			fields = appendNew(fields, name)
		}
	}
	return fields
}

// termSettings adds the terms to the settings on which a key's result depends.
func (p *plan) termSettings(settings map[string]string) {
	var entries []string
	for i, t := range p.terms {
		parts, pooled := slices.Clone(t.fields), p.sampler.Terms[i]
		if t.slope > 0 {
			parts = append(parts, p.spec.Features[t.slope-1])
		}
		if settings["priors."+t.sdName()] = pooled.Prior.String(); pooled.SD != 0 {
			settings["priors."+t.sdName()] = fmt.Sprint(pooled.SD)
		}
		entries = append(entries, strings.Join(parts, ":"))
	}
	if settings["categories"] = strings.Join(entries, ", "); len(entries) > 0 && p.spec.Particles == 0 {
		settings["particles"] = "auto"
	}
}

// A levelReader finds a row's level of each term.
type levelReader struct {
	fields [][]field // For each term.
	name   []byte
}

func (p *plan) newLevelReader(bind func(name string) field) (r levelReader) {
	for _, t := range p.terms {
		var fields []field
		for _, name := range t.fields {
			fields = append(fields, bind(name))
		}
		r.fields = append(r.fields, fields)
	}
	return r
}

// level returns the current row's level of a term, which is valid until the next call. A crossed level is its
// values joined with colons, and any colon or backslash within them gets a backslash before it.
func (r *levelReader) level(b *binding, term int) ([]byte, error) {
	fields := r.fields[term]
	if len(fields) == 1 {
		return b.text(fields[0])
	}
	r.name = r.name[:0]
	for _, f := range fields {
		text, err := b.text(f)
		if err != nil {
			return nil, err
		}
		for _, c := range text {
			if c == ':' || c == '\\' {
				r.name = append(r.name, '\\')
			}
			r.name = append(r.name, c)
		}
		r.name = append(r.name, ':')
	}
	return r.name[:len(r.name)-1], nil
}

// read fills the start of dst with the row's levels, as the sampler takes them.
func (r *levelReader) read(b *binding, dst []float64) error {
	dst = dst[:0]
	for term := range r.fields {
		name, err := r.level(b, term)
		if err != nil {
			return err
		}
		dst = particles.AppendLevel(dst, name)
	}
	return nil
}
