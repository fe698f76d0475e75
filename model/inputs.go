package model

import (
	"slices"
	"strings"

	"example.com/gibbs/model/internal/formula"
)

func (p *plan) parseRowFormulas() (err error) {
	if p.spec.Where != "" {
		if p.where, err = formula.Parse(p.spec.Where, formula.Truth); err != nil {
			return &SpecError{"where", err}
		}
	}
	p.derive, err = parseFormulas("derive", p.spec.Derive, formula.Any)
	return err
}

func parseFormulas(setting string, sources map[string]string, result formula.Kind) (map[string]*formula.Formula, error) {
	formulas := map[string]*formula.Formula{}
	for _, name := range sortedKeys(sources) {
		if name == "" {
			return nil, badSetting(setting, "a name is empty")
		}
		var err error
		if formulas[name], err = formula.Parse(sources[name], result); err != nil {
			return nil, &SpecError{setting + "." + name, err}
		}
	}
	return formulas, nil
}

func (p *plan) listFields() (err error) {
	if _, _, err := p.inputs(usesOf(sortedKeys(p.derive)...)); err != nil {
		return err
	}
	p.Fields, p.Required, err = p.inputs(p.rowUses())
	return err
}

// rowUses returns the fields that the settings name.
func (p *plan) rowUses() []formula.Use {
	uses := usesOf(slices.Concat(p.columns, p.categories(), p.spec.Key)...)
	for _, field := range []string{p.spec.Weight, p.spec.Cluster, p.spec.Time} {
		if field != "" {
			uses = append(uses, usesOf(field)...)
		}
	}
	if p.where != nil {
		uses = append(uses, p.where.Uses...)
	}
	return uses
}

func usesOf(fields ...string) []formula.Use {
	uses := make([]formula.Use, len(fields))
	for i, field := range fields {
		uses[i].Field = field
	}
	return uses
}

// inputs follows uses through derived fields, down to fields of the input. In
// its own formula, a derived field's name means the input's field.
func (p *plan) inputs(uses []formula.Use) (all, required []string, err error) {
	followed := map[string]bool{}
	var follow func(uses []formula.Use, path []string)
	follow = func(uses []formula.Use, path []string) {
		for _, use := range uses {
			name, at := use.Field, slices.Index(path, use.Field)
			switch {
			case p.derive[name] == nil || at >= 0 && at == len(path)-1:
				all = appendNew(all, name)
				if !use.Guarded {
					required = appendNew(required, name)
				}
			case at >= 0:
				err = badSetting("derive."+name, "it depends on itself, through %s", strings.Join(path[at+1:], " and "))
			case !followed[name]:
				followed[name] = true
				follow(p.derive[name].Uses, append(path, name))
			}
		}
	}
	follow(uses, nil)
	return all, required, err
}

func appendNew(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
