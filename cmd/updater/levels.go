package main

import (
	"context"
	"encoding/json"
	"os"

	"example.com/gibbs/model"
)

func init() { register("levels", "Print the effect of each level of a category.", &levelsCmd{}) }

type levelsCmd struct {
	Target   string `arg:"" name:"model[.key]" help:"The model, and the key if it has keys."`
	Term     string `arg:"" optional:"" help:"The category; by default the only one."`
	Contains string `placeholder:"TEXT" help:"Only levels with this in their name."`
	askFlags
}

func (*levelsCmd) Help() string {
	return `Examples:

  updater levels delays carrier
  updater levels delays.jfk dest --contains SF --json`
}

func (c *levelsCmd) Run(ctx context.Context) error {
	name, key := splitTarget(c.Target)
	s, err := c.dial(ctx, name)
	if err != nil {
		return err
	}
	defer s.close()
	query := model.Query{Kind: model.KindLevels, Key: key, Term: c.Term, Contains: c.Contains, Limit: model.MaxLimit}
	var all model.LevelPage
	for more := true; more; more = query.After != nil {
		var page model.LevelPage
		if _, err := s.ask(ctx, name, query, &page); err != nil {
			return err
		}
		page.Levels = append(all.Levels, page.Levels...)
		all, query.After = page, page.Next
	}
	if c.JSON {
		all.Levels = append([]model.Level{}, all.Levels...)
		return json.NewEncoder(os.Stdout).Encode(all)
	}
	warnOf(all.Flags)
	table := newTable(os.Stdout)
	printLevels(table, all.Term, all.Levels)
	return table.Flush()
}
