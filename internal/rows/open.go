package rows

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Options settle what a table leaves open. Whatever is left empty is worked out from the file.
type Options struct {
	Separator string // One character.
	Decimal   string // "." or ",".
	Dates     string // "dmy", "mdy", "ymd", "serial" (a spreadsheet's days) or "seconds".
	All       bool   // Read every other field too, after those named. No names implies it.
}

// Open returns a Reader of these fields in a table, a JSON array or JSON Lines,
// which may be gzipped and may have a byte-order mark. It streams src.
func Open(src io.Reader, names []string, options Options) (*Reader, error) {
	text, err := decode(src)
	if err != nil {
		return nil, err
	}
	r := &Reader{
		in:     window{src: text, line: 1},
		names:  slices.Clone(names),
		all:    options.All || len(names) == 0,
		isFile: true,
		cells:  make([]cell, len(names)),
	}
	if r.holdsJSON() {
		r.json = newObjects(r)
	} else if r.table, err = newTable(r, options); err != nil {
		return nil, cmp.Or(r.in.err, err)
	}
	return r, nil
}

// decode undoes gzip and UTF-16.
func decode(src io.Reader) (io.Reader, error) {
	buffered := bufio.NewReaderSize(src, windowBytes)
	magic, err := buffered.Peek(2)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	src = buffered
	if string(magic) == "\x1f\x8b" {
		unzipped, err := gzip.NewReader(buffered)
		if err != nil {
			return nil, damagedGzip(err)
		}
		src = gzipReader{unzipped}
	}
	if len(magic) > 0 && magic[0] >= ' ' && magic[0] < utf8.RuneSelf {
		return src, nil // Spares plain text two copies, 4 KiB at a time.
	}
	return transform.NewReader(src, unicode.BOMOverride(transform.Nop)), nil
}

// A gzipReader names gzip in its errors: a bare "unexpected EOF" explains nothing.
type gzipReader struct{ *gzip.Reader }

func (g gzipReader) Read(p []byte) (int, error) {
	n, err := g.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = damagedGzip(err)
	}
	return n, err
}

func damagedGzip(err error) error {
	return fmt.Errorf("the gzip data is damaged or cut short: %w", err)
}

// holdsJSON reports whether a line of JSON comes before any line that could be a table's header.
func (r *Reader) holdsJSON() bool {
	first := true
	for _, line := range r.in.lines(headerLines) {
		if line = bytes.TrimSpace(line); len(line) == 0 || isFence(line) {
			continue
		}
		inner := bytes.TrimLeft(line, "[ \t")
		switch {
		case len(inner) == 0 || inner[0] == '{':
			return true
		case line[0] == '[' && (inner[0] == ']' || numberLength(inner) > 0):
			return true
		case len(r.names) == 0 || slices.ContainsFunc(r.names, foundIn(line)):
			return false
		case first && len(r.names) == 1 && numberLength(line) == len(line):
			return true
		}
		first = false
	}
	return false
}

// foundIn returns a test of whether a line could hold a column's name.
func foundIn(line []byte) func(name string) bool {
	folded := fold(string(line))
	return func(name string) bool { return strings.Contains(folded, fold(name)) }
}

// isFence reports whether a line is the code fence around text copied from Markdown.
func isFence(line []byte) bool { return bytes.HasPrefix(line, []byte("```")) }
