package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"example.com/gibbs/model"
	"example.com/gibbs/stream"
)

func init() { register("forget", "Remove a key, or a span of time, from a model.", &forgetCmd{}) }

type forgetCmd struct {
	Target string    `arg:"" name:"model[.key]" help:"The model, and the key unless a span is given."`
	From   time.Time `placeholder:"TIME" help:"The start of a span, in RFC 3339. It goes by when NATS stored a row."`
	To     time.Time `placeholder:"TIME" help:"Its end, which is not in it."`
	Yes    bool      `short:"y" help:"Do not ask."`
	storeFlags
}

func (*forgetCmd) Help() string {
	return `The rows leave the model's answers, checkpoints and history, and the command returns once they have. The service must be running.
The input stream is not changed: it holds the rows until it is purged.
A model that keeps only statistics can forget a span only while its input holds every row, and a key at any time.

Examples:

  updater forget visits.user42
  updater forget latency --from 2026-03-01T14:00:00Z --to 2026-03-01T14:20:00Z`
}

func (c *forgetCmd) Run(ctx context.Context) error {
	name, key := splitTarget(c.Target)
	f := stream.Forgetting{Model: name, From: c.From, To: c.To}
	if key != "" && c.From.IsZero() && c.To.IsZero() {
		f.Key = &key
	} else if key != "" || c.From.IsZero() || c.To.IsZero() {
		return usagef("name either MODEL.KEY, or MODEL with both --from and --to")
	}
	return c.with(func(store *openStore) error {
		if store.stopped {
			return fmt.Errorf("no service is running in %s; start it, or name its server with --nats", c.name())
		}
		if err := requireKnown(ctx, stream.NewClient(store.js), f); err != nil {
			return err
		}
		if !c.Yes {
			plan, err := stream.PreviewForget(ctx, store.js, f)
			if err != nil {
				return err
			}
			if !confirm(ctx, fmt.Sprintf("Remove %s from model %s, in %s? This cannot be undone.", describeForgetting(f, plan), name, c.name())) {
				return errors.New("nothing was forgotten; answer y, or pass --yes")
			}
		}
		left, err := stream.Forget(ctx, store.js, f)
		if err != nil {
			return err
		}
		fmt.Printf("removed %s from the answers, checkpoints and history of model %s\n", describeForgetting(f, left), name)
		if left.FromHistory {
			fmt.Println("the model was refitted from its history; rows that a window or a half-life had already dropped have not come back")
		}
		if !left.HeldSince.IsZero() {
			fmt.Printf("stream %s still holds any such rows that were stored since %s, until it is purged\n", left.Stream, left.HeldSince.UTC().Format(time.RFC3339))
		}
		return nil
	})
}

func describeForgetting(f stream.Forgetting, plan stream.Forgotten) string {
	if f.Key != nil {
		return fmt.Sprintf("the key %q", *f.Key)
	}
	rows := "rows"
	if plan.Rows != nil {
		rows = plural(int(*plan.Rows), "row")
	}
	return fmt.Sprintf("the %s stored from %s to %s", rows, f.From.Format(time.RFC3339Nano), f.To.Format(time.RFC3339Nano))
}

// requireKnown refuses a model that no service runs, and a misspelt key, which would otherwise seem to have been forgotten.
func requireKnown(ctx context.Context, client *stream.Client, f stream.Forgetting) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	query := model.Query{Kind: model.KindModel}
	if f.Key != nil {
		query = model.Query{Kind: model.KindPosterior, Key: *f.Key}
	}
	_, err := client.Model(f.Model).Answer(ctx, query)
	return err
}
