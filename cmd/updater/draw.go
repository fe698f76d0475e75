package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"example.com/gibbs/model"
)

func init() { register("draw", "Print equally weighted draws from a posterior.", &drawCmd{}) }

type drawCmd struct {
	Target string  `arg:"" name:"model[.key]" help:"The model, and the key if it has keys."`
	N      int     `short:"n" default:"1" help:"How many."`
	Seed   *uint64 `placeholder:"N" help:"Give the same draws each time, while the posterior is the same."`
	askFlags
}

func (*drawCmd) Help() string {
	return `A key with no rows yet is drawn from the prior, as a new arm in Thompson sampling needs.

Examples:

  updater draw signup.b
  updater draw latency.eu -n 1000 --seed 7 --json`
}

func (c *drawCmd) Validate() error {
	if c.N < 1 {
		return errors.New("-n must be at least 1")
	}
	return nil
}

func (c *drawCmd) Run(ctx context.Context) error {
	name, key := splitTarget(c.Target)
	query := model.Query{Kind: model.KindDraws, Key: key, N: c.N, Seed: c.Seed}
	return askAndPrint(ctx, c.askFlags, name, query, func(w io.Writer, reply *model.Draws) {
		warnOf(reply.Flags)
		fmt.Fprintln(w, strings.Join(reply.Parameters, "\t"))
		cells := make([]string, len(reply.Parameters))
		for _, draw := range reply.Draws {
			for i, parameter := range reply.Parameters {
				cells[i] = fmt.Sprint(draw[parameter])
			}
			fmt.Fprintln(w, strings.Join(cells, "\t"))
		}
	})
}
