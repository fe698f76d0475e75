package main

import (
	"context"
	"errors"
	"fmt"

	"example.com/gibbs/stream"
)

func init() { register("reset", "Delete a model's stored state.", &resetCmd{}) }

type resetCmd struct {
	Model string `arg:"" help:"The model's name."`
	Yes   bool   `short:"y" help:"Do not ask."`
	storeFlags
}

func (*resetCmd) Help() string {
	return `The model then starts again from the input that NATS still holds. It says first how many rows that loses. The service may be running or stopped.

Examples:

  updater reset latency
  updater reset latency --nats nats://a:4222 --yes`
}

func (c *resetCmd) Run(ctx context.Context) error {
	var cost string
	// The store is closed again before the question, so that a command killed while it waits leaves nothing open.
	err := c.with(func(store *openStore) error {
		cost = describeLostRows(stream.CountLostRows(ctx, store.js, c.Model))
		return nil
	})
	if err != nil {
		return err
	}
	if !c.Yes && !confirm(ctx, fmt.Sprintf("Delete all that model %s has learnt, in %s? %s", c.Model, c.name(), cost)) {
		return errors.New("nothing was deleted; answer y, or pass --yes")
	}
	if err := c.with(func(store *openStore) error { return stream.Reset(ctx, store.js, c.Model) }); err != nil {
		return err
	}
	fmt.Printf("deleted the stored state of model %s\n", c.Model)
	if c.Yes {
		fmt.Println(cost)
	}
	return nil
}

// describeLostRows must do without a count, since a reset is also the remedy for state that cannot be read.
func describeLostRows(lost stream.LostRows, err error) string {
	switch {
	case err != nil:
		return "Rows that NATS no longer holds cannot be learnt again, and they could not be counted: " + oneLine(err) + "."
	case lost.Rows == 0 && !lost.Estimated:
		return fmt.Sprintf("NATS still holds all of its %s.", plural(int(lost.Of), "row"))
	}
	return fmt.Sprintf("NATS no longer holds %s, and they cannot be learnt again.", lost)
}
