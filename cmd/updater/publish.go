package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"example.com/gibbs/cmd/updater/internal/files"
	"example.com/gibbs/model"
	"example.com/gibbs/stream"
)

func init() { register("publish", "Send a file's rows to the running service.", &publishCmd{}) }

// flushEvery bounds how long a row waits for its batch to fill.
const flushEvery = 100 * time.Millisecond

type publishCmd struct {
	Target  string  `arg:"" name:"model[.key]" help:"The model, and the key unless the rows hold it."`
	File    string  `arg:"" predictor:"file" help:"CSV, JSON or JSON Lines, gzipped or not; - is standard input."`
	Rate    float64 `placeholder:"ROWS" help:"Send at most this many rows a second."`
	SkipBad bool    `help:"Skip and count bad rows. Rows with a missing value always are."`
	inputFlags
	clientFlags
}

func (*publishCmd) Help() string {
	return `Rows go in order, in acknowledged batches. A file is checked to its end before anything is sent, so a bad row never leaves it half published.

Examples:

  updater publish latency.eu requests.csv
  tail -f requests.jsonl | updater publish checkout - --skip-bad`
}

func (c *publishCmd) Validate() error {
	if !(c.Rate >= 0) {
		return errors.New("--rate must be a positive number of rows a second")
	}
	return nil
}

// A destination is where rows go, and what they must hold.
type destination struct {
	model.Overview
	subject string
	key     string        // That is in the subject.
	fields  []string      // Of every model that reads the subject.
	others  []*model.Spec // Of the other models that do.
	fits    func(row []byte) error
}

// routesRows reports whether a row's subject depends on the key that it holds.
func (to *destination) routesRows() bool { return to.PartitionStreams && len(to.Key) > 0 }

func (c *publishCmd) Run(ctx context.Context) error {
	s, err := c.dial()
	if err != nil {
		return err
	}
	defer s.close()
	to, err := c.destination(ctx, s)
	if err != nil {
		return err
	}
	routing := to.Description
	if !to.routesRows() {
		routing.Key = nil // Every row goes by to.key.
	}
	writer := s.NewRouter(routing)
	writer.OnFull = sync.OnceFunc(func() { fmt.Fprintln(os.Stderr, "the stream is full: waiting for the service to make room") })
	first, err := writer.Writer(to.key)
	if err != nil {
		return err
	}
	if err := first.Open(ctx); err != nil {
		return err
	}
	to.fits = first.Check
	if info, err := os.Stat(c.File); c.File != "-" && err == nil && info.Mode().IsRegular() {
		if _, err := c.pass(ctx, to, func(string, []byte) error { return nil }); err != nil {
			return err
		}
	}

	skipped, err := c.send(ctx, to, writer)
	if err != nil {
		if writer.Sent() > 0 {
			fmt.Fprintf(os.Stderr, "stopped with %s acknowledged\n", plural(int(writer.Sent()), "row"))
		}
		return err
	}
	skipped.report(to.Name)
	fmt.Printf("published %s to %s\n", plural(int(writer.Sent()), "row"), to.subject)
	return nil
}

func (c *publishCmd) destination(ctx context.Context, s *session) (to destination, err error) {
	name, key := splitTarget(c.Target)
	if _, err := s.ask(ctx, name, model.Query{Kind: model.KindModel}, &to.Overview); err != nil {
		return to, err
	}
	asking, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	route, err := s.Route(asking, name) // While a model moves, its rows go to the new input.
	if err != nil {
		return to, cmp.Or(ctx.Err(), err)
	}
	to.Subject, to.Partitions, to.PartitionStreams = route.Subject, route.Partitions, route.PartitionStreams
	switch {
	case len(to.Key) > 0 && key != "" && stream.AnyKey(to.Subject) == "":
		return to, usagef("model %s takes its key from the field %s, so name the model alone", name, strings.Join(to.Key, ", "))
	case len(to.Key) > 0 && key == "":
		key = stream.AnyKey(to.Subject)
	}
	if to.subject, err = stream.Subject(name, to.Subject, key); err != nil {
		return to, usageError{err}
	}
	switch to.key = key; {
	case to.routesRows() && to.Spec == nil:
		return to, fmt.Errorf("model %s is written in Go, so the keys that route its rows cannot be found here; use stream.Router", name)
	case to.routesRows():
		to.subject = "gibbs.part." + name + ".*"
		to.fields = to.Fields
		return to, nil
	case to.PartitionStreams:
		to.subject, _ = stream.SubjectOf(to.Description, key) // The key has just been checked.
	}
	var all struct{ Models []model.Overview }
	if _, err := s.ask(ctx, "", model.Query{Kind: stream.KindModels}, &all); err != nil {
		return to, err
	}
	to.fields = to.Fields
	for _, other := range all.Models {
		if other.Name != name && !other.PartitionStreams && stream.Reads(other.Name, other.Subject, to.subject) {
			to.fields, to.others = union(to.fields, other.Fields), append(to.others, other.Spec)
		}
	}
	return to, nil
}

// send publishes the file, and flushes by the clock too, for a slow pipe or a low rate.
func (c *publishCmd) send(ctx context.Context, to destination, writer *stream.Router) (skips, error) {
	ctx, fail := context.WithCancelCause(ctx)
	var writing sync.Mutex
	flush := func() {
		writing.Lock()
		defer writing.Unlock()
		if err := writer.Flush(ctx); err != nil {
			fail(err)
		}
	}
	var clock sync.WaitGroup
	defer clock.Wait()
	defer fail(nil)
	clock.Go(func() {
		for ticks := time.Tick(flushEvery); ctx.Err() == nil; {
			select {
			case <-ctx.Done():
			case <-ticks:
				flush()
			}
		}
	})

	pace := rate.NewLimiter(rate.Limit(c.Rate), 1+int(min(c.Rate/100, 1e6)))
	skipped, err := c.pass(ctx, to, func(key string, row []byte) error {
		if c.Rate > 0 {
			if err := pace.Wait(ctx); err != nil {
				return err
			}
		}
		writing.Lock()
		defer writing.Unlock()
		err := writer.Write(ctx, key, row)
		if err != nil {
			fail(err)
		}
		return err
	})
	flush()
	return skipped, cmp.Or(context.Cause(ctx), err)
}

// pass reads the file, and emits each row that a model would not reject, as a line of JSON.
// What counts as skipped, or stops the pass, is for the named model to say.
func (c *publishCmd) pass(ctx context.Context, to destination, emit func(key string, row []byte) error) (skips, error) {
	skipped := skips{skipBad: c.SkipBad}
	in, err := c.open(ctx, c.File, to.fields)
	if err != nil {
		return skipped, err
	}
	defer in.Close()
	if err := in.Require(to.Required...); err != nil {
		return skipped, in.named(err)
	}
	encoder := files.NewEncoder(in.Reader)
	checks, err := rowChecks(encoder, append([]*model.Spec{to.Spec}, to.others...))
	if err != nil {
		return skipped, err
	}
	keyOf := func() string { return to.key }
	if to.routesRows() {
		if keyOf, err = to.Spec.Keyer(in.Reader); err != nil {
			return skipped, err
		}
	}
	for row := []byte(nil); ; {
		fault, wanted := in.Next(), false
		if errors.Is(fault, io.EOF) {
			return skipped, nil
		} else if fault == nil {
			fault = checks[0]()
			wanted = fault == nil
			for _, other := range checks[1:] { // Every model reads the row, so that it is encoded to suit them all.
				wanted = other() == nil || wanted
			}
		}
		if wanted {
			row, err = to.encode(encoder, row[:0])
			fault, wanted = cmp.Or(fault, err), err == nil
		}
		if fault != nil {
			if err := skipped.add(fault); err != nil {
				return skipped, in.named(err)
			}
		}
		if wanted {
			if err := emit(keyOf(), row); err != nil {
				return skipped, err
			}
		}
	}
}

// encode appends the reader's current row as a line of JSON. One that no message can hold is a bad row.
func (to *destination) encode(r *files.Encoder, dst []byte) ([]byte, error) {
	row, err := r.AppendJSON(dst)
	if err != nil {
		return row, err
	}
	if err := to.fits(row); err != nil {
		return row, r.Reject(-1, err)
	}
	return row, nil
}

// rowChecks returns, for each model, what says why it would reject the reader's current row.
// A model written in Go has no spec to give, and passes every row.
func rowChecks(r *files.Encoder, specs []*model.Spec) ([]func() error, error) {
	checks := make([]func() error, len(specs))
	for i, spec := range specs {
		checks[i] = func() error { return nil }
		if spec != nil {
			var err error
			if checks[i], err = spec.Validator(r); err != nil {
				return nil, err
			}
		}
	}
	return checks, nil
}
