package rows

import (
	"bytes"
	"errors"
	"io"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// maxFound caps the fields that StreamOptions.All adds, and the length of their names.
const maxFound = 1024

// A walker reads the wanted fields out of one JSON value.
type walker struct {
	r       *Cursor
	in      *Window
	single  bool // Just one field was asked for, so a bare value is that field.
	all     bool // Every other field is added to the cursor as it is found.
	index   map[string]int
	parents map[string]bool // The paths that lead to a name, each with its last dot.
	longest int             // Of the names; no longer path is looked up.

	source   bytes.Buffer
	decoder  jsontext.Decoder
	row      []byte
	mended   []byte // The row, with digits in place of NaN and Infinity.
	path     []byte
	unquoted []byte
	shapes   [8]shape // Of the rows last decoded.
	oldest   int
	shape    *shape // Of the current row.
}

func (w *walker) init(r *Cursor, in *Window, all bool) {
	w.r, w.in, w.all, w.index, w.shape = r, in, all, map[string]int{}, &w.shapes[0]
	w.parents = map[string]bool{}
	for field, name := range r.Names {
		w.index[name] = field
		w.longest = max(w.longest, len(name))
		for i := range len(name) {
			if name[i] == '.' {
				w.parents[name[:i+1]] = true
			}
		}
	}
	w.single = len(r.Names) == 1
	if all {
		w.longest = maxFound
	}
}

// read fills the cursor's cells from the value that starts its window, and returns the value's length.
func (w *walker) read() (int, error) {
	in := w.in
	for {
		w.row = in.Rest()[:min(len(in.Rest()), MaxRowBytes+1)]
		length := w.match()
		var err error
		if length == 0 {
			length, err = w.decodeLeniently()
		}
		cutShort := length == len(w.row) || errors.Is(err, io.ErrUnexpectedEOF)
		switch {
		case length > MaxRowBytes || cutShort && len(w.row) > MaxRowBytes:
			return 0, ErrTooLarge
		case cutShort && in.more():
			if len(w.row) > 16<<10 {
				in.Has(2 * len(w.row)) // Doubling keeps the retries linear.
			}
		case err == nil:
			return length, nil
		case cutShort:
			return 0, Faultf(ErrSyntax, "not JSON: the row is cut short")
		default:
			if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
				err = notJSON(syntax.Err, syntax.ByteOffset)
				if c, size := utf8.DecodeRune(w.row[syntax.ByteOffset:]); c == utf8.RuneError && size == 1 {
					err = ErrEncoding
				}
			}
			return 0, err
		}
	}
}

// match tries the known shapes on the row, starting with that of the row before.
func (w *walker) match() (length int) {
	length = w.shape.match(w.r.Cells, w.row)
	for i := 0; length == 0 && i < len(w.shapes); i++ {
		if other := &w.shapes[i]; other != w.shape && other.ready {
			clear(w.r.Cells)
			if length = other.match(w.r.Cells, w.row); length > 0 {
				w.shape = other
			}
		}
	}
	return length
}

// decode validates the row, or a mended copy of it, with jsontext, and keeps its shape.
func (w *walker) decode(row []byte) (length int, err error) {
	clear(w.r.Cells)
	w.source = *bytes.NewBuffer(row)
	w.decoder.Reset(&w.source)
	w.path, w.unquoted = w.path[:0], w.unquoted[:0]
	w.shape = &w.shapes[w.oldest]
	w.shape.reset()

	switch kind := w.decoder.PeekKind(); {
	case kind == '{':
		err = w.object(true)
	case kind == '[':
		err = Faultf(ErrSyntax, "the row is an array, want an object")
	case w.single:
		err = w.value(0, false)
	default:
		if err = w.value(-1, false); err == nil {
			err = Faultf(ErrSyntax, "the row is a bare value, want an object with %s", List(w.r.Names, ", "))
		}
	}
	if err != nil {
		w.shape.reset()
		return 0, err
	}
	length = int(w.decoder.InputOffset())
	w.shape.finish(w.row[:length])
	w.oldest = (w.oldest + 1) % len(w.shapes)
	return length, nil
}

// value reads the next value into a field, or into none if that is -1. If it is named, w.path leads to it.
func (w *walker) value(field int, named bool) error {
	kind := w.decoder.PeekKind()
	if kind == '{' || kind == '[' {
		if field >= 0 {
			w.r.Cells[field].Kind = Compound
			w.shape.unfit = true
		}
		if w.decoder.StackDepth() == MaxDepth {
			return errTooDeep
		}
		if w.path = append(w.path, '.'); kind == '[' {
			return w.array(named && (w.all || w.parents[string(w.path)]))
		}
		return w.object(named)
	}
	text, err := w.decoder.ReadValue()
	if err != nil {
		return err
	}
	end := int(w.decoder.InputOffset())
	w.shape.addValue(w.row, end-len(text), end, field)
	if text = w.row[end-len(text) : end]; field >= 0 && kind != 'n' && string(text) != "NaN" {
		if kind == '"' {
			text = w.unquote(text)
		}
		w.r.Cells[field] = Cell{Text: text, Kind: Spelt}
	}
	return nil
}

func (w *walker) object(named bool) error {
	_, err := w.decoder.ReadToken()
	for prefix := len(w.path); err == nil && w.decoder.PeekKind() != '}'; {
		var name jsontext.Value
		if name, err = w.decoder.ReadValue(); err != nil {
			break
		}
		w.path = append(w.path[:prefix], w.unquote(name)...)
		err = w.member(named)
	}
	return w.closeCompound(err)
}

// member reads the next value. If it is named, w.path leads to it.
func (w *walker) member(named bool) error {
	field, reachable := -1, named && len(w.path) <= w.longest
	if reachable {
		field = w.lookUp()
	}
	if field >= 0 && w.shape.fills(field) {
		return Faultf(ErrSyntax, "the row has the field %s twice", w.r.Names[field])
	}
	return w.value(field, reachable)
}

// array reads a list. If it is named, its items may be attributes.
func (w *walker) array(named bool) error {
	_, err := w.decoder.ReadToken()
	for prefix := len(w.path); err == nil && w.decoder.PeekKind() != ']'; {
		if named && attributeStart.Match(w.row[w.decoder.InputOffset():]) {
			w.path = w.path[:prefix]
			err = w.attribute()
		} else {
			err = w.value(-1, false)
		}
	}
	return w.closeCompound(err)
}

func (w *walker) closeCompound(err error) error {
	if err == nil {
		_, err = w.decoder.ReadToken()
	}
	return err
}

// lookUp returns the field at w.path, or -1.
func (w *walker) lookUp() int {
	if field, ok := w.index[string(w.path)]; ok {
		return field
	}
	r := w.r
	if kind := w.decoder.PeekKind(); !w.all || len(r.Names) >= maxFound || kind == '{' || kind == '[' {
		return -1
	}
	field := r.AddField(string(w.path))
	w.index[string(w.path)] = field
	return field
}

// unquote returns the text of a valid JSON string, good until the next row.
func (w *walker) unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	start := len(w.unquoted)
	w.unquoted, _ = jsontext.AppendUnquote(w.unquoted, quoted)
	return w.unquoted[start:]
}
