package files

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"io"

	"example.com/gibbs/internal/rows"
)

// readRecord consumes one record into t.record, or nothing if it is bad.
func (t *table) readRecord() error {
	in := t.in
	line, next := in.LineAt(0)
	if len(line) > rows.MaxRowBytes {
		return rows.ErrTooLarge
	}
	var simple bool
	lines := 1
	if t.record, simple = split(t.record[:0], line, t.separator); !simple {
		var err error
		if t.record, next, err = t.quoted.read(t.record[:0], in, t.separator); err != nil {
			return err
		}
		line = bytes.TrimRight(in.Rest()[:next], "\r\n")
		lines += bytes.Count(line, []byte("\n"))
	}
	t.r.Raw = line
	if t.header != nil {
		t.record = t.unaligned(t.record)
	}
	in.Advance(next, lines)
	return nil
}

// split appends the cells of a line to record, and reports whether [cut] could read them all.
// It is no faster than encoding/csv. It is here because it reads one line without consuming
// it, under any separator, and allows what people type: 5" disk, or a space after a quote.
func split(record [][]byte, line []byte, separator int) ([][]byte, bool) {
	if separator == ' ' && bytes.IndexByte(line, '\t') >= 0 {
		line = bytes.ReplaceAll(line, []byte("\t"), []byte(" "))
	}
	for {
		text, length := cut(line, separator)
		if length < 0 {
			return record, false
		}
		if record = append(record, text); length == len(line) || rows.IsLineEnd(line[length]) {
			return record, true
		}
		line = line[length+1:]
	}
}

// cut returns the first cell of b, trimmed, and its length up to the separator or line end.
// The length is -1 for a quoted cell that holds a quote or a line end.
func cut(b []byte, separator int) (text []byte, length int) {
	ends := func(i int) bool { return i == len(b) || int(b[i]) == separator || rows.IsLineEnd(b[i]) }
	i := 0
	for !ends(i) && b[i] == ' ' {
		i++
	}
	if ends(i) || b[i] != '"' {
		for i += rows.PlainLength(b[i:], byte(separator), 0); !ends(i); {
			i++
		}
		return rows.Trim(b[:i]), i
	}
	start := i + 1
	for i = start + rows.PlainLength(b[start:], '"', 0); i < len(b) && b[i] != '"' && !rows.IsLineEnd(b[i]); {
		i++
	}
	if i == len(b) || b[i] != '"' {
		return nil, -1
	}
	text = rows.Trim(b[start:i])
	for i++; !ends(i); i++ {
		if b[i] != ' ' {
			return nil, -1
		}
	}
	return text, i
}

// quotedRecords hands the records that cut leaves to encoding/csv.
type quotedRecords struct {
	ahead    lookahead
	buffered *bufio.Reader
}

// read appends the cells of the next record, and returns its length without consuming it.
func (q *quotedRecords) read(record [][]byte, in *rows.Window, separator int) ([][]byte, int, error) {
	if q.buffered == nil {
		q.buffered = bufio.NewReader(nil)
	}
	q.ahead = lookahead{in: in}
	q.buffered.Reset(&q.ahead)
	reader := csv.NewReader(q.buffered)
	if separator != noMark {
		reader.Comma = rune(separator)
	}
	reader.TrimLeadingSpace = separator != '\t'
	texts, err := reader.Read()
	if errors.Is(err, rows.ErrLimit) || reader.InputOffset() > rows.MaxRowBytes+2 {
		return record, 0, rows.Faultf(rows.ErrLimit, "%v; is a quote left open?", rows.ErrTooLarge)
	} else if err != nil {
		return record, 0, rows.Faultf(rows.ErrSyntax, `a quote is left open or out of place; write "" for a quote inside quotes`)
	}
	for _, text := range texts {
		record = append(record, bytes.TrimSpace([]byte(text)))
	}
	return record, int(reader.InputOffset()), nil
}

// A lookahead reads a window line by line without consuming it. A lone CR becomes the LF that encoding/csv knows.
type lookahead struct {
	in           *rows.Window
	offset, next int // Of the next byte, and of the next line.
}

func (l *lookahead) Read(p []byte) (int, error) {
	if l.offset == l.next {
		if l.offset > rows.MaxRowBytes {
			return 0, rows.ErrTooLarge
		}
		if _, l.next = l.in.LineAt(l.offset); l.offset == l.next {
			return 0, io.EOF
		}
	}
	n := copy(p, l.in.Rest()[l.offset:l.next])
	if l.offset += n; l.offset == l.next && p[n-1] == '\r' {
		p[n-1] = '\n'
	}
	return n, nil
}
