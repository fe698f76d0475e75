package main

import (
	"cmp"
	"context"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"

	"example.com/gibbs/cmd/updater/internal/files"
	"example.com/gibbs/internal/rows"
	"example.com/gibbs/model"
)

// A rowAnswer is the prediction for one row of a file, or else why it has none.
type rowAnswer struct {
	Row int `json:"row"`
	*model.Prediction
	Error string `json:"error,omitempty"`
}

// A rowAsker asks for a prediction at each row of a file.
type rowAsker struct {
	*session
	model   string
	query   model.Query
	in      *input
	encoder *files.Encoder
	read    func() (key string, err error)
}

// predictRows prints one line for each row, even one that has no answer, so that the two files line up.
func (c *predictCmd) predictRows(ctx context.Context) error {
	name, key := splitTarget(c.Target)
	s, err := c.dial(ctx, name)
	if err != nil {
		return err
	}
	defer s.close()
	a := rowAsker{session: s, model: name, query: model.Query{Kind: model.KindPredict, Key: key, Draw: c.Draw}}
	if c.Draw {
		a.query.Seed = new(rand.Uint64())
	}
	if err := a.open(ctx, c.inputFlags, c.Rows); err != nil {
		return err
	}
	defer a.in.Close()
	write := json.NewEncoder(os.Stdout).Encode
	sheet := predictionSheet{csv.NewWriter(os.Stdout)}
	var failed tally
	var flags []string
	for {
		answer, err := a.next(ctx)
		if errors.Is(err, io.EOF) {
			break
		} else if _, badRow := errors.AsType[*rows.Error](err); badRow {
			failed = tally{failed.count + 1, cmp.Or(failed.first, err)}
			answer.Error = err.Error()
		} else if err != nil {
			return a.in.named(err)
		} else {
			flags = union(flags, answer.Flags)
		}
		if c.JSON {
			err = write(answer)
		} else {
			err = sheet.write(answer)
		}
		if err != nil {
			return err
		}
	}
	a.in.bar.Close()
	warnOf(flags)
	switch {
	case a.in.Row() == 0:
		return a.in.named(errors.New("it has no rows"))
	case failed.count == a.in.Row():
		return a.in.named(fmt.Errorf("no row has an answer; the first is at %w", failed.first))
	case failed.count > 0:
		fmt.Fprintf(os.Stderr, "%s: no answer for %s; the first is at %v\n", name, plural(failed.count, "row"), failed.first)
	}
	return nil
}

func (a *rowAsker) open(ctx context.Context, flags inputFlags, path string) (err error) {
	var about model.Overview
	if _, err := a.ask(ctx, a.model, model.Query{Kind: model.KindModel}, &about); err != nil {
		return err
	}
	fields := about.Fields
	if about.Spec != nil { // A derived feature may be given in place of its sources.
		fields = union(fields, slices.Sorted(maps.Keys(about.Spec.Derive)))
	}
	if a.in, err = flags.open(ctx, path, fields); err != nil {
		return err
	}
	a.in.bar.Close() // The answers show the progress.
	a.encoder, a.read = files.NewEncoder(a.in.Reader), func() (string, error) { return "", nil }
	if about.Spec != nil {
		a.read, err = about.Spec.KeyFinder(a.encoder)
	}
	return err
}

// next answers for the next row. A [*rows.Error] spoils only that row.
func (a *rowAsker) next(ctx context.Context) (rowAnswer, error) {
	err := a.in.Next()
	answer, query := rowAnswer{Row: a.in.Row()}, a.query
	if err != nil {
		return answer, err
	}
	key, err := a.read()
	if _, badRow := errors.AsType[*rows.Error](err); err != nil && (!badRow || query.Key == "") {
		return answer, err
	}
	query.Key = cmp.Or(query.Key, key)
	if query.Row, err = a.encoder.AppendJSON(nil); err != nil {
		return answer, err
	}
	var prediction model.Prediction
	if _, err := a.ask(ctx, a.model, query, &prediction); err != nil {
		if code := model.AsError(err).Code; code == model.CodeBadRequest || code == model.CodeUnknownKey {
			err = a.in.Reject(-1, err)
		}
		return answer, err
	}
	answer.Prediction = &prediction
	return answer, nil
}

// A predictionSheet writes answers as CSV. What does not apply is left empty.
type predictionSheet struct{ *csv.Writer }

var predictionColumns = []string{"row", "key", "mean", "sd", "q05", "q50", "q95", "next_q05", "next_q50", "next_q95", "surprise", "draw", "unseen", "error"}

func (s predictionSheet) write(a rowAnswer) error {
	if a.Row == 1 {
		_ = s.Write(predictionColumns) // The writer keeps its first error.
	}
	record := make([]string, len(predictionColumns))
	if p := a.Prediction; p != nil {
		fitted, next := p.Fitted, cmp.Or(p.Next, &model.Next{})
		record[1], record[len(record)-2] = p.Key, strings.Join(p.Unseen, " ")
		for j, x := range []*float64{&fitted.Mean, &fitted.SD, &fitted.Q05, &fitted.Q50, &fitted.Q95, next.Q05, next.Q50, next.Q95, (*float64)(p.Surprise), (*float64)(p.Draw)} {
			if x != nil {
				record[2+j] = strconv.FormatFloat(*x, 'g', -1, 64)
			}
		}
	}
	record[0], record[len(record)-1] = strconv.Itoa(a.Row), a.Error
	_ = s.Write(record)
	s.Flush()
	return s.Error()
}
