package model

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"example.com/gibbs/internal/concentration"
	"example.com/gibbs/model/internal/formula"
	"example.com/gibbs/particles"
)

// A plan is a checked Spec, ready to run. It is immutable.
type plan struct {
	Description
	given     Spec
	spec      Spec             // With defaults filled in.
	sampler   particles.Config // Without a key's seed and history.
	monitor   *concentration.Monitor
	footprint particles.Footprint
	columns   []string // The fields that the loss reads, in its order.
	terms     []term
	effects   []effect // Those that watches and reports name.
	where     *formula.Formula
	derive    map[string]*formula.Formula
	reports   []report // In order of name.
	watches   map[string]*formula.Formula
}

func newPlan(given Spec) (*plan, error) {
	s := given
	s.MaxKeys = cmp.Or(s.MaxKeys, defaultMaxKeys)
	s.MaxExportedKeys = cmp.Or(s.MaxExportedKeys, defaultMaxExportedKeys)
	s.Partitions = cmp.Or(s.Partitions, 1)
	p := &plan{given: given, spec: s, Description: Description{
		Name: s.Name, Loss: s.Loss, Subject: s.Subject, Key: s.Key, Watch: s.Watch, Report: s.Report, Partitions: s.Partitions,
		PartitionStreams: s.PartitionStreams,
	}}
	for _, step := range []func() error{
		p.checkRanges, p.chooseLoss, p.chooseTerms, p.choosePriors, p.configureMonitor, p.configureFading, p.configureSurprise, p.configureSampler,
		p.parseRowFormulas, p.listFields, p.compileReports, p.parseWatches, p.configureCompare,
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
	case s.PartitionStreams && s.Subject != "":
		return badSetting("partition_streams", "set together with subject; the partitions' subjects are fixed")
	case s.MaxKeys < 0:
		return badSetting("max_keys", "%d is negative", s.MaxKeys)
	case s.MaxExportedKeys < 0:
		return badSetting("max_exported_keys", "%d is negative", s.MaxExportedKeys)
	case s.KeyTTL < 0:
		return badSetting("key_ttl", "%v is negative", s.KeyTTL)
	case s.Cluster != "" && slices.Contains(s.Key, s.Cluster):
		return badSetting("cluster", "%q is in the key, so each key would have just one cluster", s.Cluster)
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
	for _, setting := range []struct {
		name  string
		alone concentration.Config
	}{{"epsilon", concentration.Config{Epsilon: m.Epsilon}}, {"rho", concentration.Config{Rho: m.Rho}}, {"confidence", concentration.Config{Confidence: m.Confidence}}} {
		if _, err := concentration.New(setting.alone); err != nil {
			return &SpecError{"monitor." + setting.name, err}
		}
	}
	if p.monitor, err = concentration.New(concentration.Config{Epsilon: m.Epsilon, Rho: m.Rho, Confidence: m.Confidence, Law: m.Law}); err != nil {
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
	p.sampler.Alpha, p.sampler.Particles = s.Alpha, s.Particles
	p.sampler.Weighted, p.sampler.Clustered = s.Weight != "", s.Cluster != ""
	var err error
	if p.footprint, err = p.sampler.Footprint(); err != nil && s.Particles != 0 && len(s.Hypotheses) == 0 {
		return &SpecError{"particles", err}
	} else if err != nil {
		return &SpecError{"loss", err}
	}
	return nil
}

// stride is the number of values in a row, as the sampler takes it: the loss's fields, its levels, then any weight, cluster and time.
func (p *plan) stride() int {
	n := len(p.columns) + len(p.terms)*particles.LevelValues
	for _, extra := range []bool{p.sampler.Weighted, p.sampler.Clustered, p.sampler.Timed} {
		if extra {
			n++
		}
	}
	return n
}

// share returns one partition's part of a limit, rounded up.
func (p *plan) share(limit int) int { return (limit-1)/p.Partitions + 1 }
