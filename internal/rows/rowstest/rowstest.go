// Package rowstest writes out what a reader of rows gives, for tests to compare.
package rowstest

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"

	"example.com/gibbs/internal/rows"
)

// A Reader is that of messages or of files.
type Reader interface {
	Next() error
	Number(field int) (float64, error)
	Text(field int) ([]byte, error)
	Time(field int) (float64, error)
	Value(field int) (any, error)
}

// Field reads a field as its name asks: t… as a time, k… as text, v… as any value, else as a number.
func Field(r Reader, names []string, i int) (any, error) {
	switch names[i][0] {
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

var kindNames = map[error]string{rows.ErrMissing: "missing", rows.ErrValue: "value", rows.ErrSyntax: "syntax", rows.ErrLimit: "limit"}

// describe gives the current row's values, or the kind and line of what is wrong with it.
func describe(r Reader, names []string, err error) (text string, final bool) {
	var values []string
	for i := 0; err == nil && i < len(names); i++ {
		var value any
		value, err = Field(r, names, i)
		values = append(values, fmt.Sprint(value))
	}
	if err == nil {
		return strings.Join(values, " "), false
	}
	if bad, ok := errors.AsType[*rows.Error](err); ok {
		for kind, name := range kindNames {
			if errors.Is(bad, kind) {
				return fmt.Sprintf("%s@%d", name, bad.Line), false
			}
		}
	}
	return "STOP " + err.Error(), true
}

// Transcript describes every row, with | between them.
func Transcript(r Reader, names []string) string {
	var all []string
	for {
		err := r.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		text, final := describe(r, names, err)
		if all = append(all, text); final {
			break
		}
	}
	return strings.Join(all, " | ")
}

// Message returns the transcript of a message. Spaces part the names.
func Message(message, names string) string {
	r := rows.NewMessageReader(strings.Fields(names))
	r.Reset([]byte(message))
	return Transcript(r, r.Names)
}

// Sample makes a file of normal draws in columns x0, x1, …
func Sample(format, verb string, columns, count int) (data []byte, names []string) {
	rng := rand.New(rand.NewPCG(1, 2))
	for j := range columns {
		names = append(names, fmt.Sprint("x", j))
	}
	if format == "csv" {
		data = fmt.Appendln(nil, strings.Join(names, ","))
	}
	cells := make([]string, columns)
	for i := range count {
		for j, name := range names {
			if cells[j] = fmt.Sprintf(verb, rng.NormFloat64()); format != "csv" {
				cells[j] = fmt.Sprintf("%q:%s", name, cells[j])
			}
		}
		line := strings.Join(cells, ",")
		if format == "varied-json" && i%2 == 0 {
			line += `,"extra":1`
		}
		if format != "csv" {
			line = "{" + line + "}"
		}
		data = fmt.Appendln(data, line)
	}
	return data, names
}
