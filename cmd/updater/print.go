package main

import (
	"io"
	"text/tabwriter"
)

// newTable aligns tab-separated cells when it is flushed.
func newTable(w io.Writer) *tabwriter.Writer {
	return tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
}
