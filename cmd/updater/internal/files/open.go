// Package files reads rows from files as people and spreadsheets save them. It works out
// the compression, the encoding, the format, and a table's header, separator, decimal mark
// and dates. Where a file could be read in two ways it stops and says so.
package files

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

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"example.com/gibbs/internal/rows"
)

const bufferBytes = 128 << 10

// Options settle what a table leaves open. Whatever is left empty is worked out from the file.
type Options struct {
	Separator  string            // One character.
	Decimal    string            // "." or ",".
	Dates      string            // "dmy", "mdy", "ymd", "serial" (a spreadsheet's days) or "seconds".
	Encoding   encoding.Encoding // Of any file. Nil means UTF-8. A byte-order mark overrides it.
	KeepTotals bool              // Take rows that look like totals for observations.
	All        bool              // Read every other field too, after those named. No names implies it.
	Lenient    bool              // With All, leave out a column whose name is repeated or is not UTF-8.
}

// Open returns a Reader of these fields in a table, a JSON array or JSON Lines,
// which may be gzipped and may have a byte-order mark. It streams src.
func Open(src io.Reader, names []string, options Options) (*Reader, error) {
	text, err := decode(src, options.Encoding)
	if err != nil {
		return nil, err
	}
	in, all := rows.NewWindow(text), options.All || len(names) == 0
	if holdsJSON(in, names) {
		json := rows.NewStreamReader(in, names, rows.StreamOptions{All: all, Ignore: isRemark})
		return &Reader{Cursor: json.Cursor, json: json}, nil
	}
	options.All = all
	t, err := newTable(in, names, options)
	if err != nil {
		return nil, cmp.Or(in.Err, err)
	}
	return &Reader{Cursor: t.r, table: t}, nil
}

// decode undoes gzip and the encoding.
func decode(src io.Reader, enc encoding.Encoding) (io.Reader, error) {
	buffered := bufio.NewReaderSize(src, bufferBytes)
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
	if enc != nil {
		return transform.NewReader(src, unicode.BOMOverride(enc.NewDecoder())), nil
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
func holdsJSON(in *rows.Window, names []string) bool {
	first, titled := true, false
	for _, line := range in.Lines(headerLines) {
		if line = bytes.TrimSpace(line); len(line) == 0 || isFence(line) {
			continue
		}
		inner := bytes.TrimLeft(line, "[ \t")
		switch {
		case len(inner) == 0 || inner[0] == '{':
			return true
		case line[0] == '[' && (inner[0] == ']' || rows.NumberLength(inner) > 0):
			return true
		case line[0] == '#':
			titled = titled || slices.ContainsFunc(names, foundIn(line)) // NumPy writes a header so.
			continue
		case titled || len(names) == 0 || slices.ContainsFunc(names, foundIn(line)):
			return false
		case first && len(names) == 1 && rows.NumberLength(line) == len(line):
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

// isRemark reports whether a line between rows of JSON is meant for people.
func isRemark(line []byte) bool { return isFence(line) || bytes.HasPrefix(line, []byte("#")) }
