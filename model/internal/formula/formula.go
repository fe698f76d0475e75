// Package formula evaluates the expressions of where, derive and watch on the
// VM of expr-lang.
//
// A row has no schema, and CSV has no types, so each mention of a field takes
// its type from its surroundings: in status == "200" it is read as text, and in
// status >= 500 as a number. Each mention becomes a call that fetches the value,
// so a field that is short-circuited away is never read.
package formula

import (
	"errors"
	"fmt"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/checker"
	"github.com/expr-lang/expr/compiler"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/optimizer"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"

	"example.com/gibbs/internal/lazy"
)

// MaxBytes is the length of the longest formula.
const MaxBytes = 8 << 10

// Kind is the type in which a value is wanted.
type Kind int

// The kinds, each with the Go type that a [Fetch] returns for it.
const (
	Any    Kind = iota // float64, bool or string
	Number             // float64
	Text               // string
	Truth              // bool
)

// A Use is one mention of a field.
type Use struct {
	Field string // Nested names are joined with dots.
	Kind  Kind
	// Lenient says that the value is only tested for a match, or has a default.
	// It may then be nil for a missing field, or be of another kind.
	Lenient bool
	// Guarded says that the formula provides for the field's absence, with ?? or a test for nil.
	Guarded bool
	// Passed says that the value, unless it is nil, is the formula's result. It may then be of any type.
	Passed bool
}

// A Fetch returns the current value of one use.
type Fetch func() (any, error)

// A Formula is a checked expression. It is immutable.
type Formula struct {
	Uses   []Use
	source string
	result Kind
}

const quotedText = `(?s)"(\\.|[^"\\])*"|'(\\.|[^'\\])*'|` + "`[^`]*`"

var (
	quoted = lazy.Regexp(quotedText)
	tokens = lazy.Regexp(quotedText + `|[\pL\pN_.]+|\S`)
)

// Respace rewrites an expression so that its spacing, outside quotes, does not matter.
func Respace(source string) string { return strings.Join(tokens().FindAllString(source, -1), " ") }

// Parse checks source. If result is Truth, it must be a condition.
func Parse(source string, result Kind) (*Formula, error) {
	if len(source) > MaxBytes {
		return nil, fmt.Errorf("the expression has %d bytes, the limit is %d", len(source), MaxBytes)
	}
	if strings.Contains(quoted().ReplaceAllString(source, `""`), "//") {
		return nil, errors.New("// would start a comment; divide with /, or with floor(a / b)")
	}
	f := &Formula{source: source, result: result}
	_, err := f.compile(new(meter), func(use Use) Fetch {
		f.Uses = append(f.Uses, use)
		return nil
	})
	return f, oneLine(err)
}

// A Program is a formula tied to a source of values. It is not safe for concurrent use.
type Program struct {
	code  *vm.Program
	vm    vm.VM
	meter meter
}

// Bind returns a program that reads each use through fetch.
func (f *Formula) Bind(fetch func(Use) Fetch) *Program {
	p := &Program{}
	var err error
	if p.code, err = f.compile(&p.meter, fetch); err != nil {
		panic("formula: a parsed formula no longer compiles: " + err.Error())
	}
	return p
}

// Run evaluates the program. An error of a Fetch is returned as it is.
func (p *Program) Run() (any, error) {
	p.meter.steps = 0
	value, err := p.vm.Run(p.code, nil)
	if err == nil {
		return value, nil
	}
	if failed, ok := errors.AsType[fetchError](err); ok {
		return nil, failed.error
	}
	return nil, &Error{oneLine(err).Error()}
}

// An Error is a failure of the formula itself on some values, such as adding text to a number.
type Error struct{ Message string }

func (e *Error) Error() string { return e.Message }

type fetchError struct{ error }

var signatures = map[Kind]any{Any: new(func() any), Number: new(func() float64), Text: new(func() string), Truth: new(func() bool)}

func (f *Formula) compile(m *meter, fetch func(Use) Fetch) (*vm.Program, error) {
	tree, err := parser.Parse(f.source)
	if err != nil {
		return nil, err
	}
	uses, err := rewrite(&tree.Node, f.result)
	if err != nil {
		return nil, err
	}
	options := library(m)
	for i, use := range uses {
		read, signature := fetch(use), signatures[use.Kind]
		if use.Lenient {
			signature = signatures[Any]
		}
		options = append(options, expr.Function(callName(i), func(...any) (any, error) {
			value, err := read()
			if err != nil {
				return nil, fetchError{err}
			}
			return value, nil
		}, signature))
	}
	if f.result == Truth {
		options = append(options, expr.AsBool())
	}
	config := conf.New(struct{}{})
	for _, option := range options {
		option(config)
	}
	if _, err := checker.Check(tree, config); err != nil {
		return nil, err
	}
	ast.Walk(&tree.Node, instrumenter{m, config})
	if err := optimizer.Optimize(&tree.Node, config); err != nil {
		return nil, err
	}
	return compiler.Compile(tree, config)
}

// oneLine replaces the drawing in an error of expr-lang with the place in the source.
func oneLine(err error) error {
	if e, ok := errors.AsType[*file.Error](err); ok {
		return fmt.Errorf("%s, at character %d", strings.ReplaceAll(e.Message, "\n", " "), e.From+1)
	}
	return err
}
