package model

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"example.com/gibbs/internal/expr"
	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/internal/wire"
	"example.com/gibbs/particles"
)

// maxReports bounds the size of an answer and of a scrape.
const maxReports = 64

// A report is a named function of the parameters.
type report struct {
	name       string
	program    *expr.Program
	parameters []int // The parameters and effects that it reads, in its order.
}

func (p *plan) compileReports() error {
	if len(p.spec.Report) > maxReports {
		return badSetting("report", "%d entries, the limit is %d", len(p.spec.Report), maxReports)
	}
	for _, name := range sortedKeys(p.spec.Report) {
		if name == "" {
			return badSetting("report", "a name is empty")
		}
		r, err := p.compileReport(name, p.spec.Report[name])
		if err != nil {
			return &SpecError{"report." + name, err}
		}
		p.reports = append(p.reports, r)
	}
	return nil
}

func (p *plan) compileReport(name, source string) (r report, _ error) {
	if slices.Contains(p.Parameters, name) {
		return r, fmt.Errorf("%q is the name of a parameter", name)
	}
	source, err := p.nameEffects(source)
	if err != nil {
		return r, err
	}
	_, names, err := expr.Compile(source, nil)
	if err != nil {
		return r, err
	}
	for _, used := range names {
		j, err := p.parameter(used)
		if k := p.effectNamed(used); k >= 0 {
			j = len(p.quantities()) + k
		} else if err != nil {
			return r, err
		}
		r.parameters = append(r.parameters, j)
	}
	r.name = name
	r.program, _, err = expr.Compile(source, names)
	return r, err
}

// reported returns a report at each particle. It is 0 at one with no weight.
func (p *plan) reported(r report, cloud *particles.Snapshot) []float64 {
	n := num.Pad(len(cloud.Weights))
	theta := vec.Matrix{Values: make([]float64, n*len(r.parameters)), Rows: len(r.parameters), Cols: n, Stride: n}
	for k, j := range r.parameters {
		copy(theta.Row(k), p.valuesOf(j, cloud))
	}
	values := make([]float64, len(cloud.Weights))
	r.program.Run(theta, vec.Matrix{Rows: 1}, func(point, _ int, strip []float64) { copy(values[point:], strip) })
	for i, weight := range cloud.Weights {
		if weight == 0 {
			values[i] = 0
		}
	}
	return values
}

// summariseReports returns each report's values, and their summary. That is undefined if any value is.
func (p *plan) summariseReports(cloud *particles.Snapshot) (columns [][]float64, summaries wire.Parameters) {
	for _, r := range p.reports {
		values, nan := p.reported(r, cloud), math.NaN()
		summary := particles.Summary{Mean: nan, SD: nan, Q05: nan, Q50: nan, Q95: nan}
		if !slices.ContainsFunc(values, math.IsNaN) {
			summary = particles.Summarize(values, cloud.Weights)
		}
		columns, summaries = append(columns, values), append(summaries, wire.Parameter{Name: r.name, Summary: summary})
	}
	return columns, summaries
}

// quantities returns the names of all that may be watched or compared: the parameters, then the reports.
func (d Description) quantities() []string { return slices.Concat(d.Parameters, sortedKeys(d.Report)) }

// quantity returns the position of a name among the quantities, which the effects follow.
func (p *plan) quantity(name string) (int, error) {
	if k := p.effectNamed(name); k >= 0 {
		return len(p.quantities()) + k, nil
	}
	if j := slices.Index(p.quantities(), name); j >= 0 {
		return j, nil
	}
	return 0, fmt.Errorf("%q is not a parameter; the model has %s", name, strings.Join(p.quantities(), ", "))
}

// valuesOf returns quantity j at each particle.
func (p *plan) valuesOf(j int, cloud *particles.Snapshot) []float64 {
	if j < len(cloud.Theta) {
		return cloud.Theta[j]
	}
	if j -= len(cloud.Theta); j < len(p.reports) {
		return p.reported(p.reports[j], cloud)
	}
	e := p.effects[j-len(p.reports)]
	values, _ := cloud.Effect(e.term, e.level)
	return values
}
