package main

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

func TestCommittedKernelsAreCurrent(t *testing.T) {
	for name, want := range files() {
		got, err := os.ReadFile(filepath.Join("..", name))
		if err != nil {
			t.Fatal(err)
		}
		if !bytes.Equal(got, want) {
			t.Errorf("%s is out of date: run go generate ./internal/vec", name)
		}
	}
}

// An AVX-512 machine would run such code without complaint.
func TestAVX2KernelsNeedNoAVX512(t *testing.T) {
	all := kernels()
	code, _ := assembly(all)
	functions := regexp.MustCompile(`(?s)// func \w+AVX2\(.*?RET`).FindAll(code, -1)
	if len(functions) != len(all) {
		t.Fatalf("found %d AVX2 functions, want %d", len(functions), len(all))
	}
	avx512Only := regexp.MustCompile(`AVX512|\b(Z\d+|K\d|Y(1[6-9]|[23]\d))\b`)
	for _, f := range functions {
		if found := avx512Only.Find(f); found != nil {
			t.Errorf("%s uses %s", f[:bytes.IndexByte(f, '(')], found)
		}
	}
}
