package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"golang.org/x/text/unicode/norm"

	"example.com/gibbs/cmd/updater/internal/files"
	"example.com/gibbs/cmd/updater/internal/plot"
	"example.com/gibbs/internal/rows"
	"example.com/gibbs/model"
)

// A fitting is one model's run over a file.
type fitting struct {
	model.Description
	set            *model.Set
	seed           uint64
	filteredBefore int64 // In the state that it resumed from.
	reader         *files.Reader
	feed           *model.Feed
	trails         map[string]plot.Trail // By key, for the plot.
	unseen         []int                 // The model's fields that no row has had yet, by their index in the reader.

	mu    sync.Mutex // The set's workers skip rows too.
	skips skips
}

// A modelStarter is [model.New], or what resumes a model in its place.
type modelStarter = func(model.Spec, ...model.Option) (*model.Set, error)

// newFitting starts a model. A row that the sampler later finds impossible goes to fail, unless skipBad.
func newFitting(start modelStarter, spec model.Spec, memory byteSize, skipBad bool, fail func(error), more ...model.Option) (f *fitting, err error) {
	f = &fitting{seed: spec.Seed, skips: skips{skipBad: skipBad}, trails: map[string]plot.Trail{}}
	if f.Description, err = spec.Describe(); err != nil {
		return nil, err
	}
	f.set, err = start(spec, append(more, model.OnDemand(), model.WithMemory(int64(memory)), model.OnReject(func(r model.Rejection) {
		if err := f.skip(&rows.Error{Line: r.Position, Field: r.Field, Err: errors.New(r.Detail)}); err != nil {
			fail(err)
		}
	}))...)
	return f, err
}

// attach makes r the source of the rows.
func (f *fitting) attach(r *files.Reader) {
	f.reader, f.feed = r, f.set.Feed(r, "")
	f.filteredBefore = f.set.Stats().Filtered
	for _, name := range f.Fields {
		f.unseen = append(f.unseen, r.Index(name))
	}
}

// add takes the reader's current row, or skips it if it was unreadable.
func (f *fitting) add(ctx context.Context, unreadable error) (err error) {
	if err = unreadable; err == nil {
		if len(f.unseen) > 0 {
			f.unseen = slices.DeleteFunc(f.unseen, f.reader.Has)
		}
		if err = f.feed.Add(ctx); err == nil {
			return nil
		}
	}
	return f.skip(err)
}

func (f *fitting) skip(err error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.skips.add(err)
}

// flush brings the set's answers up to date.
func (f *fitting) flush(ctx context.Context) error {
	// The answers of many keys are all kept, so it pays to collect garbage less often. The memory limit still holds.
	const manyKeys, gcPercent = 1000, 300
	if f.set.Stats().Keys > manyKeys && os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	return cmp.Or(f.set.Flush(ctx), context.Cause(ctx))
}

// finish learns the last rows, and refuses to pass off the prior as an answer if none could be read.
func (f *fitting) finish(ctx context.Context) error {
	rowCount := f.reader.Row()
	if rowCount == 0 {
		return errors.New("it has no rows")
	}
	if err := f.flush(ctx); err != nil {
		return err
	}
	if skipped := f.skips.missing.count + f.skips.bad.count; skipped > 0 && skipped+f.filtered() == rowCount {
		return fmt.Errorf("model %s can use none of its %s; the first is at %w", f.Name, plural(skipped, "row"), cmp.Or(f.skips.missing.first, f.skips.bad.first))
	}
	return nil
}

// filtered counts the rows of this file that where has left out.
func (f *fitting) filtered() int { return int(f.set.Stats().Filtered - f.filteredBefore) }

// report accounts on standard error for the rows that were not learnt, or perhaps not where they belong.
func (f *fitting) report() {
	f.skips.report(f.Name)
	if filtered := f.filtered(); filtered > 0 {
		fmt.Fprintf(os.Stderr, "%s: where filtered out %s\n", f.Name, plural(filtered, "row"))
	}
	for _, field := range f.unseen {
		fmt.Fprintf(os.Stderr, "%s: no row has a value for %q; is it spelt as in the file?\n", f.Name, f.reader.Names[field])
	}
	seen := map[string]string{}
	for _, answer := range f.set.Answers() {
		look := strings.ToLower(strings.TrimRight(norm.NFKC.String(answer.Key), "."))
		if other, ok := seen[look]; ok {
			fmt.Fprintf(os.Stderr, "%s: the keys %q and %q look alike but are fitted apart; if they are one, mend the file or derive the key\n", f.Name, other, answer.Key)
			return
		}
		seen[look] = answer.Key
	}
}
