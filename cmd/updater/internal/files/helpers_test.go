package files

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"example.com/gibbs/internal/rows/rowstest"
)

func readStream(src io.Reader, names string, options Options) string {
	r, err := Open(src, strings.Fields(names), options)
	if err == nil {
		err = r.Require(strings.Fields(names)...)
	}
	if err != nil {
		return "STOP " + err.Error()
	}
	return rowstest.Transcript(r, r.Names)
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

// endless repeats a byte for ever.
type endless byte

func (e endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(e)
	}
	return len(p), nil
}

func openEncoder(src io.Reader, names []string, options Options) (*Encoder, error) {
	r, err := Open(src, names, options)
	if err != nil {
		return nil, err
	}
	return NewEncoder(r), nil
}
