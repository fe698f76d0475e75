package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"example.com/gibbs/cmd/updater/internal/starter"
	"example.com/gibbs/config"
	"example.com/gibbs/model"
)

func init() { register("init", "Write a starting config for a file of rows.", &initCmd{}) }

type initCmd struct {
	File       string   `arg:"" predictor:"file" help:"CSV or JSON rows; - is standard input."`
	Loss       string   `required:"" placeholder:"NAME" predictor:"loss" help:"One of ${losses}."`
	Target     string   `placeholder:"FIELD" help:"The field to explain."`
	Features   []string `placeholder:"FIELD" help:"The fields that explain it. The default is every other numeric one; --features= is none."`
	Categories []string `placeholder:"FIELD" help:"Fields whose levels each get a pooled effect; a:b crosses two, or gives a slope on the feature b. Without --features, the default is every field of repeated text; --categories= is none."`
	Formula    string   `placeholder:"CURVE" help:"In place of features: the curve that the target follows. Its names that are not fields become parameters."`
	Key        []string `placeholder:"FIELD" help:"Fields that split the rows into separate posteriors."`
	Tau        float64  `placeholder:"0.5" help:"For quantile: the level."`
	Trials     string   `placeholder:"FIELD" help:"For bernoulli and logistic: the field out of which the target counts successes."`
	Exposure   string   `placeholder:"FIELD" help:"For poisson and poisson-regression: the field that multiplies the rate."`
	Weight     string   `placeholder:"FIELD" help:"The field that says how many rows each row stands for."`
	Cluster    string   `placeholder:"FIELD" help:"The field, such as a user, whose rows are not independent of each other."`
	Expr       string   `placeholder:"LOSS" help:"For expr: the loss. Its names that are not fields become parameters."`
	Likelihood bool     `help:"For expr: it is a negative log-likelihood."`
	Name       string   `help:"The model's name. The default is the file's."`
	Output     string   `short:"o" placeholder:"FILE" predictor:"file" help:"Write to this new file, not to standard output."`
	inputFlags
}

func (initCmd) Help() string {
	return `The priors are wide and heavy-tailed, on the scale of the file's columns or about a curve's best fit. Narrow them with what you know.

Examples:

  updater init loans.csv --loss logistic --target repaid > models.yaml
  updater init requests.jsonl --loss quantile --tau 0.99 --target ms --features= --key service
  updater init flights.csv --loss logistic --target late --features distance --categories carrier,dest
  updater init decay.csv --loss normal --target y --formula 'a*exp(-b*t)'
  updater init decay.csv --loss expr --expr 'abs(y - a*exp(-b*t))'`
}

func (c *initCmd) Validate() error {
	switch {
	case c.Loss == "":
		return nil // kong reports the missing flag.
	case !slices.Contains(model.Losses(), c.Loss):
		return fmt.Errorf("--loss must be one of %s", strings.Join(model.Losses(), ", "))
	case (c.Loss == "expr") != (c.Expr != ""):
		return fmt.Errorf("--loss expr and --expr go together")
	case c.Loss != "expr" && c.Target == "":
		return fmt.Errorf("--loss %s needs --target", c.Loss)
	}
	return nil
}

func (c *initCmd) Run(ctx context.Context) error {
	draft, err := starter.New(model.Spec{
		Name: cmp.Or(c.Name, nameAfter(c.File)), Loss: c.Loss, Target: c.Target, Features: c.Features, Categories: c.Categories,
		Key: c.Key, Tau: c.Tau, Trials: c.Trials, Expr: c.Expr, Weight: c.Weight, Cluster: c.Cluster,
		Formula: c.Formula, Exposure: c.Exposure, Likelihood: c.Likelihood,
	})
	if err != nil {
		return usageError{err}
	}
	options := c.options()
	options.All, options.Lenient = true, !draft.ChoosesFeatures()
	in, err := openInput(ctx, c.File, draft.Fields(), options)
	if err != nil {
		return err
	}
	text, err := draft.Config(ctx, in.Reader)
	if in.Close(); err != nil {
		return in.named(err)
	}
	if _, err := config.Parse("the new config", text); err != nil {
		return err
	}
	if draft.PassedOver != nil {
		fmt.Fprintf(os.Stderr, "%s has bad rows, which will stop fit unless it is given --skip-bad; one is at %v\n", in.name, draft.PassedOver)
	}
	for _, field := range draft.LikelyClusters {
		fmt.Fprintf(os.Stderr, "%q repeats across rows; if rows with the same value are related, add --cluster %s, or intervals will be too narrow\n", field, printable(field))
	}
	if c.Output == "" {
		_, err = os.Stdout.Write(text)
		return err
	}
	file, err := os.OpenFile(c.Output, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	return cmp.Or(err, file.Close())
}

// nameAfter makes a model's name from a file's.
func nameAfter(path string) string {
	const longestName = 64
	stem, _, _ := strings.Cut(filepath.Base(path), ".")
	name := strings.Trim(regexp.MustCompile(`[^\w-]+`).ReplaceAllString(stem, "_"), "_-")
	return cmp.Or(name[:min(len(name), longestName)], "model")
}
