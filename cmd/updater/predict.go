package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"example.com/gibbs/model"
)

func init() { register("predict", "Print the fitted value for a row of features.", &predictCmd{}) }

type predictCmd struct {
	Target string   `arg:"" name:"model[.key]" help:"The model, and the key if it has keys."`
	Row    []string `arg:"" optional:"" name:"field=value" help:"The features, or one JSON object of them, or a JSON array of those."`
	Draw   bool     `help:"Add the fitted value at one draw of the posterior, the same for every row."`
	Rows   string   `placeholder:"FILE" predictor:"file" help:"Answer for each row of a file, as CSV; with --json, one object a line."`
	askFlags
	inputFlags
}

func (*predictCmd) Help() string {
	return `The first interval is that of the fitted value. The columns "next" hold that of a new observation.

Examples:

  updater predict checkout.web payload_kb=12 region=eu
  updater predict checkout.web '{"payload_kb": 12, "region": "eu"}'
  updater predict checkout --rows next.csv --config models.yaml --state saved`
}

func (c *predictCmd) Run(ctx context.Context) error {
	if c.Rows != "" && len(c.Row) > 0 {
		return usagef("give the fields of one row or --rows, not both")
	} else if c.Rows != "" {
		return c.predictRows(ctx)
	}
	row, err := c.row()
	if err != nil {
		return err
	}
	name, key := splitTarget(c.Target)
	query := model.Query{Kind: model.KindPredict, Key: key, Row: row, Draw: c.Draw}
	return askAndPrint(ctx, c.askFlags, name, query, func(w io.Writer, reply *model.Prediction) {
		warnOf(reply.Flags)
		fits, header := reply.Rows, "n\tmean\tsd\t5%\t50%\t95%"
		if fits == nil {
			fits = []model.Fit{reply.Fit}
		}
		if c.Draw {
			header += "\tdraw"
		}
		if slices.ContainsFunc(fits, func(f model.Fit) bool { return f.Next != nil && f.Next.Q50 != nil }) {
			header += "\tnext 5%\tnext 95%"
		}
		if slices.ContainsFunc(fits, func(f model.Fit) bool { return f.Surprise != nil }) {
			header += "\tsurprise"
		}
		fmt.Fprintln(w, header)
		for _, fit := range fits {
			fmt.Fprintf(w, "%d\t%s", reply.N, summaryCells(fit.Fitted))
			if fit.Draw != nil {
				fmt.Fprintf(w, "\t%s", rounded(float64(*fit.Draw), fit.Fitted.SD))
			}
			if next := fit.Next; next != nil && next.Q50 != nil {
				fmt.Fprintf(w, "\t%s\t%s", rounded(*next.Q05, *next.Q95-*next.Q05), rounded(*next.Q95, *next.Q95-*next.Q05))
			}
			if fit.Surprise != nil {
				fmt.Fprintf(w, "\t%.2g", *fit.Surprise)
			}
			if len(fit.Unseen) > 0 {
				fmt.Fprintf(w, "\tunseen: %s", printable(strings.Join(fit.Unseen, ", ")))
			}
			fmt.Fprintln(w)
		}
	})
}

func (c *predictCmd) row() ([]byte, error) {
	if len(c.Row) == 1 && strings.IndexAny(c.Row[0], "{[") == 0 && json.Valid([]byte(c.Row[0])) {
		return []byte(c.Row[0]), nil
	}
	fields := map[string]string{}
	for _, arg := range c.Row {
		field, value, ok := strings.Cut(arg, "=")
		if !ok {
			return nil, usagef("%q is neither field=value nor one JSON object", arg)
		}
		fields[field] = value
	}
	return json.Marshal(fields)
}
