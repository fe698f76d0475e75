package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"example.com/gibbs/model"
)

func init() { register("compare", "Print how likely each key is to be the best.", &compareCmd{}) }

type compareCmd struct {
	Model     string   `arg:"" help:"The model."`
	Keys      []string `arg:"" optional:"" name:"key" help:"The keys to compare; by default all."`
	Parameter string   `placeholder:"NAME" help:"What to rank by; by default as the config says, or the only parameter."`
	Category  string   `placeholder:"TERM" help:"Compare the levels of this category, in place of keys."`
	Best      string   `enum:",max,min" default:"" placeholder:"max|min" help:"Which way is better."`
	Baseline  *string  `placeholder:"KEY" help:"The key against which the others get a lift and a verdict."`
	Margin    float64  `placeholder:"X" help:"The least difference that matters, in the parameter's units."`
	Group     string   `placeholder:"NAME" help:"With compare.within, just this group; with a category, just this key."`
	askFlags
}

func (*compareCmd) Help() string {
	return `Expected regret is what choosing a key loses against the best, in the parameter's own unit. The verdict, and the interval for the difference beside it, may be read as often as you like.

Examples:

  updater compare signup
  updater compare latency eu us --best min --baseline eu --margin 5
  updater compare canary --group /cart`
}

func (c *compareCmd) Run(ctx context.Context) error {
	s, err := c.dial(ctx, c.Model)
	if err != nil {
		return err
	}
	defer s.close()
	query := model.Query{Kind: model.KindCompare, Keys: c.Keys, Parameter: c.Parameter, Category: c.Category, Best: c.Best, Baseline: c.Baseline, Margin: c.Margin, Group: c.Group}
	all := model.Comparison{Keys: []model.Contender{}}
	for {
		var page model.Comparison
		if _, err := s.ask(ctx, c.Model, query, &page); err != nil {
			return err
		}
		page.Keys = append(all.Keys, page.Keys...)
		if all = page; page.Next == nil {
			break
		}
		query.After, query.Limit = page.Next, groupedKeysPerPage
	}
	if c.JSON {
		return json.NewEncoder(os.Stdout).Encode(all)
	}
	return printComparison(os.Stdout, &all)
}

// groupedKeysPerPage is about the most that fit in an answer with the longest names.
const groupedKeysPerPage = 500

func printComparison(w io.Writer, c *model.Comparison) error {
	table := newTable(w)
	judged := slices.ContainsFunc(c.Keys, func(k model.Contender) bool { return k.Verdict != "" })
	contender, value := "key", c.Parameter
	if c.Category != "" {
		contender, value = "level", c.Category
	}
	header := fmt.Sprintf("%s\tn\t%s\tP(%s)\texpected regret\tlift (5%% to 95%%)\t", contender, printable(value), c.Best)
	if judged {
		header += "difference (always)\tverdict\t"
	}
	fmt.Fprintln(table, header+"flags")
	for i, k := range c.Keys {
		if i > 0 && k.Group != c.Keys[i-1].Group {
			fmt.Fprintln(table, strings.Repeat("\t", strings.Count(header, "\t")))
		}
		lift, always, verdict := "-", "-", "-"
		if k.Lift != nil {
			lift = fmt.Sprintf("%+.1f%% (%+.1f%% to %+.1f%%)", 100*k.Lift.Q50, 100*k.Lift.Q05, 100*k.Lift.Q95)
		}
		if k.Always != nil {
			always = fmt.Sprintf("%+.3g to %+.3g", k.Always.Low, k.Always.High)
		}
		if k.Verdict != "" {
			verdict = string(k.Verdict)
		}
		if c.Category != "" && k.Group != c.Group {
			k.Key = k.Group + " " + k.Key
		}
		fmt.Fprintf(table, "%s\t%d\t%.6g\t%.3f\t%.3g\t%s\t", keyCell(k.Key), k.N, k.Mean, k.ProbabilityBest, k.ExpectedRegret, lift)
		if judged {
			fmt.Fprintf(table, "%s\t%s\t", always, verdict)
		}
		fmt.Fprintln(table, strings.Join(k.Flags, " "))
	}
	if more := c.Total - len(c.Keys); more > 0 {
		fmt.Fprintf(table, "and %s behind these\n", plural(more, contender))
	}
	if judged && c.Pointwise {
		fmt.Fprintln(table, "The model forgets rows, so a verdict holds for one look, not for all looks together.")
	}
	return table.Flush()
}
