package main

import (
	"bytes"
	"cmp"
	"context"
	"os"
	"slices"

	"example.com/gibbs/cmd/updater/internal/plot"
	"example.com/gibbs/model"
)

// trace adds the current answers to the trails.
func (f *fitting) trace(ctx context.Context) error {
	if err := f.flush(ctx); err != nil {
		return err
	}
	for _, answer := range f.set.Answers() {
		if answer.N > 0 {
			f.trails[answer.Key] = f.trails[answer.Key].Add(&answer.KeyState)
		}
	}
	return nil
}

// figure gathers what the plot shows of the keys with the most rows.
func (f *fitting) figure(ctx context.Context) (plot.Model, error) {
	if err := f.trace(ctx); err != nil {
		return plot.Model{}, err
	}
	figure := plot.Model{Name: f.Name, Keys: len(f.trails)}
	answers := slices.Clone(f.set.Answers())
	slices.SortStableFunc(answers, func(a, b *model.Posterior) int { return cmp.Compare(b.N, a.N) })
	for _, answer := range answers[:min(len(f.trails), plot.MaxKeys)] {
		theta, weights, err := f.set.Cloud(ctx, answer.Key)
		if err != nil {
			return figure, err
		}
		figure.Shown = append(figure.Shown, plot.Posterior{
			State: &answer.KeyState, Trail: f.trails[answer.Key], Theta: theta, Weights: weights,
		})
	}
	return figure, nil
}

func writePlot(ctx context.Context, path string, fits []*fitting) error {
	var figures []plot.Model
	for _, f := range fits {
		figure, err := f.figure(ctx)
		if err != nil {
			return err
		}
		figures = append(figures, figure)
	}
	var svg bytes.Buffer
	if err := plot.SVG(&svg, figures); err != nil {
		return err
	}
	return os.WriteFile(path, svg.Bytes(), 0o666)
}
