package model

import (
	"math"

	"example.com/gibbs/internal/wire"
	"example.com/gibbs/model/internal/formula"
)

func (p *plan) parseWatches() (err error) {
	sources := map[string]string{}
	for _, name := range sortedKeys(p.spec.Watch) {
		if sources[name], err = p.nameEffects(p.spec.Watch[name]); err != nil {
			return &SpecError{"watch." + name, err}
		}
	}
	if p.watches, err = parseFormulas("watch", sources, formula.Truth); err != nil {
		return err
	}
	for _, name := range sortedKeys(p.watches) {
		for _, use := range p.watches[name].Uses {
			if _, err := p.quantity(use.Field); err != nil {
				return &SpecError{"watch." + name, err}
			}
			if use.Kind == formula.Truth || use.Kind == formula.Text {
				return badSetting("watch."+name, "%s is a number; write a condition such as %s > 0", use.Field, use.Field)
			}
		}
	}
	return nil
}

// A watcher evaluates a model's watches at one particle after another.
type watcher struct {
	programs map[string]*formula.Program
	theta    [][]float64
	particle int
}

func (p *plan) newWatcher() *watcher {
	w := &watcher{programs: map[string]*formula.Program{}}
	for name, f := range p.watches {
		w.programs[name] = f.Bind(func(use formula.Use) formula.Fetch {
			j, _ := p.quantity(use.Field)
			return func() (any, error) { return w.theta[j][w.particle], nil }
		})
	}
	return w
}

// watch returns the posterior probability of each watch; NaN if it fails at any particle.
func (s *Set) watch(quantities [][]float64, weights []float64) map[string]wire.Number {
	if len(s.watches) == 0 {
		return nil
	}
	w, _ := s.watchers.Get().(*watcher)
	if w == nil {
		w = s.newWatcher()
	}
	defer s.watchers.Put(w)
	w.theta = quantities
	probabilities := map[string]wire.Number{}
	for name, program := range w.programs {
		var holds, total float64
		for i, weight := range weights {
			if weight == 0 {
				continue
			}
			w.particle, total = i, total+weight
			if value, err := program.Run(); err != nil {
				holds = math.NaN()
				break
			} else if value == true {
				holds += weight
			}
		}
		probabilities[name] = wire.Number(holds / total)
	}
	return probabilities
}

// holding returns the names of the watches that hold for a key, in order.
func (s *Set) holding(k *key) (names []string) {
	_, _, held := k.view.glance(nil)
	if len(held) == 0 || s.stale(k.name) {
		return nil
	}
	for _, i := range held {
		names = append(names, k.learner.watchNames[i])
	}
	return names
}
