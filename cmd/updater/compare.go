package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"example.com/gibbs/model"
)

func init() { register("compare", "Print how likely each key is to be the best.", &compareCmd{}) }

type compareCmd struct {
	Model     string   `arg:"" help:"The model."`
	Keys      []string `arg:"" optional:"" name:"key" help:"The keys to compare; by default all."`
	Parameter string   `placeholder:"NAME" help:"What to rank by; by default as the config says, or the only parameter."`
	Best      string   `enum:",max,min" default:"" placeholder:"max|min" help:"Which way is better."`
	Baseline  *string  `placeholder:"KEY" help:"The key over which lift is measured."`
	askFlags
}

func (*compareCmd) Help() string {
	return `Expected regret is what choosing a key loses against the best, in the parameter's own unit.

Examples:

  updater compare signup
  updater compare latency eu us --best min --baseline eu`
}

func (c *compareCmd) Run(ctx context.Context) error {
	query := model.Query{Kind: model.KindCompare, Keys: c.Keys, Parameter: c.Parameter, Best: c.Best, Baseline: c.Baseline}
	return askAndPrint(ctx, c.askFlags, c.Model, query, func(w io.Writer, reply *model.Comparison) {
		fmt.Fprintf(w, "key\tn\t%s\tP(%s)\texpected regret\tlift (5%% to 95%%)\tflags\n", printable(reply.Parameter), reply.Best)
		for _, k := range reply.Keys {
			lift := "-"
			if k.Lift != nil {
				lift = fmt.Sprintf("%+.1f%% (%+.1f%% to %+.1f%%)", 100*k.Lift.Q50, 100*k.Lift.Q05, 100*k.Lift.Q95)
			}
			fmt.Fprintf(w, "%s\t%d\t%.6g\t%.3f\t%.3g\t%s\t%s\n", keyCell(k.Key), k.N, k.Mean, k.ProbabilityBest, k.ExpectedRegret, lift, strings.Join(k.Flags, " "))
		}
		if more := reply.Total - len(reply.Keys); more > 0 {
			fmt.Fprintf(w, "and %s behind these\n", plural(more, "key"))
		}
	})
}
