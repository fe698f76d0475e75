package formula

import (
	"fmt"
	"reflect"
	"regexp/syntax"
	"slices"
	"strconv"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/conf"
)

// MaxSteps bounds the work of one evaluation. A step is an operation in a loop, or a
// list item or bytesPerStep bytes of text handed to an operation. Steps are counted
// rather than timed, so a row that is refused once is refused in every replay.
const MaxSteps = 1_000_000

const (
	bytesPerStep        = 16  // Scanning these takes about as long as one operation of the VM.
	needleBytesPerPass  = 256 // A search of text for text is quadratic at worst, but compares this much at a time.
	stepsPerPatternByte = 100 // To compile a regular expression that comes from the row.
	stepsPerDate        = 100 // To try a date's layouts.
)

var errTooMuchWork = fmt.Errorf("it needs over %d steps on this row, which is the limit", MaxSteps)

// searches are the built-in functions that look for their second argument in their first.
var searches = []string{"trim", "split", "splitAfter", "replace", "indexOf", "lastIndexOf"}

// A meter counts the steps of the current evaluation.
type meter struct{ steps int }

// spend adds steps, and ends the evaluation past the limit. The VM turns the panic into an error.
func (m *meter) spend(steps int) {
	if m.steps += steps; m.steps > MaxSteps {
		panic(errTooMuchWork)
	}
}

// spendOn adds the steps to read all of a value. Lists can share their parts, so only
// the limit bounds this walk. An item costs its depth, as it does to flatten or print it.
func (m *meter) spendOn(value reflect.Value, depth int) {
	m.spend(depth)
	if value.Kind() == reflect.Interface {
		value = value.Elem()
	}
	switch value.Kind() {
	case reflect.String:
		m.spend(value.Len() / bytesPerStep)
	case reflect.Slice, reflect.Array:
		for i := range value.Len() {
			m.spendOn(value.Index(i), depth+1)
		}
	case reflect.Map:
		for key, item := range value.Seq2() {
			m.spendOn(key, depth+1)
			m.spendOn(item, depth+1)
		}
	}
}

// An instrumenter adds calls of a meter to a tree whose types have been checked.
type instrumenter struct {
	*meter
	config *conf.Config
}

// Visit charges a node for what it does with its operands, before it does it.
func (in instrumenter) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.PredicateNode:
		operations := 0
		ast.Walk(&n.Node, visitor(func(*ast.Node) { operations++ }))
		in.observe(&n.Node, func(any) { in.spend(operations) })
	case *ast.MemberNode:
		in.chargeSize(&n.Property)
	case *ast.PairNode:
		in.chargeSize(&n.Key)
	case *ast.CallNode:
		for i := range n.Arguments {
			in.chargeSize(&n.Arguments[i])
		}
	case *ast.BuiltinNode:
		if slices.Contains(searches, n.Name) && len(n.Arguments) > 1 {
			in.chargeSearch(&n.Arguments[0], &n.Arguments[1], needlePasses)
		} else if n.Name == "uniq" {
			in.observe(&n.Arguments[0], in.spendOnPairs)
		}
		for i := range n.Arguments {
			in.chargeSize(&n.Arguments[i])
		}
	case *ast.BinaryNode:
		in.chargeOperator(n)
	}
}

func (in instrumenter) chargeOperator(n *ast.BinaryNode) {
	switch n.Operator {
	case "contains":
		in.chargeSearch(&n.Left, &n.Right, needlePasses)
	case "matches":
		if !isLiteral(n.Right) {
			in.observe(&n.Right, func(pattern any) { in.spend(stepsPerPatternByte * len(asText(pattern))) })
		}
		in.chargeSearch(&n.Left, &n.Right, patternPasses)
	case "in":
		in.chargeSize(&n.Left)
		in.chargeSize(&n.Right)
	case "==", "!=", "<", "<=", ">", ">=", "startsWith", "endsWith":
		if !isLiteral(n.Left) && !isLiteral(n.Right) { // Else the literal's length bounds the work.
			in.chargeSize(&n.Left)
			in.chargeSize(&n.Right)
		}
	}
	// The VM's own budget of memory bounds + and ranges. The other operators take constant time.
}

// chargeSize charges for reading all of an operand, unless it is small whatever the row.
func (in instrumenter) chargeSize(node *ast.Node) {
	switch (*node).Type().Kind() {
	case reflect.Interface, reflect.String, reflect.Slice, reflect.Array, reflect.Map:
		if _, isLoop := (*node).(*ast.PredicateNode); !isLoop && !isLiteral(*node) {
			in.observe(node, func(value any) { in.spendOn(reflect.ValueOf(value), 0) })
		}
	}
}

// chargeSearch charges for as many passes over text as its pattern can need.
func (in instrumenter) chargeSearch(text, pattern *ast.Node, passes func(pattern string) int) {
	onePass := func(value any) int { return 1 + len(asText(value))/bytesPerStep }
	if literal, ok := (*pattern).(*ast.StringNode); ok {
		count := passes(literal.Value)
		in.observe(text, func(value any) { in.spend(count * onePass(value)) })
		return
	}
	var steps int // The text is evaluated first.
	in.observe(text, func(value any) { steps = onePass(value) })
	in.observe(pattern, func(value any) { in.spend(steps * passes(asText(value))) })
}

// spendOnPairs charges for uniq, which compares each item that is not text with every other.
func (m *meter) spendOnPairs(list any) {
	if items := reflect.ValueOf(list); items.Kind() == reflect.Slice {
		for _, item := range items.Seq2() {
			if _, isText := item.Interface().(string); !isText {
				m.spendOn(items, 0)
			}
		}
	}
}

// observe has see called with each value of node.
func (in instrumenter) observe(node *ast.Node, see func(value any)) {
	name := "$observe" + strconv.Itoa(len(in.config.Functions))
	expr.Function(name, func(x ...any) (any, error) {
		see(x[0])
		return x[0], nil
	})(in.config)
	observed := call(name, *node)
	observed.SetNature(*(*node).Nature())
	ast.Patch(node, observed)
}

func asText(value any) string {
	if data, ok := value.([]byte); ok {
		return string(data)
	}
	text, _ := value.(string)
	return text
}

func needlePasses(needle string) int { return 1 + len(needle)/needleBytesPerPass }

// patternPasses returns about the number of states of a regular expression. Package
// regexp takes time in proportion to that, times the length of the text.
func patternPasses(pattern string) int {
	re, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return 1 // The match reports it.
	}
	return states(re)
}

func states(re *syntax.Regexp) int {
	n := 1
	if re.Op == syntax.OpLiteral {
		n = len(re.Rune)
	}
	for _, sub := range re.Sub {
		n += states(sub)
	}
	return n * max(1, re.Min, re.Max)
}

// isLiteral reports whether a node is a constant, or a list of them.
func isLiteral(node ast.Node) bool {
	switch n := node.(type) {
	case *ast.NilNode, *ast.BoolNode, *ast.IntegerNode, *ast.FloatNode, *ast.StringNode:
		return true
	case *ast.ArrayNode:
		return !slices.ContainsFunc(n.Nodes, func(item ast.Node) bool { return !isLiteral(item) })
	}
	return false
}
