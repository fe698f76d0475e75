package model

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"example.com/gibbs/internal/lazy"
	"example.com/gibbs/particles"
)

// An effect is one level's, as a watch or a report names it.
type effect struct {
	term        int
	level       string
	placeholder string // The name that stands for it in expressions.
}

var effectPattern = lazy.Regexp(`(\$env|[\pL_][\pL\pN_.]*)\[\s*("(?:[^"\\]|\\.)*"|'[^']*'|-?[0-9.]+)\s*\]`)

// nameEffects returns an expression with a plain name in place of each effect, such as carrier["AA"]. The
// names are padded to the same length, so that the column of a mistake stays right.
func (p *plan) nameEffects(source string) (_ string, err error) {
	if len(p.terms) == 0 {
		return source, nil
	}
	return effectPattern().ReplaceAllStringFunc(source, func(written string) string {
		parts := effectPattern().FindStringSubmatch(written)
		if parts[1] == "$env" { // It quotes a name.
			return written
		}
		e := effect{term: slices.Index(p.Terms, parts[1]), level: strings.Trim(parts[2], "'")}
		if e.term < 0 {
			err = fmt.Errorf("%q is not a term; the model has %s", parts[1], strings.Join(p.Terms, ", "))
			return written
		}
		if parts[2][0] == '"' {
			var malformed error
			if e.level, malformed = strconv.Unquote(parts[2]); malformed != nil {
				err = fmt.Errorf("%s is not a level's name: write a backslash as two", parts[2])
			}
		}
		e.placeholder = fmt.Sprintf("_%d_", len(p.effects))
		e.placeholder += strings.Repeat("_", max(0, len(written)-len(e.placeholder)))
		p.effects = append(p.effects, e)
		return e.placeholder
	}), err
}

// effectNamed returns the position of the effect that has this placeholder, or -1.
func (p *plan) effectNamed(name string) int {
	return slices.IndexFunc(p.effects, func(e effect) bool { return e.placeholder == name })
}

// effectValues returns each effect that an expression names, at each particle.
func (p *plan) effectValues(cloud *particles.Snapshot) (columns [][]float64) {
	for k := range p.effects {
		columns = append(columns, p.valuesOf(len(p.quantities())+k, cloud))
	}
	return columns
}
