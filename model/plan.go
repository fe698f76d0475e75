package model

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"example.com/gibbs/model/internal/formula"
	"example.com/gibbs/monitor"
	"example.com/gibbs/particles"
)

// A plan is a checked Spec, ready to run. It is immutable.
type plan struct {
	Description
	given   Spec
	spec    Spec             // With defaults filled in.
	sampler particles.Config // Without a key's seed and history.
	monitor *monitor.Monitor
	columns []string // The fields that the loss reads, in its order.
	where   *formula.Formula
	derive  map[string]*formula.Formula
	watches map[string]*formula.Formula
}

func newPlan(given Spec) (*plan, error) {
	s := given
	s.MaxKeys = cmp.Or(s.MaxKeys, defaultMaxKeys)
	s.MaxExportedKeys = cmp.Or(s.MaxExportedKeys, defaultMaxExportedKeys)
	s.Partitions = cmp.Or(s.Partitions, 1)
	p := &plan{given: given, spec: s, Description: Description{
		Name: s.Name, Loss: s.Loss, Subject: s.Subject, Key: s.Key, Watch: s.Watch, Partitions: s.Partitions,
	}}
	for _, step := range []func() error{
		p.checkRanges, p.chooseLoss, p.choosePriors, p.configureMonitor, p.configureSampler,
		p.parseRowFormulas, p.listFields, p.parseWatches, p.configureCompare,
	} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return p, nil
}

var (
	validName    = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
	validSubject = regexp.MustCompile(`^(([^\s.*>]+|\*)\.)*([^\s.*>]+|\*|>)$`)
)

func (p *plan) checkRanges() error {
	switch s := p.spec; {
	case s.Name == "":
		return badSetting("name", "missing")
	case !validName.MatchString(s.Name):
		return badSetting("name", "%q must be up to 64 letters, digits, _ and -", s.Name)
	case s.Subject != "" && !validSubject.MatchString(s.Subject):
		return badSetting("subject", "%q is not a NATS subject, such as http.requests.>", s.Subject)
	case s.Alpha != 0 && !positive(s.Alpha):
		return badSetting("alpha", "%v is not a positive number", s.Alpha)
	case s.Particles < 0 || s.Particles > particles.MaxParticles:
		return badSetting("particles", "%d is out of range, the limit is %d", s.Particles, particles.MaxParticles)
	case s.Partitions < 0 || s.Partitions > MaxPartitions:
		return badSetting("partitions", "%d is out of range, the limit is %d", s.Partitions, MaxPartitions)
	case s.MaxKeys < 0:
		return badSetting("max_keys", "%d is negative", s.MaxKeys)
	case s.MaxExportedKeys < 0:
		return badSetting("max_exported_keys", "%d is negative", s.MaxExportedKeys)
	case s.KeyTTL < 0:
		return badSetting("key_ttl", "%v is negative", s.KeyTTL)
	case s.HalfLife < 0 || s.HalfLifeRows != 0 && !positive(s.HalfLifeRows):
		return badSetting("half_life", "it must be positive")
	case s.HalfLife != 0 && s.HalfLifeRows != 0:
		return badSetting("half_life", "set both in rows and in time")
	case slices.Contains(s.Key, ""):
		return badSetting("key", "a name is empty")
	}
	return nil
}

// parameter returns the position of the parameter with this name.
func (p *plan) parameter(name string) (int, error) {
	if j := slices.Index(p.Parameters, name); j >= 0 {
		return j, nil
	}
	return 0, fmt.Errorf("%q is not a parameter; the model has %s", name, strings.Join(p.Parameters, ", "))
}

func (p *plan) configureMonitor() (err error) {
	m := p.spec.Monitor
	// Each setting is tried alone first, so that an error can name it.
	for setting, alone := range map[string]monitor.Config{
		"epsilon": {Epsilon: m.Epsilon}, "rho": {Rho: m.Rho}, "confidence": {Confidence: m.Confidence},
	} {
		if _, err := monitor.New(alone); err != nil {
			return &SpecError{"monitor." + setting, err}
		}
	}
	if p.monitor, err = monitor.New(monitor.Config{Epsilon: m.Epsilon, Rho: m.Rho, Confidence: m.Confidence, Law: m.Law}); err != nil {
		return &SpecError{"monitor", err}
	}
	if p.spec.Alpha != 0 && m.Rho > p.spec.Alpha {
		return badSetting("monitor.rho", "%v is above alpha, which is %v", m.Rho, p.spec.Alpha)
	}
	if len(m.Reference) == 0 && m.Law == nil {
		return nil
	}
	for _, name := range sortedKeys(m.Reference) {
		if _, err := p.parameter(name); err != nil {
			return &SpecError{"monitor.reference." + name, err}
		}
	}
	for _, name := range p.Parameters {
		x, ok := m.Reference[name]
		if !ok {
			return badSetting("monitor.reference", "%q has no value; every parameter needs one", name)
		}
		if want := p.domain(name); !(x > want.low && x < want.high) {
			return badSetting("monitor.reference."+name, "%v is outside (%v, %v)", x, want.low, want.high)
		}
		p.sampler.Reference = append(p.sampler.Reference, x)
	}
	return nil
}

func (p *plan) configureSampler() error {
	s := p.spec
	p.sampler.Alpha, p.sampler.Particles, p.sampler.HalfLife = s.Alpha, s.Particles, s.HalfLifeRows
	if s.HalfLife > 0 {
		p.sampler.HalfLife, p.sampler.Timed = s.HalfLife.Seconds(), true
	}
	if _, err := particles.New(p.sampler); err != nil && s.Particles != 0 && len(s.Hypotheses) == 0 {
		return &SpecError{"particles", err}
	} else if err != nil {
		return &SpecError{"loss", err}
	}
	return nil
}

// stride is the number of values in a row, as the sampler takes it.
func (p *plan) stride() int {
	if p.sampler.Timed {
		return len(p.columns) + 1
	}
	return len(p.columns)
}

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
	uses := usesOf(slices.Concat(p.columns, p.spec.Key)...)
	if p.spec.Time != "" {
		uses = append(uses, usesOf(p.spec.Time)...)
	}
	if p.where != nil {
		uses = append(uses, p.where.Uses...)
	}
	p.Fields, p.Required, err = p.inputs(uses)
	return err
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

func (p *plan) parseWatches() (err error) {
	if p.watches, err = parseFormulas("watch", p.spec.Watch, formula.Truth); err != nil {
		return err
	}
	for _, name := range sortedKeys(p.watches) {
		for _, use := range p.watches[name].Uses {
			if _, err := p.parameter(use.Field); err != nil {
				return &SpecError{"watch." + name, err}
			}
			if use.Kind == formula.Truth || use.Kind == formula.Text {
				return badSetting("watch."+name, "%s is a number; write a condition such as %s > 0", use.Field, use.Field)
			}
		}
	}
	return nil
}

func (p *plan) configureCompare() error {
	if p.spec.Compare == nil {
		return nil
	}
	c, err := p.completeCompare(*p.spec.Compare)
	if err != nil {
		return &SpecError{"compare." + err.Setting, err.Err}
	}
	p.Compare = &c
	return nil
}

// completeCompare fills in the defaults of c and checks it.
func (d Description) completeCompare(c CompareSpec) (CompareSpec, *SpecError) {
	if c.Parameter == "" && len(d.Parameters) == 1 {
		c.Parameter = d.Parameters[0]
	}
	if !slices.Contains(d.Parameters, c.Parameter) {
		return c, &SpecError{"parameter", fmt.Errorf("want one of %s", strings.Join(d.Parameters, ", "))}
	}
	if c.Best = cmp.Or(c.Best, "max"); c.Best != "max" && c.Best != "min" {
		return c, &SpecError{"best", fmt.Errorf("%q is neither max nor min", c.Best)}
	}
	return c, nil
}

// share returns one partition's part of a limit, rounded up.
func (p *plan) share(limit int) int { return (limit-1)/p.Partitions + 1 }
