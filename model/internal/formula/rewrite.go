package formula

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/expr-lang/expr/ast"
)

func callName(use int) string { return "$" + strconv.Itoa(use) }

// The built-in functions whose arguments, and then results, are of one kind.
var (
	takeText    = []string{"upper", "lower", "trim", "trimPrefix", "trimSuffix", "replace", "string", "split", "splitAfter", "hasPrefix", "hasSuffix", "indexOf", "lastIndexOf", "len", "date", "duration"}
	giveText    = takeText[:7]
	takeNumbers = []string{"abs", "ceil", "floor", "round", "int", "float", "max", "min", "log2"}
)

type visitor func(*ast.Node)

func (v visitor) Visit(node *ast.Node) { v(node) }

// rewrite replaces the i-th mention of a field with a call of callName(i).
func rewrite(root *ast.Node, result Kind) (uses []Use, err error) {
	fields, calendarNames := findFields(root), findCalendarNames(root)
	wanted := expectations{}
	wanted.set(*root, Use{Kind: result, Passed: true})
	ast.Walk(root, visitor(func(node *ast.Node) { wanted.ofOperands(*node) }))
	ast.Walk(root, visitor(func(node *ast.Node) {
		if field, ok := fields[*node]; ok {
			use := wanted[*node]
			use.Field, use.Passed = field, use.Passed && use.Kind == Any
			ast.Patch(node, call(callName(len(uses))))
			uses = append(uses, use)
		} else if kind := wanted[*node].Kind; calendarNames[*node] && kind == Number {
			ast.Patch(node, call(ordinal, *node))
		} else if calendarNames[*node] && kind == Text {
			ast.Patch(node, &ast.BuiltinNode{Name: "string", Arguments: []ast.Node{*node}})
		}
		err = cmp.Or(err, adapt(node))
	}))
	return uses, err
}

// adapt replaces or refuses a node that would not mean on rows what it seems to.
func adapt(node *ast.Node) error {
	switch n := (*node).(type) {
	case *ast.BinaryNode:
		switch span, _ := n.Right.(*ast.BinaryNode); {
		case n.Operator == "%":
			ast.Patch(node, call(modulo, n.Left, n.Right))
		case n.Operator == "in" && span != nil && span.Operator == "..":
			ast.Patch(node, call(between, n.Left, span.Left, span.Right))
		case n.Operator == "in" || n.Operator == "==" || n.Operator == "!=":
			return checkExact(n.Left, n.Right)
		}
	case *ast.BuiltinNode:
		if n.Name == "now" {
			return errors.New("now() is not allowed: a row must give the same result when it is read again")
		} else if slices.Contains(replaced, n.Name) {
			ast.Patch(node, call("$"+n.Name, n.Arguments...))
		}
	case *ast.CallNode:
		if functionOf(n) == replaceRegex {
			return checkReplace(n)
		}
		if methodOf(n) == "Local" {
			return errors.New(`Local() is not allowed, as it depends on the host; name a zone, as in In(timezone("Europe/Paris"))`)
		}
	}
	return nil
}

// checkExact refuses an identifier so long that, as a float64, it would match its neighbours too.
func checkExact(nodes ...ast.Node) (err error) {
	for _, node := range nodes {
		if list, ok := node.(*ast.ArrayNode); ok {
			err = cmp.Or(err, checkExact(list.Nodes...))
		} else if n, ok := node.(*ast.IntegerNode); ok && int64(n.Value) >= 1<<53 {
			return fmt.Errorf("%d is too long to match exactly as a number; put it in quotes", n.Value)
		}
	}
	return err
}

func call(name string, arguments ...ast.Node) ast.Node {
	return &ast.CallNode{Callee: &ast.IdentifierNode{Value: name}, Arguments: arguments}
}

// findFields returns the nodes that name a field: a, a.b, a?.b and $env["a b"].
func findFields(root *ast.Node) map[ast.Node]string {
	variables := map[string]bool{}
	ast.Walk(root, visitor(func(node *ast.Node) {
		if let, ok := (*node).(*ast.VariableDeclaratorNode); ok {
			variables[let.Name] = true
		}
	}))
	fields := map[ast.Node]string{}
	ast.Walk(root, visitor(func(node *ast.Node) {
		switch n := (*node).(type) {
		case *ast.IdentifierNode:
			if !variables[n.Value] {
				fields[n] = n.Value
			}
		case *ast.CallNode:
			delete(fields, n.Callee)
		case *ast.MemberNode:
			parent, nested := fields[n.Node]
			if name, ok := n.Property.(*ast.StringNode); ok && nested && !n.Method {
				delete(fields, n.Node)
				if fields[n] = parent + "." + name.Value; parent == "$env" {
					fields[n] = name.Value
				}
			}
		case *ast.ChainNode:
			if field, ok := fields[n.Node]; ok {
				delete(fields, n.Node)
				fields[n] = field
			}
		}
	}))
	return fields
}

// methodOf returns the name of the method that a node calls, or "".
func methodOf(node ast.Node) string {
	if n, ok := node.(*ast.CallNode); ok {
		if member, ok := n.Callee.(*ast.MemberNode); ok {
			if name, ok := member.Property.(*ast.StringNode); ok {
				return name.Value
			}
		}
	}
	return ""
}

func givesCalendarName(node ast.Node) bool {
	return methodOf(node) == "Weekday" || methodOf(node) == "Month"
}

// findCalendarNames returns the nodes whose value is a weekday or a month. Like a
// field, each takes its type from its surroundings: it equals both 1 and "Monday".
func findCalendarNames(root *ast.Node) map[ast.Node]bool {
	variables := map[string]bool{}
	ast.Walk(root, visitor(func(node *ast.Node) {
		if let, ok := (*node).(*ast.VariableDeclaratorNode); ok {
			variables[let.Name] = givesCalendarName(let.Value)
		}
	}))
	found := map[ast.Node]bool{}
	ast.Walk(root, visitor(func(node *ast.Node) {
		name, isName := (*node).(*ast.IdentifierNode)
		found[*node] = givesCalendarName(*node) || isName && variables[name.Value]
	}))
	return found
}

// expectations holds what the surroundings of each node want of its value.
type expectations map[ast.Node]Use

// set records use for node, and for the operands whose value it passes on.
func (e expectations) set(node ast.Node, use Use) {
	known := e[node]
	if use.Kind == Any {
		use.Kind = known.Kind
	}
	use.Lenient, use.Guarded, use.Passed = use.Lenient || known.Lenient, use.Guarded || known.Guarded, use.Passed || known.Passed
	e[node] = use
	switch n := node.(type) {
	case *ast.ConditionalNode:
		e.setAll(use, n.Exp1, n.Exp2)
	case *ast.BinaryNode:
		switch n.Operator {
		case "??":
			e.set(n.Right, use)
			e.set(n.Left, Use{Kind: use.Kind, Lenient: true, Guarded: true, Passed: use.Passed})
		case "+":
			e.setAll(Use{Kind: use.Kind}, n.Left, n.Right)
		}
	}
}

func (e expectations) setAll(use Use, nodes ...ast.Node) {
	for _, node := range nodes {
		e.set(node, use)
	}
}

func (e expectations) ofOperands(node ast.Node) {
	switch n := node.(type) {
	case *ast.UnaryNode:
		e.set(n.Node, Use{Kind: kindOf(n)})
	case *ast.ConditionalNode:
		e.set(n.Cond, Use{Kind: Truth})
	case *ast.SliceNode:
		e.set(n.Node, Use{Kind: Text})
	case *ast.CallNode:
		if durationUnits[functionOf(n)] != 0 {
			e.setAll(Use{Kind: Text}, n.Arguments...)
		} else {
			e.setAll(Use{Kind: kindOf(n)}, n.Arguments...)
		}
	case *ast.BuiltinNode:
		if slices.Contains(takeText, n.Name) {
			e.setAll(Use{Kind: Text}, n.Arguments...)
		} else if slices.Contains(takeNumbers, n.Name) {
			e.setAll(Use{Kind: Number}, n.Arguments...)
		}
	case *ast.BinaryNode:
		use := Use{Kind: max(kindOf(n.Left), kindOf(n.Right))}
		switch n.Operator {
		case "??", "+":
			e.set(n, use)
			return
		case "==", "!=", "in":
			use.Lenient, use.Guarded = true, isNil(n.Left) || isNil(n.Right)
		case "contains", "startsWith", "endsWith", "matches":
			use = Use{Kind: Text, Lenient: true}
		case "<", "<=", ">", ">=":
		default:
			use.Kind = kindOf(n)
		}
		e.setAll(use, n.Left, n.Right)
	}
}

func isNil(node ast.Node) bool {
	_, ok := node.(*ast.NilNode)
	return ok
}

// kindOf returns the kind of a node's value, or of a list's items, as far as its form shows.
func kindOf(node ast.Node) Kind {
	switch n := node.(type) {
	case *ast.IntegerNode, *ast.FloatNode:
		return Number
	case *ast.StringNode, *ast.SliceNode:
		return Text
	case *ast.BoolNode:
		return Truth
	case *ast.ArrayNode:
		if len(n.Nodes) > 0 {
			return kindOf(n.Nodes[0])
		}
	case *ast.ConditionalNode:
		return max(kindOf(n.Exp1), kindOf(n.Exp2))
	case *ast.UnaryNode:
		if n.Operator == "-" || n.Operator == "+" {
			return Number
		}
		return Truth
	case *ast.CallNode:
		if name := functionOf(n); functions[name] != nil || durationUnits[name] != 0 || givesCalendarName(n) {
			return Number
		} else if name == replaceRegex {
			return Text
		}
	case *ast.BuiltinNode:
		if slices.Contains(giveText, n.Name) {
			return Text
		} else if slices.Contains(takeNumbers, n.Name) {
			return Number
		}
	case *ast.BinaryNode:
		switch n.Operator {
		case "??", "+":
			return max(kindOf(n.Left), kindOf(n.Right))
		case "-", "*", "/", "%", "**", "^", "..":
			return Number
		}
		return Truth
	}
	return Any
}
