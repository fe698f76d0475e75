package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

type shape int

const (
	empty shape = iota
	scalar
	list
	mapping
)

// A node is a YAML value with its anchors resolved. A scalar keeps its spelling,
// so that the setting decides its type, and a field named "no" or "010" stays a name.
type node struct {
	shape shape
	line  int
	text  string
	items []*node
	pairs []pair
}

type pair struct {
	name  string
	line  int
	value *node
}

// A lineError is a mistake on one line of the file.
type lineError struct {
	line    int
	message string
}

func (e *lineError) Error() string { return fmt.Sprintf("%d: %s", e.line, e.message) }

func errorAt(line int, format string, args ...any) error {
	return &lineError{line, strings.ReplaceAll(fmt.Sprintf(format, args...), "\n", " ")}
}

func parseTree(text []byte) (*node, error) {
	// The lexer counts a comment that ends in CRLF as two lines.
	tokens := lexer.Tokenize(strings.ReplaceAll(string(text), "\r\n", "\n"))
	if err := checkDepth(tokens); err != nil {
		return nil, err
	}
	file, err := parser.Parse(tokens, 0)
	if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
		hint := ` (quote "*", and any value that holds ": " or starts with a symbol)`
		if strings.Contains(syntax.GetMessage(), "already defined") {
			hint = ""
		}
		return nil, errorAt(syntax.GetToken().Position.Line, "not valid YAML: %s%s", syntax.GetMessage(), hint)
	} else if err != nil {
		return nil, errorAt(1, "not valid YAML: %v", err)
	}
	documents := slices.DeleteFunc(file.Docs, func(d *ast.DocumentNode) bool {
		return d.Body == nil || d.Body.Type() == ast.DirectiveType
	})
	switch len(documents) {
	case 0:
		return &node{line: 1}, nil
	case 1:
		return anchors{}.resolve(documents[0].Body)
	}
	return nil, errorAt(lineOf(documents[1].Body), "a second YAML document; list every model under one models:")
}

// checkDepth refuses deep nesting, on which the parser's memory grows quadratically.
func checkDepth(tokens token.Tokens) error {
	const maxDepth = 64
	brackets, dashes := 0, 0
	for _, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets--
		case token.SequenceEntryType:
			dashes++
		default:
			dashes = 0
		}
		if brackets+dashes > maxDepth {
			return errorAt(t.Position.Line, "nested over %d deep", maxDepth)
		}
	}
	return nil
}

func lineOf(n ast.Node) int { return n.GetToken().Position.Line }

type anchors map[string]*node

func (a anchors) resolve(from ast.Node) (*node, error) {
	n := &node{shape: scalar, line: lineOf(from)}
	switch v := from.(type) {
	case *ast.NullNode:
		n.shape = empty
	case *ast.StringNode:
		n.text = v.Value
	case *ast.LiteralNode:
		n.text = strings.TrimSpace(v.Value.Value)
	case *ast.AnchorNode:
		value, err := a.resolve(v.Value)
		a[v.Name.GetToken().Value] = value
		return value, err
	case *ast.AliasNode:
		if value := a[v.Value.GetToken().Value]; value != nil {
			return value, nil
		}
		return nil, errorAt(n.line, `%s names no anchor; to mean the character, write "*" in quotes`, v)
	case *ast.SequenceNode:
		n.shape = list
		for _, value := range v.Values {
			item, err := a.resolve(value)
			if err != nil {
				return nil, err
			}
			n.items = append(n.items, item)
		}
	case *ast.MappingNode:
		return n, a.resolvePairs(n, v.Values)
	case *ast.MappingValueNode:
		return n, a.resolvePairs(n, []*ast.MappingValueNode{v})
	case *ast.TagNode:
		return nil, errorAt(n.line, "YAML reads %s as a tag; put the value in quotes", v.Start.Value)
	default:
		n.text = v.GetToken().Value
	}
	return n, nil
}

func (a anchors) resolvePairs(n *node, entries []*ast.MappingValueNode) error {
	n.shape = mapping
	var merged []pair
	for _, entry := range entries {
		name, err := a.resolve(entry.Key)
		if err != nil {
			return err
		}
		value, err := a.resolve(entry.Value)
		if err != nil {
			return err
		}
		if !entry.Key.IsMergeKey() {
			n.pairs = append(n.pairs, pair{name.text, name.line, value})
			continue
		}
		for _, source := range value.asList() {
			if source.shape != mapping {
				return errorAt(name.line, "<< needs a mapping")
			}
			merged = append(merged, source.pairs...)
		}
	}
	for _, p := range merged {
		if !slices.ContainsFunc(n.pairs, func(own pair) bool { return own.name == p.name }) {
			n.pairs = append(n.pairs, p)
		}
	}
	return nil
}

// asList lets a single value stand for a list of one.
func (n *node) asList() []*node {
	if n.shape == list {
		return n.items
	}
	return []*node{n}
}
