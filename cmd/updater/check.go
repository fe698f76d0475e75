package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"example.com/gibbs/config"
	"example.com/gibbs/model"
	"example.com/gibbs/stream"
)

func init() { register("check", "Validate a config.", &checkCmd{}) }

type checkCmd struct {
	Config        string   `short:"c" required:"" placeholder:"FILE" predictor:"file" help:"The config to check."`
	Memory        byteSize `placeholder:"SIZE" help:"As given to serve."`
	Live          bool     `group:"Against a service's store:" help:"Also say what the service would do with each model, and what would be lost."`
	CreateStreams bool     `group:"Against a service's store:" help:"As given to serve."`
	storeFlags
}

func (checkCmd) Help() string {
	return `Lists what each model reads and estimates, or names the first mistake with its line and exits with status 1.
Models that need more memory than this machine or container has are refused too.
With --live it reads the store of the service, running or stopped, and changes nothing.

Examples:

  updater check --config models.yaml
  updater check --config models.yaml --live --nats nats://a:4222`
}

// loadModels reads a config, and refuses all that serve would without looking at NATS.
func loadModels(path string, memory byteSize) ([]model.Spec, error) {
	specs, err := config.Load(path)
	if err != nil {
		return nil, err
	}
	if err := stream.Check(specs...); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	_, err = planMemory(specs, memory, usableMemory(), 0)
	return specs, err
}

func (c checkCmd) Run(ctx context.Context) error {
	specs, err := loadModels(c.Config, c.Memory)
	if err != nil {
		return err
	}
	if c.Live {
		return c.with(func(store *openStore) error { return c.preview(ctx, store, specs) })
	}
	table := newTable(os.Stdout)
	fmt.Fprintf(table, "%s is valid.\n\nmodel\tloss\treads\testimates\n", c.Config)
	for _, spec := range specs {
		d, err := spec.Describe()
		if err != nil {
			return err
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", d.Name, d.Loss, strings.Join(d.Fields, ", "), strings.Join(d.Parameters, ", "))
	}
	return table.Flush()
}

// preview prints what the service would do. Its error holds the changes that it would refuse.
func (c checkCmd) preview(ctx context.Context, store *openStore, specs []model.Spec) error {
	plans, err := stream.Preview(ctx, store.js, stream.Config{CreateStreams: c.CreateStreams}, specs...)
	if err != nil {
		return err
	}
	for _, plan := range plans {
		fmt.Printf("%s: %s\n", plan.Model, describePlan(plan))
		for _, change := range plan.Changes {
			fmt.Println("  " + change)
		}
		if plan.Moves {
			fmt.Println("  it waits until publishers have left the old input for the new, and then deletes the old, unless that is yours or another model's")
		}
		err = errors.Join(err, plan.Err())
	}
	if !store.stopped {
		for _, name := range runningModels(ctx, stream.NewClient(store.js)) {
			if !slices.ContainsFunc(specs, func(spec model.Spec) bool { return spec.Name == name }) {
				fmt.Printf("%s: stop; its stored state is kept, and holds its input until \"updater reset %[1]s\"\n", name)
			}
		}
	}
	return err
}

func describePlan(plan stream.Plan) string {
	rows := plural(int(plan.Rows), "row")
	switch {
	case plan.Action == stream.Start:
		return "start, from the oldest message in its input"
	case plan.Action == stream.Keep:
		return "keep its " + rows
	case plan.Action == stream.Replay:
		return fmt.Sprintf("replay its input, which holds all of its %s, since %s", rows, plan.Why)
	case plan.Action == stream.Refuse:
		return fmt.Sprintf("refuse, since %s; a reset would lose %s", plan.Why, plan.Lost)
	case plan.FromNow:
		return fmt.Sprintf("refit its %s, and change from now on, since %s", rows, plan.Why)
	}
	return fmt.Sprintf("refit its %s from the store, losing none", rows)
}

// runningModels returns the names of those that any updater runs, or none if none answers.
func runningModels(ctx context.Context, client *stream.Client) (names []string) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	var all struct{ Models []model.Description }
	if reply, err := client.Ask(ctx, stream.KindModels, "", nil); err == nil && json.Unmarshal(reply, &all) == nil {
		for _, m := range all.Models {
			names = append(names, m.Name)
		}
	}
	return names
}
