package main

import (
	"bytes"
	endian "encoding/binary"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"golang.org/x/arch/arm64/arm64asm"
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
	code := x86Code(all)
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

func TestNEONWordsAreWhatTheirCommentsSay(t *testing.T) {
	code := neonCode(kernels())
	words := regexp.MustCompile(`WORD \$(\w+) // (.*)`).FindAllSubmatch(code, -1)
	if want := bytes.Count(code, []byte("WORD")); len(words) != want || want == 0 {
		t.Fatalf("found %d words with comments, want %d", len(words), want)
	}
	for _, w := range words {
		decoded, err := arm64asm.Decode(endian.LittleEndian.AppendUint32(nil, uint32(must(strconv.ParseUint(string(w[1]), 0, 32)))))
		if err != nil {
			t.Fatalf("%s: %v", w[0], err)
		}
		if got := arm64asm.GNUSyntax(decoded); got != string(w[2]) {
			t.Fatalf("%s is %s", w[0], got)
		}
	}
}
