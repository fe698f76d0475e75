package model

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"example.com/gibbs/internal/rows"
	"example.com/gibbs/model/internal/formula"
)

// A binding reads fields, given or derived, from the current row of a reader.
// It is not safe for concurrent use.
type binding struct {
	reader   Rows
	formulas map[string]*formula.Formula
	derived  map[string]*derivation
	row      uint64         // Advances with each row, which makes derived values stale.
	boxed    map[string]any // Recent texts, so that a formula reads them without allocating.
	calendar rows.Calendar

	// leftOut, if set, reports whether the row does not even name a field. A formula
	// may then not take that field as missing, unless it provides for its absence.
	leftOut func(name string) bool
}

var errLeftOut = errors.New("the row lacks this field; give it, as null if it has no value")

const maxBoxed, maxBoxedBytes = 1024, 64

// A derivation computes a derived field at most once a row, and only if it is read.
type derivation struct {
	name    string
	program *formula.Program
	row     uint64
	value   any
	err     error
}

// A field is a place in the reader, or else derived.
type field struct {
	index int
	*derivation
}

func newBinding(p *plan, r Rows) *binding {
	return &binding{reader: r, formulas: p.derive, derived: map[string]*derivation{}, row: 1, boxed: map[string]any{}}
}

// field finds a name, as the formula of the derived field within sees it.
func (b *binding) field(name, within string) field {
	f := b.formulas[name]
	if f == nil || name == within {
		return field{index: b.reader.Index(name)}
	}
	if b.derived[name] == nil {
		b.derived[name] = &derivation{name: name, program: b.bind(f, name)}
	}
	return field{-1, b.derived[name]}
}

func (b *binding) bind(f *formula.Formula, within string) *formula.Program {
	return f.Bind(func(use formula.Use) formula.Fetch {
		source := b.field(use.Field, within)
		if use.Passed {
			return b.pass(source, use.Lenient)
		}
		guarded := slices.ContainsFunc(f.Uses, func(other formula.Use) bool { return other.Field == use.Field && other.Guarded })
		return func() (any, error) {
			value, err := b.valueAs(source, use.Kind)
			switch {
			case err == nil || !use.Lenient:
				return value, err
			case !errors.Is(err, rows.ErrMissing):
				return b.value(source)
			case b.leftOut != nil && !guarded:
				if missing, ok := errors.AsType[*rows.Error](err); ok && b.leftOut(missing.Field) {
					return nil, b.refuse(field{index: b.reader.Index(missing.Field)}, errLeftOut)
				}
			}
			return nil, nil
		}
	})
}

// pass hands a formula the field itself, so that what reads the result decides its type: 007 stays 007 as a key.
func (b *binding) pass(source field, nilIfMissing bool) formula.Fetch {
	var itself any = source
	return func() (any, error) {
		if nilIfMissing {
			if value, err := b.value(source); value == nil {
				return nil, err
			}
		}
		return itself, nil
	}
}

// run evaluates the formula of a setting on the current row.
func (b *binding) run(program *formula.Program, setting string) (any, error) {
	value, err := program.Run()
	if _, own := err.(*formula.Error); own { //nolint:errorlint // A wrapped one is another formula's, and has its place.
		return nil, b.refuse(field{-1, &derivation{name: setting}}, err)
	}
	return value, err
}

// refuse places cause at a field of the current row.
func (b *binding) refuse(f field, cause error) error {
	err := b.reader.Reject(f.index, cause)
	if placed, ok := errors.AsType[*rows.Error](err); ok && f.derivation != nil {
		placed.Field = f.name
	}
	return err
}

// resolve computes a derived field, and follows it to the field that it passes on, if any.
func (b *binding) resolve(f field) field {
	for f.derivation != nil {
		if f.row != b.row {
			f.value, f.err = b.run(f.program, f.name)
			f.row = b.row
		}
		passed, ok := f.value.(field)
		if !ok {
			break
		}
		f = passed
	}
	return f
}

// value returns a field in its own type, or nil if it is missing.
func (b *binding) value(f field) (any, error) {
	if f = b.resolve(f); f.derivation == nil {
		return b.reader.Value(f.index)
	}
	return f.value, f.err
}

// present is value, with an error in place of nil.
func (b *binding) present(f field) (any, error) {
	value, err := b.value(f)
	if value == nil && err == nil {
		err = b.refuse(f, rows.ErrMissing)
	}
	return value, err
}

func (b *binding) valueAs(f field, kind formula.Kind) (any, error) {
	switch kind {
	case formula.Number:
		return b.number(f)
	case formula.Truth:
		x, err := b.number(f)
		return x != 0, err
	case formula.Text:
		text, err := b.text(f)
		return b.box(text), err
	}
	return b.present(f)
}

func (b *binding) box(text []byte) any {
	value, ok := b.boxed[string(text)]
	if ok {
		return value
	}
	if len(b.boxed) == maxBoxed {
		clear(b.boxed)
	}
	s := string(text)
	if value = s; len(s) <= maxBoxedBytes {
		b.boxed[s] = value
	}
	return value
}

func (b *binding) number(f field) (float64, error) {
	if f = b.resolve(f); f.derivation == nil {
		return b.reader.Number(f.index)
	}
	value, err := b.present(f)
	if err != nil {
		return 0, err
	}
	x := formula.Float(value)
	if text, ok := value.(string); ok {
		if parsed, err := strconv.ParseFloat(text, 64); err == nil {
			x = parsed
		}
	}
	if math.IsNaN(x) || math.IsInf(x, 0) {
		return 0, b.refuse(f, fmt.Errorf("derived as %#v, which is not a finite number", value))
	}
	return x, nil
}

// text returns bytes that are valid until the next row.
func (b *binding) text(f field) ([]byte, error) {
	if f = b.resolve(f); f.derivation == nil {
		return b.reader.Text(f.index)
	}
	value, err := b.present(f)
	switch v := value.(type) {
	case nil:
		return nil, err
	case string:
		if v == "" {
			return nil, b.refuse(f, rows.ErrMissing)
		}
		return []byte(v), nil
	case float64:
		return strconv.AppendFloat(nil, v+0, 'f', -1, 64), nil // -0 + 0 is 0.
	case int, int64, bool, time.Weekday, time.Month:
		return fmt.Append(nil, v), nil
	}
	return nil, b.refuse(f, fmt.Errorf("derived as a %T, which is not text", value))
}

// time returns epoch seconds.
func (b *binding) time(f field) (float64, error) {
	if f = b.resolve(f); f.derivation == nil {
		return b.reader.Time(f.index)
	}
	text, isText := f.value.(string)
	if at, ok := b.calendar.Parse([]byte(text)); ok {
		return rows.Seconds(at), nil
	}
	x, err := b.number(f)
	if err != nil && isText {
		err = b.refuse(f, fmt.Errorf("derived as %.40q, which is not a time such as 2024-01-31T09:30:00Z", text))
	}
	return x, err
}

// columns are fields that are read together, as numbers.
type columns struct {
	fields  []field
	indexes []int // Nil if any is derived.
}

func (b *binding) columns(names []string) (c columns) {
	given := true
	for _, name := range names {
		f := b.field(name, "")
		c.fields, c.indexes, given = append(c.fields, f), append(c.indexes, f.index), given && f.derivation == nil
	}
	if !given {
		c.indexes = nil
	}
	return c
}

// numbers reads c into dst. A malformed value outranks a missing one.
func (b *binding) numbers(dst []float64, c columns) (missing error) {
	if c.indexes != nil {
		return b.reader.Numbers(dst, c.indexes)
	}
	for j, f := range c.fields {
		var err error
		if dst[j], err = b.number(f); err != nil && !errors.Is(err, rows.ErrMissing) {
			return err
		} else if missing == nil {
			missing = err
		}
	}
	return missing
}
