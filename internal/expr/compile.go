// Package expr compiles a formula in parameters and fields onto the primitives
// of package vec. The syntax is that of github.com/expr-lang/expr, of which it
// uses only the parser.
package expr

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
)

const (
	maxBytes   = 8 << 10
	maxNesting = 100 // Of brackets.
)

// Compile returns the program for source, and the names in it that are not
// parameters, in the order in which they first appear.
func Compile(source string, parameters []string) (p *Program, fields []string, err error) {
	if len(source) > maxBytes {
		return nil, nil, fmt.Errorf("the expression has %d bytes, and the limit is 8 KiB", len(source))
	}
	if strings.TrimSpace(source) == "" {
		return nil, nil, errors.New("the expression is empty")
	}
	c := compiler{source: []rune(source), parameters: parameters, graph: newGraph(), lowered: map[ast.Node]*node{}}
	root, err := c.parse()
	if err != nil {
		return nil, nil, err
	}
	for i, name := range parameters {
		if slices.Index(parameters, name) < i {
			return nil, nil, fmt.Errorf("parameter %q is given twice", name)
		}
		if c.graph.nodes[node{scope: perPoint, index: i}] == nil {
			return nil, nil, fmt.Errorf("parameter %q does not appear in the expression", name)
		}
	}
	p = schedule(c.graph, root)
	if residual := findResidual(root); residual != nil {
		p.Residual = schedule(c.graph, residual)
	}
	return p, c.fields, nil
}

type compiler struct {
	source     []rune
	parameters []string
	fields     []string
	bindings   []binding // Those of the enclosing lets, outermost first.
	graph      graph
	lowered    map[ast.Node]*node // The parser shares the middle of a < b < c.
}

type binding struct {
	name  string
	value *node
}

func (c *compiler) parse() (*node, error) {
	depth := 0
	for i, r := range c.source {
		switch {
		case r == '/' && i > 0 && c.source[i-1] == '/':
			return nil, c.errorAt(i-1, "// would start a comment; divide with /")
		case strings.ContainsRune(")]}", r):
			depth--
		case strings.ContainsRune("([{", r):
			if depth++; depth > maxNesting {
				return nil, c.errorAt(i, "brackets are nested more than %d deep", maxNesting)
			}
		}
	}
	tree, err := parser.Parse(string(c.source))
	if syntax, ok := errors.AsType[*file.Error](err); ok {
		if strings.HasSuffix(syntax.Message, "EOF") {
			return nil, c.errorAt(len(c.source), "something is missing")
		}
		return nil, c.errorAt(syntax.From, "%s", syntax.Message)
	} else if err != nil {
		return nil, err
	}
	return c.lower(tree.Node)
}

// errorAt says, on one line, what is wrong at a character of the source.
func (c *compiler) errorAt(index int, format string, args ...any) error {
	const shown = 20
	message := fmt.Sprintf(format, args...)
	if index >= len(c.source) {
		return fmt.Errorf("at the end of the expression: %s", message)
	}
	return fmt.Errorf("at character %d, %q: %s", index+1, string(c.source[index:min(index+shown, len(c.source))]), message)
}

func (c *compiler) lower(n ast.Node) (result *node, err error) {
	if result = c.lowered[n]; result == nil {
		result, err = c.translate(n)
		c.lowered[n] = result
	}
	return result, err
}

func (c *compiler) translate(n ast.Node) (*node, error) {
	switch n := n.(type) {
	case *ast.IntegerNode:
		return c.graph.constant(float64(n.Value)), nil
	case *ast.FloatNode:
		return c.graph.constant(n.Value), nil
	case *ast.BoolNode:
		if n.Value {
			return c.graph.constant(1), nil
		}
		return c.graph.constant(0), nil
	case *ast.IdentifierNode, *ast.MemberNode:
		if name, ok := path(n); ok {
			return c.resolve(name), nil
		}
	case *ast.UnaryNode:
		return c.operator(n, n.Operator, unaryOperators, n.Node)
	case *ast.BinaryNode:
		return c.operator(n, n.Operator, binaryOperators, n.Left, n.Right)
	case *ast.ConditionalNode:
		return c.build(primitive(choose), n.Cond, n.Exp1, n.Exp2)
	case *ast.BuiltinNode:
		return c.call(n, n.Name, n.Arguments)
	case *ast.CallNode:
		if name, ok := path(n.Callee); ok {
			return c.call(n, name, n.Arguments)
		}
	case *ast.VariableDeclaratorNode:
		return c.let(n)
	}
	return nil, c.errorAt(n.Location().From, "want a number, a name, an operator or a function")
}

// path spells a.b and a["b"] as a.b, and $env["any name"] as any name.
func path(n ast.Node) (string, bool) {
	switch n := n.(type) {
	case *ast.IdentifierNode:
		return n.Value, true
	case *ast.MemberNode:
		object, ok := path(n.Node)
		if property, isName := n.Property.(*ast.StringNode); ok && isName {
			return strings.TrimPrefix(object+"."+property.Value, "$env."), true
		}
	}
	return "", false
}

func (c *compiler) resolve(name string) *node {
	for _, b := range slices.Backward(c.bindings) {
		if b.name == name {
			return b.value
		}
	}
	if i := slices.Index(c.parameters, name); i >= 0 {
		return c.graph.intern(node{scope: perPoint, index: i})
	}
	if !slices.Contains(c.fields, name) {
		c.fields = append(c.fields, name)
	}
	return c.graph.intern(node{scope: perRow, index: slices.Index(c.fields, name)})
}

func (c *compiler) let(n *ast.VariableDeclaratorNode) (*node, error) {
	value, err := c.lower(n.Value)
	if err != nil {
		return nil, err
	}
	outer := c.bindings
	defer func() { c.bindings = outer }()
	c.bindings = append(outer, binding{n.Name, value})
	return c.lower(n.Expr)
}

func (c *compiler) operator(n ast.Node, name string, known map[string]builder, args ...ast.Node) (*node, error) {
	if known[name] == nil {
		return nil, c.errorAt(n.Location().From, "a loss cannot use the operator %s", name)
	}
	return c.build(known[name], args...)
}

func (c *compiler) call(n ast.Node, name string, args []ast.Node) (*node, error) {
	f, ok := functions[name]
	switch at := n.Location().From; {
	case !ok:
		return nil, c.errorAt(at, "unknown function %q; there are %s", name, strings.Join(slices.Sorted(maps.Keys(functions)), ", "))
	case len(args) < f.least:
		return nil, c.errorAt(at, "too few arguments: %s needs %d", name, f.least)
	case len(args) > f.most:
		return nil, c.errorAt(at, "too many arguments: %s takes %d", name, f.most)
	}
	return c.build(f.build, args...)
}

func (c *compiler) build(b builder, args ...ast.Node) (_ *node, err error) {
	lowered := make([]*node, len(args))
	for i, a := range args {
		if lowered[i], err = c.lower(a); err != nil {
			return nil, err
		}
	}
	return b(c.graph, lowered...), nil
}
