package rows

import (
	"bytes"
	"errors"
	"io"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"
)

// nonFinite are the numbers that Python writes bare, though JSON has no such words.
var nonFinite = [][]byte{[]byte("NaN"), []byte("Infinity"), []byte("-Infinity")}

// nonFiniteLength returns the length of the one that starts b, or 0.
func nonFiniteLength(b []byte) int {
	for _, word := range nonFinite {
		if bytes.HasPrefix(b, word) {
			return len(word)
		}
	}
	return 0
}

// decodeLeniently is decode, with a second try for a row that fails at NaN or Infinity.
func (w *walker) decodeLeniently() (int, error) {
	length, err := w.decode(w.row)
	if offset := failedAt(err); offset >= 0 && offset < len(w.row) && bytes.IndexByte([]byte("NI-"), w.row[offset]) >= 0 {
		w.mended = appendMended(w.mended[:0], w.row)
		length, err = w.decode(w.mended)
	}
	if offset := failedAt(err); offset >= 0 && offset < len(w.row) {
		for _, word := range nonFinite {
			if bytes.HasPrefix(word, w.row[offset:]) {
				return 0, io.ErrUnexpectedEOF
			}
		}
	}
	return length, err
}

// failedAt returns the offset of a mistake in JSON, or -1.
func failedAt(err error) int {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return int(syntax.ByteOffset)
	}
	return -1
}

// appendMended appends the value that starts b, with a number of the same length in place of each that is not finite.
// It goes by brackets and quotes alone, and stops early at what can be no row, so that bad rows cost no more than their length.
func appendMended(dst, b []byte) []byte {
	const before, after = ":,[ \t\r\n", ",]} \t\r\n"
	depth, quoted := 0, false
	for i := 0; i < len(b); i++ {
		c := b[i]
		dst = append(dst, c)
		switch {
		case quoted && c == '\\' && i+1 < len(b):
			i++
			dst = append(dst, b[i])
		case c == '"':
			quoted = !quoted
		case quoted && !IsLineEnd(c):
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		case !quoted && (i == 0 || bytes.IndexByte([]byte(before), b[i-1]) >= 0):
			if n := nonFiniteLength(b[i:]); n > 0 && (i+n == len(b) || bytes.IndexByte([]byte(after), b[i+n]) >= 0) {
				dst = append(dst[:i], "111111111"[:n]...)
				i += n - 1
			}
		}
		if depth <= 0 || depth > MaxDepth+1 || quoted && IsLineEnd(c) {
			return append(dst, b[i+1:min(i+2, len(b))]...)
		}
	}
	return dst
}

// attributeStart matches the next item of an array up to its value, if it is an attribute
// as OpenTelemetry writes them: {"key": "http.route", "value": {"stringValue": "/cart"}}.
var attributeStart = regexp.MustCompile(`^\s*,?\s*\{\s*"key"\s*:\s*"(?:[^"\\]|\\.)*"\s*,\s*"value"\s*:\s*\{\s*"\w+Value"\s*:`)

// attribute reads such an item as if its key named a member. The key stays in the text of the shape, so only rows with the same keys match it.
func (w *walker) attribute() error {
	if w.decoder.StackDepth()+2 > MaxDepth {
		return errTooDeep
	}
	const tokens, keyToken = 6, 2 // Those of attributeStart.
	for i := range tokens {
		token, err := w.decoder.ReadToken()
		if err != nil {
			return err
		}
		if i == keyToken {
			w.path = append(w.path, token.String()...)
		}
	}
	if err := w.member(true); err != nil {
		return err
	}
	return w.skipMembers(w.skipMembers(nil))
}

// skipMembers reads to the end of the current object, unless err is set.
func (w *walker) skipMembers(err error) error {
	for err == nil && w.decoder.PeekKind() != '}' {
		if _, err = w.decoder.ReadValue(); err == nil {
			err = w.value(-1, false)
		}
	}
	return w.closeCompound(err)
}
