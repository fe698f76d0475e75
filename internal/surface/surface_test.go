// Package surface checks what the public packages show to another module.
package surface

import (
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
)

const module = "example.com/gibbs"

// Another module cannot import an internal package, so it can name such a type only through a public alias.
func TestEveryTypeInASignatureCanBeNamed(t *testing.T) {
	w := walk{T: t, aliased: map[types.Type]bool{}, seen: map[types.Type]bool{}}
	var exported []types.Object
	for _, pkg := range publicPackages(t) {
		for _, name := range pkg.Scope().Names() {
			if o := pkg.Scope().Lookup(name); o.Exported() {
				exported = append(exported, o)
				if typeName, ok := o.(*types.TypeName); ok {
					w.aliased[types.Unalias(typeName.Type())] = true
				}
			}
		}
	}
	for _, o := range exported {
		w.visit(o.Pkg().Name()+"."+o.Name(), o.Type())
	}
	if len(w.seen) < 100 {
		t.Errorf("only %d types were reached", len(w.seen))
	}
}

func publicPackages(t *testing.T) (packages []*types.Package) {
	listing, err := exec.CommandContext(t.Context(), "go", "list", "-export", "-f", "{{.ImportPath}} {{.Export}}",
		module+"/config/...", module+"/model/...", module+"/monitor/...", module+"/particles/...", module+"/stream/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	var file string
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(string) (io.ReadCloser, error) { return os.Open(file) })
	for line := range strings.Lines(string(listing)) {
		var path string
		if path, file, _ = strings.Cut(strings.TrimSpace(line), " "); !isInternal(path) {
			pkg, err := compiled.Import(path)
			if err != nil {
				t.Fatal(err)
			}
			packages = append(packages, pkg)
		}
	}
	return packages
}

func isInternal(path string) bool { return strings.Contains(path, "/internal/") }

// A walk visits every type that an exported name leads to.
type walk struct {
	*testing.T
	aliased, seen map[types.Type]bool
}

func (w walk) visit(path string, typ types.Type) {
	switch typ := types.Unalias(typ).(type) {
	case *types.Named:
		pkg := typ.Obj().Pkg()
		if w.seen[typ] || pkg == nil || !strings.HasPrefix(pkg.Path(), module) {
			for argument := range typ.TypeArgs().Types() {
				w.visit(path, argument)
			}
			return
		}
		if w.seen[typ] = true; isInternal(pkg.Path()) && !w.aliased[typ] {
			w.Errorf("%s holds %s, which no public package names", path, typ)
		}
		for method := range typ.Methods() {
			w.visitMember(path, method)
		}
		w.visit(path, typ.Underlying())
	case *types.Struct:
		for field := range typ.Fields() {
			w.visitMember(path, field)
		}
	case *types.Interface:
		for method := range typ.Methods() {
			w.visitMember(path, method)
		}
	case *types.Signature:
		w.visit(path, typ.Params())
		w.visit(path, typ.Results())
	case *types.Tuple:
		for v := range typ.Variables() {
			w.visit(path, v.Type())
		}
	case *types.Map:
		w.visit(path, typ.Key())
		w.visit(path, typ.Elem())
	case interface{ Elem() types.Type }:
		w.visit(path, typ.Elem())
	}
}

func (w walk) visitMember(path string, member types.Object) {
	if member.Exported() {
		w.visit(path+"."+member.Name(), member.Type())
	}
}
