package model

import (
	"errors"
	"fmt"
	"slices"

	"example.com/gibbs/internal/rows"
)

// classifiers are the losses whose target, unless it counts successes among trials, is 0 or 1.
var classifiers = []string{"bernoulli", "logistic", "hinge", "zero-one"}

// A labeller is a reader that can tell, from a whole column, when -1 stands for the label 0.
type labeller interface {
	Label(field int) (float64, error)
}

// A classTarget is the field that holds a classifier's labels.
type classTarget struct {
	field
	name     string
	others   columns  // The row's other numbers.
	labeller labeller // Nil if the field is derived, or the reader is none.
}

// newClassTarget takes the fields of a row's numbers, the target first. It returns nil unless the loss is a classifier.
func (p *plan) newClassTarget(b *binding, numbers []string) *classTarget {
	if !slices.Contains(classifiers, p.spec.Loss) || p.spec.Trials != "" {
		return nil
	}
	t := &classTarget{field: b.field(numbers[0], ""), name: numbers[0], others: b.columns(numbers[1:])}
	if t.derivation == nil {
		t.labeller, _ = b.reader.(labeller)
	}
	return t
}

// readNumbers reads the row's numbers. A malformed one outranks a missing one.
func (e *extractor) readNumbers(dst []float64) (err error) {
	if e.target == nil {
		return e.numbers(dst, e.values)
	}
	if dst[0], err = e.target.read(e.binding); err != nil && !errors.Is(err, rows.ErrMissing) {
		return err
	}
	if other := e.numbers(dst[1:], e.target.others); err == nil || other != nil && !errors.Is(other, rows.ErrMissing) {
		return other
	}
	return err
}

// read returns the label, which is 0 or 1.
func (t *classTarget) read(b *binding) (y float64, err error) {
	if t.labeller != nil {
		y, err = t.labeller.Label(t.index)
	} else {
		y, err = b.number(t.field)
	}
	if err == nil && (y == 0 || y == 1) {
		return y, nil
	} else if err == nil {
		return 0, b.refuse(t.field, refusal{ReasonDomain, rows.Faultf(rows.ErrLabel, "target is %v, want 0 or 1; for other labels, derive it, as in %s == 1", y, t.name)})
	}
	if bad, ok := errors.AsType[*rows.Error](err); ok && t.derivation == nil && errors.Is(err, rows.ErrValue) {
		bad.Err = fmt.Errorf("%w; %w", bad.Err, rows.Faultf(rows.ErrLabel, `for labels that are words, derive the target, as in %s == "spam"`, t.name))
	}
	return y, err
}
