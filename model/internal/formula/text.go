package formula

import (
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"

	"example.com/gibbs/internal/rows"
)

const replaceRegex = "replaceRegex"

// durationUnits are the functions that read text such as 12ms as a number, each with its unit.
var durationUnits = map[string]time.Duration{"seconds": time.Second, "millis": time.Millisecond}

// textFunctions returns the functions of one program that take text.
func textFunctions(m *meter) []expr.Option {
	type pattern struct {
		*regexp.Regexp
		passes int
	}
	patterns := map[string]pattern{} // They are literals, so there are few.
	options := []expr.Option{expr.Function(replaceRegex, func(x ...any) (any, error) {
		text, source, replacement := asText(x[0]), asText(x[1]), asText(x[2])
		p, ok := patterns[source]
		if !ok {
			p = pattern{regexp.MustCompile(source), patternPasses(source)} // checkReplace has compiled it.
			patterns[source] = p
		}
		// At worst each of many matches reads to the end of the text, and each byte is replaced.
		m.spend((p.passes*(1+len(text)/needleBytesPerPass) + len(replacement)) * (1 + len(text)/bytesPerStep))
		return p.ReplaceAllString(text, replacement), nil
	}, new(func(string, string, string) string))}
	for name, unit := range durationUnits {
		options = append(options, expr.Function(name, func(x ...any) (any, error) {
			length, ok := rows.ParseDuration(asText(x[0]))
			if !ok {
				return nil, fmt.Errorf("%.40q is not a duration such as 12ms or 1m30s", x[0])
			}
			return float64(length) / float64(unit), nil
		}, new(func(string) float64)))
	}
	return options
}

// checkReplace refuses a call of replaceRegex whose pattern is not a valid literal.
func checkReplace(n *ast.CallNode) error {
	if len(n.Arguments) == 3 {
		if pattern, ok := n.Arguments[1].(*ast.StringNode); ok {
			_, err := regexp.Compile(pattern.Value)
			return err
		}
	}
	return errors.New(`replaceRegex takes a text, a pattern in quotes and a replacement, as in replaceRegex(path, "[0-9]+", ":id")`)
}

// functionOf returns the name of the function that a node calls, or "".
func functionOf(n *ast.CallNode) string {
	if name, ok := n.Callee.(*ast.IdentifierNode); ok {
		return name.Value
	}
	return ""
}
