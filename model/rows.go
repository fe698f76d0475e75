package model

import "example.com/gibbs/internal/rows"

// Rows is a reader of rows, such as a file's, as a model sees it: the fields of the current row,
// by index. Its owner moves it from row to row. It must hold all of the model's [Description.Fields].
//
// A method that cannot give a field's value returns what Reject does. For a field
// that has no value, that error matches [ErrMissing].
type Rows interface {
	// Index returns the index of a field.
	Index(name string) int
	// Line returns the line on which the row starts.
	Line() int

	// Number returns a field as a finite number.
	Number(field int) (float64, error)
	// Numbers sets dst[j] to the Number of fields[j].
	Numbers(dst []float64, fields []int) error
	// Text returns a field as it is spelt, valid until the next row.
	Text(field int) ([]byte, error)
	// Time returns a field in seconds since 1970.
	Time(field int) (float64, error)
	// Value returns a field as a float64, a bool or a string, or nil if it has no value.
	Value(field int) (any, error)

	// Reject wraps cause in an error that names the row, and the field unless that is -1.
	Reject(field int, cause error) error
}

// ErrMissing is the cause of a field that is absent, null, empty or NaN.
var ErrMissing = rows.ErrMissing

// Validator returns a function that says why the model would reject the current row of r.
// It returns nil for a row that is good or filtered, and is not safe for concurrent use.
func (s Spec) Validator(r Rows) (func() error, error) {
	p, err := newPlan(s)
	if err != nil {
		return nil, err
	}
	e, values := p.newExtractor(r), make([]float64, p.stride())
	return func() error {
		if wanted, err := e.choose(); !wanted {
			return err
		}
		return e.read(values)
	}, nil
}

// KeyFinder returns a function that gives the key of the current row of r, whatever the filter says, or "" if rows hold no keys.
// It reads the row's other fields as the model would, but leaves it to a query to object to them. It is not safe for concurrent use.
func (s Spec) KeyFinder(r Rows) (func() (string, error), error) {
	p, err := newPlan(s)
	if err != nil {
		return nil, err
	}
	e, values := p.newExtractor(r), make([]float64, p.stride())
	e.where = nil
	return func() (string, error) {
		_, err := e.choose()
		_ = e.readNumbers(values[:len(e.values.fields)])
		return string(e.key), err
	}, nil
}

// Keyer returns a function that gives the key in the current row of r, for a model that takes its keys from its rows.
// It gives "" for a row that is filtered or has no key, and is not safe for concurrent use.
func (s Spec) Keyer(r Rows) (func() string, error) {
	p, err := newPlan(s)
	if err != nil {
		return nil, err
	}
	e := p.newExtractor(r)
	return func() string {
		if wanted, _ := e.choose(); !wanted {
			return ""
		}
		return string(e.key)
	}, nil
}
