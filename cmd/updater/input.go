package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"

	"example.com/gibbs/cmd/updater/internal/files"
)

// inputFlags settle what a table leaves open.
type inputFlags struct {
	Separator  string       `group:"Tables:" enum:"auto,comma,semicolon,tab,pipe,space" default:"auto" help:"What parts the cells: ${enum}."`
	Decimal    string       `group:"Tables:" enum:"auto,point,comma" default:"auto" help:"The decimal mark: ${enum}."`
	Dates      string       `group:"Tables:" enum:"auto,dmy,mdy,ymd,serial,seconds" default:"auto" help:"How times are written: ${enum}."`
	Encoding   textEncoding `group:"Tables:" placeholder:"NAME" help:"The encoding of a file that is not UTF-8 or UTF-16, such as windows-1252 or shift_jis."`
	KeepTotals bool         `group:"Tables:" help:"Take every row for an observation, even one that looks like a total."`
}

// A textEncoding is a flag that names one.
type textEncoding struct{ encoding.Encoding }

func (e *textEncoding) UnmarshalText(name []byte) (err error) {
	if e.Encoding, err = htmlindex.Get(string(name)); err != nil {
		return fmt.Errorf("%q is no known encoding; try windows-1252, latin2, shift_jis, gbk or utf-16le", name)
	}
	return nil
}

func (f inputFlags) options() files.Options {
	marks := map[string]string{"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " ", "point": "."}
	return files.Options{
		Separator: marks[f.Separator], Decimal: marks[f.Decimal], Dates: strings.TrimPrefix(f.Dates, "auto"),
		Encoding: f.Encoding.Encoding, KeepTotals: f.KeepTotals,
	}
}

// An input is an open file of rows, with a progress bar.
type input struct {
	*files.Reader
	name string // For messages.
	file *os.File
	bar  *progress
}

// open reads these fields from a file, or from standard input if path is "-".
func (f inputFlags) open(ctx context.Context, path string, names []string) (*input, error) {
	return openInput(ctx, path, names, f.options())
}

func openInput(ctx context.Context, path string, names []string, options files.Options) (_ *input, err error) {
	in := &input{name: "standard input", file: os.Stdin}
	if path != "-" {
		in.name = path
		if in.file, err = os.Open(path); err != nil {
			return nil, err
		}
	}
	var src io.Reader = in.file
	size := int64(-1)
	if info, err := in.file.Stat(); err == nil && info.Mode().IsRegular() {
		size = info.Size()
	} else {
		src = interruptible(ctx, src)
	}
	in.bar = newProgress("reading", size, true)
	if in.Reader, err = files.Open(watchedReader{ctx, src, in.bar}, names, options); err != nil {
		in.Close()
		return nil, in.named(err)
	}
	return in, nil
}

// named puts the file's name before an error.
func (in *input) named(err error) error { return fmt.Errorf("%s: %w", in.name, err) }

func (in *input) Close() {
	in.bar.Close()
	in.file.Close()
}

// A watchedReader moves a progress bar, and stops with its context.
type watchedReader struct {
	ctx context.Context
	src io.Reader
	bar *progress
}

func (w watchedReader) Read(p []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := w.src.Read(p)
	w.bar.Add(n)
	return n, err
}

// interruptible lets a context end the wait on a silent pipe or terminal.
func interruptible(ctx context.Context, src io.Reader) io.Reader {
	r, w := io.Pipe()
	context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
	go func() {
		_, err := io.Copy(w, src)
		w.CloseWithError(err)
	}()
	return r
}
