package stream

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"example.com/gibbs/model"
	"example.com/gibbs/stream/internal/checkpoint"
	"example.com/gibbs/stream/internal/input"
)

// A stage is where a generation is in its life.
type stage int

const (
	serving  stage = iota // It answers.
	building              // It learns, and will take over once it has caught up.
	retiring              // It has been replaced, and answers for a moment more, while other processes find that out.
)

// A runningModel is one generation of a model, as this process runs it. It never changes: another replaces it.
type runningModel struct {
	*instruments
	spec        model.Spec
	description model.Description
	sources     []input.Source // One for each partition if each has a stream, and otherwise one for all.

	generation checkpoint.Generation
	stage      stage
	without    []model.Span
	parent     *runningModel // The generation that it is to replace, while it is building.

	replaced context.Context
	replace  context.CancelFunc
}

func (m *runningModel) slots() []checkpoint.Slot { return m.generation.Slots(m.spec.Name) }

func (m *runningModel) slot(partition int) checkpoint.Slot {
	return checkpoint.Slot{Model: m.spec.Name, Generation: m.generation.Number, Partition: partition}
}

// input returns which of the sources a partition reads.
func (m *runningModel) input(partition int) int { return partition % len(m.sources) }

func (m *runningModel) source(partition int) input.Source { return m.sources[m.input(partition)] }

func (m *runningModel) family() string { return m.slot(0).Family() }

// A wish is a model as this process's config gives it.
type wish struct {
	*instruments
	spec     model.Spec
	settings model.Settings
	digest   string // Of the settings, for other processes to compare theirs with.
}

// A deployment is what this process runs of one model. Its generations have the stored settings,
// which need not be those of the wish. It never changes: another replaces it.
type deployment struct {
	*wish
	lineage checkpoint.Lineage
	err     error // Why the lineage cannot be read.

	current, next, retired *runningModel // The last two may be nil.
	retiredAt              time.Time
}

func (d *deployment) generations() []*runningModel {
	return slices.DeleteFunc([]*runningModel{d.current, d.next, d.retired}, func(m *runningModel) bool { return m == nil })
}

// generation returns the one with this number, or nil.
func (d *deployment) generation(number uint64) *runningModel {
	if d != nil {
		for _, m := range d.generations() {
			if m.generation.Number == number {
				return m
			}
		}
	}
	return nil
}

// deployments are by the model's name.
type deployments map[string]*deployment

func (all deployments) names() []string { return slices.Sorted(maps.Keys(all)) }

func (s *Service) deployed() deployments { return *s.deployments.Load() }

// modelOf returns the generation that a slot is of, or nil if this process no longer runs it.
func (s *Service) modelOf(at checkpoint.Slot) *runningModel {
	return s.deployed()[at.Model].generation(at.Generation)
}

// Check refuses models that no Service could run, whatever NATS holds.
func Check(specs ...model.Spec) error {
	_, err := newWishes(specs)
	return err
}

func newWishes(specs []model.Spec) (map[string]*wish, error) {
	wishes := map[string]*wish{}
	for _, spec := range specs {
		settings, err := spec.Settings()
		if err == nil {
			_, err = input.NewPattern(spec.Name, spec.Subject)
		}
		if err != nil {
			return nil, fmt.Errorf("model %s: %w", spec.Name, err)
		}
		if wishes[spec.Name] != nil {
			return nil, fmt.Errorf("two models are named %s", spec.Name)
		}
		text, _ := json.Marshal(settings) // Strings, in order of name.
		wishes[spec.Name] = &wish{spec: spec, settings: settings, digest: fmt.Sprintf("%x", sha256.Sum256(text))[:16]}
	}
	return wishes, nil
}

// firstGeneration is that of a model with nothing stored.
func (w *wish) firstGeneration() checkpoint.Generation {
	return checkpoint.Generation{Settings: w.settings, Partitions: max(w.spec.Partitions, 1)}
}

func (w *wish) fulfilledBy(g *checkpoint.Generation) bool {
	return g != nil && maps.Equal(g.Settings, w.settings)
}

// newModel returns a generation of a wished-for model, under the generation's own settings.
func (s *Service) newModel(w *wish, g checkpoint.Generation, forgotten []model.Span) (*runningModel, error) {
	spec, err := w.spec.Under(g.Settings)
	if err != nil {
		return nil, configChanged(spec.Name, err)
	}
	m := &runningModel{instruments: w.instruments, spec: spec, generation: g, without: forgotten[:min(g.Spans, len(forgotten))]}
	source := input.Source{JS: s.js, Model: spec.Name, Create: s.cfg.CreateStreams, Replicas: s.cfg.Replicas, Bytes: s.cfg.InputBytes}
	if m.description, err = spec.Describe(); err == nil {
		source.Pattern, err = input.NewPattern(spec.Name, spec.Subject)
	}
	if m.sources = []input.Source{source}; spec.PartitionStreams {
		m.sources = slices.Repeat(m.sources, m.description.Partitions)
		for partition := range m.sources {
			m.sources[partition].Pattern = input.PartitionPattern(spec.Name, partition)
		}
	}
	m.replaced, m.replace = context.WithCancel(context.Background())
	return m, err
}

// newDeployment follows a lineage. It keeps those of the old deployment's generations that have not changed.
func (s *Service) newDeployment(w *wish, lineage checkpoint.Lineage, old *deployment) (d *deployment, err error) {
	d = &deployment{wish: w, lineage: lineage}
	keep := func(g checkpoint.Generation, at stage) (*runningModel, error) {
		m, err := s.newModel(w, g, lineage.Forgotten)
		if err != nil {
			return nil, err
		}
		m.stage, m.parent = at, d.current
		was := old.generation(g.Number)
		if was == nil || was.stage != at || !reflect.DeepEqual(was.generation, g) {
			return m, nil
		}
		// A generation on its way out keeps the watches that it had.
		if !maps.Equal(g.Settings, w.settings) && old.lineage.Serving != nil || reflect.DeepEqual(was.spec, m.spec) {
			return was, nil
		}
		return m, nil
	}
	if d.current, err = keep(*cmp.Or(lineage.Serving, new(w.firstGeneration())), serving); err != nil {
		return nil, err
	}
	if lineage.Next != nil {
		if d.next, err = keep(*lineage.Next, building); err != nil {
			return nil, err
		}
	}
	switch {
	case old == nil || old.lineage.Serving == nil:
	case old.current.generation.Number < d.current.generation.Number:
		d.retired, d.retiredAt = new(*old.current), time.Now()
		d.retired.stage = retiring
		d.retired.replaced, d.retired.replace = context.WithCancel(context.Background())
	case time.Since(old.retiredAt) < s.cfg.linger() && !lineage.Has(0):
		d.retired, d.retiredAt = old.retired, old.retiredAt
	}
	return d, nil
}

// deploy replaces the deployments, and tells the tenures of generations that have changed.
func (s *Service) deploy(all deployments) {
	for name, old := range *s.deployments.Swap(&all) {
		for _, m := range old.generations() {
			if all[name].generation(m.generation.Number) != m {
				m.replace()
				s.wake()
			}
		}
	}
}

// isServing reports whether a slot is of the generation that answers.
func (s *Service) isServing(at checkpoint.Slot) bool {
	m := s.modelOf(at)
	return m != nil && m.stage == serving
}

// families names the generations whose slots this process takes.
func (all deployments) families() (names []string) {
	for _, name := range all.names() {
		if names = append(names, all[name].current.family()); all[name].next != nil {
			names = append(names, all[name].next.family())
		}
	}
	return names
}
