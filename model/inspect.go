package model

import (
	"fmt"
	"time"
	"unicode/utf8"

	"example.com/gibbs/internal/rows"
	"example.com/gibbs/model/internal/formula"
	"example.com/gibbs/particles/loss"
)

// maxAhead is how far a row may be dated after its arrival.
const maxAhead = 24 * time.Hour

// An Inspector applies a model's rules to the current row of a reader: the filter,
// the key, the values and the time. It is not safe for concurrent use.
type Inspector struct {
	*binding
	where   *formula.Program
	keys    []field
	values  columns
	clock   *field
	checker loss.Checker
	timed   bool

	key     []byte    // Of the current row.
	time    float64   // Of the current row, in epoch seconds; 0 for a file with no time field.
	arrival float64   // Of its message, likewise.
	lastNow float64   // For a file: when the clock was last read.
	scratch []float64 // For Inspect.
}

// NewInspector returns an inspector of r, which must have been opened on the model's [Description.Fields].
func NewInspector(spec Spec, r *rows.Reader) (*Inspector, error) {
	p, err := newPlan(spec)
	if err != nil {
		return nil, err
	}
	return p.inspector(r), nil
}

func (p *plan) inspector(r *rows.Reader) *Inspector {
	b := newBinding(p, r)
	in := &Inspector{binding: b, values: b.columns(p.columns), timed: p.sampler.Timed, scratch: make([]float64, p.stride())}
	in.checker, _ = p.sampler.Loss.(loss.Checker)
	if p.where != nil {
		in.where = b.bind(p.where, "")
	}
	for _, name := range p.Key {
		in.keys = append(in.keys, b.field(name, ""))
	}
	if p.spec.Time != "" {
		in.clock = new(b.field(p.spec.Time, ""))
	}
	return in
}

// Inspect says what is wrong with the reader's current row. It returns nil for a row that is good or filtered.
func (in *Inspector) Inspect() error {
	if wanted, err := in.choose(); !wanted {
		return err
	}
	return in.read(in.scratch)
}

// choose applies the filter to a new row and, if it passes, finds its key.
func (in *Inspector) choose() (wanted bool, err error) {
	in.row++
	if in.where != nil {
		if passes, err := in.run(in.where, "where"); passes != true {
			return false, err
		}
	}
	if len(in.keys) == 0 {
		return true, nil
	}
	in.key = in.key[:0]
	for i, f := range in.keys {
		text, err := in.text(f)
		if err != nil {
			return false, err
		}
		if i > 0 {
			in.key = append(in.key, '.')
		}
		in.key = append(in.key, text...)
	}
	if err := checkKey(in.key); err != nil {
		return false, in.refuse(in.keys[0], err)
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
func (in *Inspector) read(dst []float64) error {
	values := dst[:len(in.values.fields)]
	if err := in.numbers(values, in.values); err != nil {
		return err
	}
	if in.checker != nil {
		if err := checkRow(in.checker, values); err != nil {
			return in.refuse(in.values.fields[0], refusal{ReasonDomain, err})
		}
	}
	if in.time = in.arrival; in.clock != nil {
		if err := in.readTime(); err != nil {
			return err
		}
	}
	if in.timed {
		dst[len(values)] = in.time
	}
	return nil
}

// checkRow asks the loss whether it is defined on a row. A panic counts as no.
func checkRow(checker loss.Checker, row []float64) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a panic in the loss's Check: %v", cause)
		}
	}()
	return checker.Check(row)
}

func (in *Inspector) readTime() (err error) {
	if in.time, err = in.binding.time(*in.clock); err != nil {
		return err
	}
	if in.time <= max(in.arrival, in.lastNow)+maxAhead.Seconds() {
		return nil
	}
	if in.arrival == 0 { // A file's rows arrive as they are read.
		if in.lastNow = rows.Seconds(time.Now()); in.time <= in.lastNow+maxAhead.Seconds() {
			return nil
		}
	}
	return in.refuse(*in.clock, refusal{ReasonTime, fmt.Errorf("%.0f, in epoch seconds, is over a day in the future", in.time)})
}
