package rows

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

// field reads a field as its name asks: t… as a time, k… as text, v… as any value, else as a number.
func field(r *Reader, i int) (any, error) {
	switch r.Columns()[i][0] {
	case 't':
		return r.Time(i)
	case 'k':
		text, err := r.Text(i)
		return string(text), err
	case 'v':
		return r.Value(i)
	}
	return r.Number(i)
}

var kindNames = map[error]string{ErrMissing: "missing", ErrValue: "value", ErrSyntax: "syntax", ErrLimit: "limit"}

// describe gives the current row's values, or the kind and line of what is wrong with it.
func describe(r *Reader, err error) (text string, final bool) {
	var values []string
	for i := 0; err == nil && i < len(r.Columns()); i++ {
		var value any
		value, err = field(r, i)
		values = append(values, fmt.Sprint(value))
	}
	if err == nil {
		return strings.Join(values, " "), false
	}
	if bad, ok := errors.AsType[*Error](err); ok {
		for kind, name := range kindNames {
			if errors.Is(bad, kind) {
				return fmt.Sprintf("%s@%d", name, bad.Line), false
			}
		}
	}
	return "STOP " + err.Error(), true
}

// transcript describes every row, with | between them.
func transcript(r *Reader) string {
	var all []string
	for {
		err := r.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		text, final := describe(r, err)
		if all = append(all, text); final {
			break
		}
	}
	return strings.Join(all, " | ")
}

func readStream(src io.Reader, names string, options Options) string {
	r, err := Open(src, strings.Fields(names), options)
	if err == nil {
		err = r.Require(strings.Fields(names)...)
	}
	if err != nil {
		return "STOP " + err.Error()
	}
	return transcript(r)
}

// readFile is the transcript of a file, which must not depend on how its bytes arrive.
// A byte at a time also keeps it off the fast paths, so this compares them with the general ones.
func readFile(t testing.TB, content, names string, options Options) string {
	t.Helper()
	whole := readStream(strings.NewReader(content), names, options)
	if dripped := readStream(iotest.OneByteReader(strings.NewReader(content)), names, options); dripped != whole {
		t.Fatalf("%q\nat once:      %s\nbyte by byte: %s", content, whole, dripped)
	}
	return whole
}

func readMessage(message, names string) string {
	r := NewMessageReader(strings.Fields(names))
	r.Reset([]byte(message))
	return transcript(r)
}

// endless repeats a byte for ever.
type endless byte

func (e endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(e)
	}
	return len(p), nil
}
