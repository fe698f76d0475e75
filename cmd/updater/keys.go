package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"example.com/gibbs/model"
)

func init() { register("keys", "List a model's keys.", &keysCmd{}) }

type keysCmd struct {
	Model    string `arg:"" help:"The model."`
	Contains string `placeholder:"TEXT" help:"Only keys that contain this."`
	Flagged  bool   `help:"Only keys with a flag raised."`
	Holding  bool   `help:"Only keys for which a watch holds."`
	askFlags
}

func (*keysCmd) Help() string {
	return `Examples:

  updater keys latency
  updater keys latency --holding
  updater keys latency --flagged --json`
}

func (c *keysCmd) Run(ctx context.Context) error {
	s, err := c.dial(ctx, c.Model)
	if err != nil {
		return err
	}
	defer s.close()
	var all model.KeyPage
	for query := (model.Query{Kind: model.KindKeys, Limit: model.MaxLimit, Contains: c.Contains, Flagged: c.Flagged, Holding: c.Holding}); ; query.After = all.Next {
		var page model.KeyPage
		if _, err := s.ask(ctx, c.Model, query, &page); err != nil {
			return err
		}
		if len(all.Keys) > 0 {
			page.Keys = append(all.Keys, page.Keys...)
		}
		if all = page; page.Next == nil {
			break
		}
	}
	if c.JSON {
		return json.NewEncoder(os.Stdout).Encode(all)
	}
	table := newTable(os.Stdout)
	title, names := "flags", func(k model.Heading) []string { return k.Flags }
	if c.Holding {
		title, names = "holding", func(k model.Heading) []string { return k.Holding }
	}
	fmt.Fprintln(table, "key\tn\t"+title)
	for _, k := range all.Keys {
		fmt.Fprintf(table, "%s\t%d\t%s\n", keyCell(k.Key), k.N, printable(strings.Join(names(k), " ")))
	}
	return table.Flush()
}
