package starter

import (
	"cmp"
	"slices"
	"strings"

	"example.com/gibbs/cmd/updater/internal/files"
	"example.com/gibbs/particles"
)

// choosesCategories reports whether text columns become categories.
func (d *Draft) choosesCategories() bool {
	return d.ChoosesFeatures() && d.spec.Categories == nil && d.spec.Loss != "zero-one"
}

// firstFields returns the field that each given category starts with, which cannot be a feature.
func (d *Draft) firstFields() (fields []string) {
	for _, entry := range d.spec.Categories {
		first, _, _ := strings.Cut(entry, ":")
		fields = append(fields, first)
	}
	return fields
}

// readLevel notes a value that is not written in digits.
func (c *column) readLevel(r *files.Reader, field int) {
	text, err := r.Text(field)
	if err != nil {
		return
	}
	if c.texts++; c.levels == nil {
		_, err := r.Time(field)
		c.levels, c.dated = map[string]bool{}, err == nil && c.words == 0
	}
	if len(c.levels) <= particles.MaxLevels && !c.levels[string(text)] {
		c.levels[string(text)] = true
	}
}

// unfitAsCategory says why a column of text, in a file with this many rows, is no category, or returns "".
func (c *column) unfitAsCategory(rows float64, chosen []*column) string {
	total, largest := len(c.levels), len(c.levels)
	for _, other := range chosen {
		total, largest = total+len(other.levels), max(largest, len(other.levels))
	}
	switch {
	case c.texts == 0:
		return "not numbers"
	case c.texts+c.count-c.words <= rows/2:
		return "mostly missing"
	case c.dated:
		return "times"
	case len(c.levels) == 1 && c.count == c.words:
		return "constant"
	case c.looksLikeCluster():
		return "an identifier"
	case float64(len(c.levels)) > c.texts/2 || largest > particles.MaxLevels:
		return "text that seldom repeats"
	case strings.Contains(c.name, ":") || c.name != strings.TrimSpace(c.name):
		return "a name that categories cannot spell"
	case len(chosen) == particles.MaxTerms || total-largest > particles.MaxOtherParameters-particles.MaxParameters:
		return "no room for its levels"
	}
	return ""
}

// addTermPriors gives each category's sd a prior, for a linear predictor of this spread.
func (d *Draft) addTermPriors(spread float64, features []*column) {
	for _, entry := range d.spec.Categories {
		parts, scale := strings.Split(entry, ":"), 0.0
		for _, c := range features {
			if slices.Contains(parts[1:], c.name) {
				scale = c.scale()
			}
		}
		d.addPrior(strings.Join(parts, "_")+"_sd", "halfnormal", width*spread/cmp.Or(scale, 1))
	}
}
