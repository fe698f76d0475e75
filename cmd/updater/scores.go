package main

import (
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"sync"

	"example.com/gibbs/model"
)

// scoreLot is the number of rows whose scores wait to be put in order.
const scoreLot = 1 << 17

// A scoreSheet writes each row's score to a CSV file. Keys are learnt side by side, so it gathers
// the scores of a lot of rows, and writes them in the order of the input. A nil sheet does nothing.
type scoreSheet struct {
	file *os.File
	csv  *csv.Writer

	lines    []int // Of each row in the lot,
	firstRow int   // which begins at this row,
	skipped  int   // after so many others on the same line.

	mu     sync.Mutex
	scores []modelScore
}

type modelScore struct {
	model string
	model.RowScore
}

// newScoreSheet returns nil for no path. It says which models have no scores, and fails if that is all of them.
func newScoreSheet(path string, specs []model.Spec) (*scoreSheet, error) {
	if path == "" {
		return nil, nil
	}
	unscored := slices.DeleteFunc(slices.Clone(specs), func(s model.Spec) bool {
		d, _ := s.Describe() // The config has been checked.
		return d.Scores
	})
	const needs = "a loss with a fitted value, and no categories"
	if len(unscored) == len(specs) {
		return nil, usagef("--scores needs a model that has %s", needs)
	}
	for _, s := range unscored {
		fmt.Fprintf(os.Stderr, "model %s is left out of --scores, which needs %s\n", s.Name, needs)
	}
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	sheet := &scoreSheet{file: file, csv: csv.NewWriter(file), firstRow: 1}
	return sheet, sheet.csv.Write([]string{"model", "key", "row", "fitted", "q05", "q95", "surprise"})
}

// options returns those that send a model's scores to the sheet.
func (s *scoreSheet) options(name string) []model.Option {
	if s == nil {
		return nil
	}
	return []model.Option{model.OnScore(func(score model.RowScore) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.scores = append(s.scores, modelScore{name, score})
	})}
}

// noteRow is told the line of each row that the models have been given.
func (s *scoreSheet) noteRow(ctx context.Context, line int, fits []*fitting) error {
	if s == nil {
		return nil
	}
	if s.lines = append(s.lines, line); len(s.lines) < scoreLot {
		return nil
	}
	return s.write(ctx, fits)
}

// row returns the number of a score's row in the file.
func (s *scoreSheet) row(score modelScore) int {
	i, _ := slices.BinarySearch(s.lines, int(score.Position))
	if i == 0 {
		i -= s.skipped
	}
	return s.firstRow + i + int(score.Sequence)
}

func (s *scoreSheet) write(ctx context.Context, fits []*fitting) error {
	for _, f := range fits {
		if err := f.flush(ctx); err != nil {
			return err
		}
	}
	slices.SortStableFunc(s.scores, func(a, b modelScore) int {
		return cmp.Or(cmp.Compare(a.Position, b.Position), cmp.Compare(a.Sequence, b.Sequence), cmp.Compare(a.model, b.model))
	})
	for _, score := range s.scores {
		record := []string{score.model, score.Key, strconv.Itoa(s.row(score)), "", "", "", ""}
		for j, x := range []float64{score.Fitted, score.Q05, score.Q95, score.Surprise} {
			if !math.IsNaN(x) {
				record[3+j] = strconv.FormatFloat(x, 'g', -1, 64)
			}
		}
		if err := s.csv.Write(record); err != nil {
			return err
		}
	}
	if n := len(s.lines); n > 0 { // The last row stays, in case the next is on its line.
		first, _ := slices.BinarySearch(s.lines, s.lines[n-1])
		if first > 0 {
			s.skipped = 0
		}
		s.lines, s.firstRow, s.skipped = append(s.lines[:0], s.lines[n-1]), s.firstRow+n-1, s.skipped+n-1-first
	}
	s.scores = s.scores[:0]
	s.csv.Flush()
	return s.csv.Error()
}

// finish writes the last scores, and closes the file.
func (s *scoreSheet) finish(ctx context.Context, fits []*fitting) error {
	if s == nil {
		return nil
	}
	return errors.Join(s.write(ctx, fits), s.file.Close())
}
