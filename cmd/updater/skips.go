package main

import (
	"errors"
	"fmt"
	"os"

	"example.com/gibbs/internal/rows"
)

// skips counts the rows that a command passes over.
type skips struct {
	skipBad      bool
	missing, bad tally
}

type tally struct {
	count int
	first error
}

// add counts a row with a missing value, or under skipBad any bad row. It returns every other error.
func (s *skips) add(err error) error {
	kind := &s.bad
	switch _, badRow := errors.AsType[*rows.Error](err); {
	case !badRow:
		return err
	case errors.Is(err, rows.ErrMissing):
		kind = &s.missing
	case !s.skipBad && errors.Is(err, rows.ErrLabel), !s.skipBad && errors.Is(err, rows.ErrEncoding):
		return err // To skip these would drop a whole class, or every name with an accent.
	case !s.skipBad:
		return fmt.Errorf("%w (--skip-bad passes over such rows)", err)
	}
	if kind.count++; kind.first == nil {
		kind.first = err
	}
	return nil
}

// report prints the counts, if any, on standard error.
func (s *skips) report(label string) {
	if s.missing.count > 0 {
		fmt.Fprintf(os.Stderr, "%s: skipped %s with a missing value; the first is at %v\n", label, plural(s.missing.count, "row"), s.missing.first)
	}
	if s.bad.count > 0 {
		fmt.Fprintf(os.Stderr, "%s: skipped %s; the first is at %v\n", label, plural(s.bad.count, "bad row"), s.bad.first)
	}
}
