package model

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"
	"unicode"
	"unicode/utf8"

	"example.com/gibbs/internal/rows"
	"example.com/gibbs/model/internal/formula"
	"example.com/gibbs/particles"
	"example.com/gibbs/particles/loss"
)

// maxAhead is how far a row may be dated after its arrival.
const maxAhead = 24 * time.Hour

// An extractor takes an observation from the current row of a reader: it applies
// the filter, and finds the key, the values and the time. It is not safe for concurrent use.
type extractor struct {
	*binding
	where    *formula.Program
	keys     []field
	values   columns      // The loss's fields, then any weight.
	target   *classTarget // Of a classifier; else nil.
	features []string
	levels   levelReader
	weighted bool
	cluster  *field
	clock    *field
	checker  loss.Checker
	timed    bool
	width    int // Values in a row.

	key     []byte  // Of the current row.
	time    float64 // Of the current row, in epoch seconds; 0 for a file with no time field.
	arrival float64 // Of its message, likewise.
	lastNow float64 // For a file: when the clock was last read.
}

func (p *plan) newExtractor(r Rows) *extractor {
	b := newBinding(p, r)
	numbers := p.columns
	if p.sampler.Weighted {
		numbers = append(slices.Clip(numbers), p.spec.Weight)
	}
	e := &extractor{binding: b, values: b.columns(numbers), weighted: p.sampler.Weighted, timed: p.sampler.Timed, width: p.stride()}
	e.target, e.features = p.newClassTarget(b, numbers), p.spec.Features
	e.levels = p.newLevelReader(func(name string) field { return b.field(name, "") })
	if p.sampler.Clustered {
		e.cluster = new(b.field(p.spec.Cluster, ""))
	}
	e.checker, _ = p.sampler.Loss.(loss.Checker)
	if p.where != nil {
		e.where = b.bind(p.where, "")
	}
	for _, name := range p.Key {
		e.keys = append(e.keys, b.field(name, ""))
	}
	if p.spec.Time != "" {
		e.clock = new(b.field(p.spec.Time, ""))
	}
	return e
}

// findsKeys reports whether the keys come from the rows, and are not given.
func (e *extractor) findsKeys() bool { return len(e.keys) > 0 }

// choose applies the filter to a new row and, if it passes, finds its key.
func (e *extractor) choose() (wanted bool, err error) {
	e.row++
	if e.where != nil {
		if passes, err := e.run(e.where, "where"); passes != true {
			return false, err
		}
	}
	if !e.findsKeys() {
		return true, nil
	}
	e.key = e.key[:0]
	for i, f := range e.keys {
		text, err := e.text(f)
		if err != nil {
			return false, err
		}
		e.key = appendKeyField(e.key, text, i == len(e.keys)-1)
	}
	if err := checkKey(e.key); err != nil {
		return false, e.refuse(e.keys[0], err)
	}
	return true, nil
}

func checkKey(key []byte) error {
	if len(key) > MaxKeyBytes {
		return refusal{ReasonKey, fmt.Errorf("the key has %d bytes, the limit is %d", len(key), MaxKeyBytes)}
	}
	if !utf8.Valid(key) {
		return refusal{ReasonKey, fmt.Errorf("the key %q is not UTF-8", key)}
	}
	return nil
}

// read fills dst with the row as the sampler takes it.
func (e *extractor) read(dst []float64) error {
	values := dst[:len(e.values.fields)]
	if err := e.readNumbers(values); err != nil {
		return e.suggestCategories(err)
	}
	levelValues := len(e.levels.fields) * particles.LevelValues
	if last := len(values) - 1; e.weighted {
		if values[last] <= 0 {
			return e.refuse(e.values.fields[last], refusal{ReasonDomain, fmt.Errorf("the weight is %v, want a positive number", values[last])})
		}
		dst[last+levelValues], values = values[last], values[:last]
	}
	if levelValues > 0 {
		if err := e.levels.read(e.binding, dst[len(values):]); err != nil {
			return err
		}
	}
	if e.cluster != nil {
		name, err := e.text(*e.cluster)
		if err != nil {
			return err
		}
		dst[len(e.values.fields)+levelValues] = clusterNumber(name)
	}
	if e.checker != nil {
		if err := checkRow(e.checker, values); err != nil {
			return e.refuse(e.values.fields[0], refusal{ReasonDomain, err})
		}
	}
	if e.time = e.arrival; e.clock != nil {
		if err := e.readTime(); err != nil {
			return err
		}
		if e.arrival != 0 && e.time > e.arrival { // No row is newer than its message.
			e.time = e.arrival
		}
	}
	if e.timed {
		dst[e.width-1] = e.time
	}
	return nil
}

// takesRowsAsRead reports whether the sampler's row is just the reader's fields, in their order, with no filter, key or time.
func (e *extractor) takesRowsAsRead() bool {
	for j, index := range e.values.indexes {
		if index != j {
			return false
		}
	}
	return len(e.values.indexes) == e.width && !e.weighted && e.where == nil && !e.findsKeys() && e.clock == nil
}

// fits reports whether read would accept such a row.
func (e *extractor) fits(row []float64) bool {
	return e.checker == nil || checkRow(e.checker, row) == nil
}

// suggestCategories adds the remedy to the error of a feature whose value is a word.
func (e *extractor) suggestCategories(err error) error {
	bad, ok := errors.AsType[*rows.Error](err)
	if !ok || !errors.Is(err, rows.ErrValue) || !slices.Contains(e.features, bad.Field) {
		return err
	}
	text, _ := e.text(e.values.fields[1+slices.Index(e.features, bad.Field)])
	first, _ := utf8.DecodeRune(text)
	if _, failure := strconv.ParseFloat(string(text), 64); failure == nil || !unicode.IsLetter(first) { // Inf is no word.
		return err
	}
	hinted := *bad
	hinted.Err = fmt.Errorf("%w; a field of text belongs under categories, not features", bad.Err)
	return &hinted
}

// clusterNumber hashes a cluster's name to the 53 bits that a float64 holds exactly. It is stored, so it must not change.
func clusterNumber(name []byte) float64 { return float64(hashKey(string(name)) >> 11) }

// checkRow asks the loss whether it is defined on a row. A panic counts as no.
func checkRow(checker loss.Checker, row []float64) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a panic in the loss's Check: %v", cause)
		}
	}()
	return checker.Check(row)
}

func (e *extractor) readTime() (err error) {
	if e.time, err = e.binding.time(*e.clock); err != nil {
		return err
	}
	if e.time <= max(e.arrival, e.lastNow)+maxAhead.Seconds() {
		return nil
	}
	if e.arrival == 0 { // A file's rows arrive as they are read.
		if e.lastNow = rows.Seconds(time.Now()); e.time <= e.lastNow+maxAhead.Seconds() {
			return nil
		}
	}
	return e.refuse(*e.clock, refusal{ReasonTime, fmt.Errorf("%.0f, in epoch seconds, is over a day in the future", e.time)})
}
