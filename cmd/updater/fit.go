package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/gibbs/config"
	"example.com/gibbs/internal/cores"
	"example.com/gibbs/model"
	"example.com/gibbs/model/folder"
)

func init() { register("fit", "Run the models on a file of rows, with no NATS.", &fitCmd{}) }

type fitCmd struct {
	File      string `arg:"" predictor:"file" help:"CSV, JSON or JSON Lines, gzipped or not; - is standard input."`
	Config    string `short:"c" required:"" placeholder:"FILE" predictor:"file" help:"The models."`
	Model     string `placeholder:"NAME" help:"Run just this model."`
	JSON      bool   `help:"Print each snapshot, or group of a comparison, as one line of JSON."`
	Compare   bool   `help:"Print the comparison of the keys in place of the snapshots."`
	Every     int    `placeholder:"N" help:"Print after every N rows too."`
	Plot      string `placeholder:"FILE.svg" predictor:"file" help:"Draw the posteriors, and how they closed in."`
	Scores    string `placeholder:"FILE.csv" predictor:"file" help:"Write what was expected of each row before it was learnt, and its surprise."`
	Draws     string `placeholder:"FILE.csv" predictor:"file" help:"Write equally weighted draws of each posterior."`
	DrawCount int    `default:"2000" placeholder:"N" help:"How many draws for each key; ${default} unless given."`
	State     string `placeholder:"PATH" predictor:"file" help:"Carry on from the state in this folder, if any, and save it again."`
	SkipBad   bool   `help:"Skip and count bad rows. Rows with a missing value always are."`
	inputFlags

	sheet *scoreSheet
	state *folder.Folder // Nil without --state.
}

func (fitCmd) Help() string {
	return `Gives the very numbers that the service would for the same rows. All models share one pass over the file.

Examples:

  updater fit --config models.yaml loans.csv
  updater fit --config models.yaml --model latency --plot latency.svg requests.jsonl.gz
  updater fit --config models.yaml --compare visits.csv
  updater fit --config models.yaml --state saved --draws draws.csv monday.csv
  tail -f requests.jsonl | updater fit --config models.yaml --json --every 1000 -`
}

func (c *fitCmd) Validate() error {
	if c.Every < 0 {
		return errors.New("--every must be a positive number of rows")
	}
	if c.Scores != "" && sameFile(c.Scores, c.File) {
		return errors.New("--scores names the input, which it would overwrite")
	}
	if c.Draws != "" && sameFile(c.Draws, c.File) {
		return errors.New("--draws names the input, which it would overwrite")
	}
	if c.DrawCount < 1 || c.DrawCount > maxDrawCount {
		return fmt.Errorf("--draw-count must be from 1 to %d", maxDrawCount)
	}
	if c.Plot != "" && !strings.EqualFold(filepath.Ext(c.Plot), ".svg") {
		return errors.New("--plot must name a file that ends in .svg")
	}
	return nil
}

func sameFile(a, b string) bool {
	one, err := os.Stat(a)
	other, otherErr := os.Stat(b)
	return err == nil && otherErr == nil && os.SameFile(one, other)
}

func (c *fitCmd) Run(ctx context.Context) error {
	specs, err := c.specs()
	if err != nil {
		return err
	}
	memory, err := useMemory(specs, 0, cores.Count())
	if err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	if c.sheet, err = newScoreSheet(c.Scores, specs); err != nil {
		return err
	}
	start := model.New
	if c.State != "" {
		if c.state, err = folder.Open(c.State); err != nil {
			return err
		}
		defer c.state.Close()
		start = c.state.Start
	}
	var fits []*fitting
	var fields, required []string
	for _, spec := range specs {
		f, err := newFitting(start, spec, memory, c.SkipBad, fail, c.sheet.options(spec.Name)...)
		if err != nil {
			return withRemedy(err)
		}
		defer f.set.Close()
		fits = append(fits, f)
		fields, required = union(fields, f.Fields), union(required, f.Required)
	}
	in, err := c.open(ctx, c.File, fields)
	if err != nil {
		return err
	}
	defer in.Close()
	if err := in.Require(required...); err != nil {
		return in.named(err)
	}
	if err := c.pass(ctx, in, fits); err != nil {
		return in.named(cmp.Or(context.Cause(ctx), err))
	}
	if err := c.save(ctx, fits); err != nil {
		return err
	}
	if c.Every > 0 && in.Row()%c.Every == 0 {
		return nil
	}
	return c.print(ctx, in, fits)
}

// save writes the files that were asked for. The state comes last, so that a run that fails may be repeated.
func (c *fitCmd) save(ctx context.Context, fits []*fitting) (err error) {
	if c.Plot != "" {
		err = writePlot(ctx, c.Plot, fits)
	}
	if c.Draws != "" && err == nil {
		err = writeDraws(ctx, c.Draws, c.DrawCount, fits)
	}
	if c.state != nil && err == nil {
		err = c.state.Save()
	}
	return err
}

// specs returns the models to run.
func (c *fitCmd) specs() ([]model.Spec, error) {
	specs, err := config.Load(c.Config)
	if err == nil {
		specs, err = chooseModel(specs, c.Model, c.Config)
	}
	if err != nil || !c.Compare {
		return specs, err
	}
	kept, err := withComparison(specs)
	if err == nil && len(kept) < len(specs) && c.State != "" {
		return nil, usagef("with --state, a model that is left out would miss these rows; drop --compare and run updater compare afterwards, or name a --model")
	}
	return kept, err
}

// withComparison returns the models whose keys can be compared, and says why any other's cannot.
func withComparison(specs []model.Spec) (kept []model.Spec, _ error) {
	var reasons []string
	for _, spec := range specs {
		if spec.Compare == nil {
			spec.Compare = &model.CompareSpec{}
		}
		if len(spec.Key) == 0 && spec.Compare.Category == "" {
			reasons = append(reasons, "model "+spec.Name+" has no key to compare by")
		} else if err := spec.Check(); err != nil {
			reasons = append(reasons, fmt.Sprintf("model %s needs %v", spec.Name, err))
		} else {
			kept = append(kept, spec)
		}
	}
	if len(kept) == 0 {
		return nil, usagef("--compare: %s", strings.Join(reasons, "; "))
	}
	for _, reason := range reasons {
		fmt.Fprintf(os.Stderr, "%s, so it is left out\n", reason)
	}
	return kept, nil
}

func union(names, more []string) []string {
	for _, name := range more {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// pass gives every row to every model, and reports on the rows.
func (c *fitCmd) pass(ctx context.Context, in *input, fits []*fitting) error {
	if len(fits) == 1 && c.Every == 0 && c.Plot == "" && c.Scores == "" { // Nothing then needs to see each row as it comes.
		in.AllowRuns()
	}
	for _, f := range fits {
		f.attach(in.Reader)
	}
	nextPrint, nextTrace := c.Every, 0
	if c.Plot != "" {
		nextTrace = 1
	}
	for {
		unreadable := in.Next()
		if unreadable != nil && errors.Is(unreadable, io.EOF) {
			break
		}
		for _, f := range fits {
			if err := f.add(ctx, unreadable); err != nil {
				return err
			}
		}
		if err := c.sheet.noteRow(ctx, in.Line(), fits); err != nil {
			return err
		}
		if in.Row() == nextPrint {
			nextPrint += c.Every
			if err := c.print(ctx, in, fits); err != nil {
				return err
			}
		}
		if in.Row() == nextTrace {
			nextTrace += 1 + nextTrace/5
			for _, f := range fits {
				if err := f.trace(ctx); err != nil {
					return err
				}
			}
		}
	}
	for _, f := range fits {
		if err := f.finish(ctx); err != nil {
			return err
		}
	}
	if err := c.sheet.finish(ctx, fits); err != nil {
		return err
	}
	in.bar.Close()
	for _, f := range fits {
		f.report()
	}
	return nil
}

func (c *fitCmd) print(ctx context.Context, in *input, fits []*fitting) error {
	for _, f := range fits {
		if err := f.flush(ctx); err != nil {
			return err
		}
		in.bar.Close()
		if err := c.printModel(ctx, f.set); err != nil {
			return err
		}
	}
	return nil
}

// printAnswers prints each key's snapshot, and as JSON with all of its levels.
func (c *fitCmd) printAnswers(ctx context.Context, set *model.Set) (err error) {
	answers := set.Answers()
	for _, answer := range answers {
		if c.JSON && err == nil {
			answer.Levels, err = set.Levels(ctx, answer.Key)
		}
	}
	if err != nil {
		return err
	}
	return printSnapshots(os.Stdout, answers, c.JSON)
}

func (c *fitCmd) printModel(ctx context.Context, set *model.Set) error {
	if !c.Compare {
		return c.printAnswers(ctx, set)
	}
	comparisons, err := set.Comparisons(ctx)
	if err != nil {
		return err
	}
	return printComparisons(os.Stdout, comparisons, c.JSON)
}
