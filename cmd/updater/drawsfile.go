package main

import (
	"context"
	"crypto/sha256"
	"encoding/csv"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"

	"example.com/gibbs/particles"
)

// maxDrawCount is far more than a cloud has particles.
const maxDrawCount = 100_000

// writeDraws writes count equally weighted draws of each key to a CSV file. A model leaves the other models' parameters empty.
func writeDraws(ctx context.Context, path string, count int, fits []*fitting) (err error) {
	var parameters []string
	for _, f := range fits {
		parameters = union(parameters, f.Parameters)
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out := csv.NewWriter(file)
	defer func() {
		out.Flush()
		err = errors.Join(err, out.Error(), file.Close())
	}()
	header := []string{"model", "key", "draw"}
	for _, name := range parameters {
		for slices.Contains(header, name) {
			name += "_"
		}
		header = append(header, name)
	}
	_ = out.Write(header) // The writer keeps its first error.
	for _, f := range fits {
		if err := f.writeDraws(ctx, out, parameters, count); err != nil {
			return err
		}
	}
	return nil
}

func (f *fitting) writeDraws(ctx context.Context, out *csv.Writer, parameters []string, count int) error {
	record := make([]string, 3+len(parameters))
	var columns []int
	for _, name := range f.Parameters {
		columns = append(columns, 3+slices.Index(parameters, name))
	}
	for _, answer := range f.set.Answers() {
		theta, weights, err := f.set.Cloud(ctx, answer.Key)
		if err != nil {
			return err
		}
		cloud := particles.Snapshot{Theta: theta, Weights: weights}
		for i, draw := range cloud.Draws(f.generator(answer.Key), count) {
			record[0], record[1], record[2] = f.Name, answer.Key, strconv.Itoa(i)
			for j, x := range draw {
				record[columns[j]] = strconv.FormatFloat(x, 'g', -1, 64)
			}
			_ = out.Write(record)
		}
		if err := errors.Join(ctx.Err(), out.Error()); err != nil {
			return err
		}
	}
	return nil
}

// generator returns one of a key's own, so that keys' draws are independent, and the same in every run.
func (f *fitting) generator(key string) *rand.Rand {
	return rand.New(rand.NewChaCha8(sha256.Sum256(fmt.Appendf(nil, "%d %s %s", f.seed, f.Name, key))))
}
