package main

import (
	"fmt"
	"strings"
)

func (k kernel) symbol(t *target) string { return strings.ToLower(k.name[:1]) + k.name[1:] + t.name }

// A lowering is how a kernel's Go function checks its arguments and hands them to a target.
type lowering struct {
	declared   string // The Go function's parameters.
	checks     string // Statements that panic unless every access is in bounds.
	parameters string // The target's parameters.
	arguments  string
}

func (k kernel) lowered() lowering {
	var declared, checks, parameters, arguments []string
	pass := func(name, typ, argument string) {
		parameters, arguments = append(parameters, name+" "+typ), append(arguments, argument)
	}
	for _, p := range k.signature {
		typ := "[]float64"
		switch p.kind {
		case output:
			checks = append(checks, "rows := rowsOf("+p.name+")")
			pass(p.name, "*float64", "first("+p.name+")")
			pass("rows", "int", "rows")
		case accumulator:
			pass(p.name, "*float64", "&(*[Lanes]float64)("+p.name+")[0]")
		case strip:
			checks = append(checks, fmt.Sprintf("%s := stepOf(%s, rows)", p.step(), p.name))
			pass(p.name, "*float64", "first("+p.name+")")
			pass(p.step(), "int", p.step())
		case column:
			typ = "Column"
			checks = append(checks, fmt.Sprintf("%s := %s.step(rows)", p.step(), p.name))
			pass(p.name, "*float64", "first("+p.name+".Values)")
			pass(p.step(), "int", p.step())
		default:
			typ = map[kind]string{count: "int", integer: "int", scalar: "float64", pointer: "*float64", indexes: "*int32"}[p.kind]
			pass(p.name, typ, p.name)
		}
		declared = append(declared, p.name+" "+typ)
	}
	return lowering{strings.Join(declared, ", "), strings.Join(checks, "\n"), strings.Join(parameters, ", "), strings.Join(arguments, ", ")}
}

// wrappers returns the functions that choose a target.
func wrappers(all []kernel) []byte {
	var out strings.Builder
	for _, k := range all {
		l := k.lowered()
		fmt.Fprintf(&out, "\n// %s %s.\n", k.name, strings.ReplaceAll(k.doc, "\n", "\n// "))
		fmt.Fprintf(&out, "func %s(%s) {\n%s\nswitch target {\n", k.name, l.declared, l.checks)
		for _, t := range []*target{avx512, avx2, neon, portable} {
			fmt.Fprintf(&out, "case %s:\n%s(%s)\n", strings.ToLower(t.name), k.symbol(t), l.arguments)
		}
		out.WriteString("}\n}\n")
	}
	return goFile("", out.String())
}

// declarations returns the Go declarations of the targets' assembly.
func declarations(all []kernel, targets ...*target) []byte {
	return goFile("", signatures("//go:noescape\nfunc %s(%s)", all, targets))
}

// absent lets the wrappers compile on every architecture but that of the targets.
func absent(all []kernel, architecture string, targets ...*target) []byte {
	return goFile("//go:build !"+architecture+"\n\n", signatures(`func %s(%s) { panic("unreachable") }`, all, targets))
}

func signatures(format string, all []kernel, targets []*target) string {
	var out strings.Builder
	for _, k := range all {
		for _, t := range targets {
			fmt.Fprintf(&out, "\n"+format+"\n", k.symbol(t), k.lowered().parameters)
		}
	}
	return out.String()
}
