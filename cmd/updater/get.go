package main

import (
	"context"

	"example.com/gibbs/model"
)

func init() {
	register("get", "Print a posterior of the running service, or of a saved fit.", &getCmd{})
}

type getCmd struct {
	Target string `arg:"" name:"model[.key]" help:"The model, and the key if it has keys."`
	askFlags
}

func (*getCmd) Help() string {
	return `Examples:

  updater get latency.eu
  updater get latency.eu --json --nats nats://a:4222
  updater get latency.eu --config models.yaml --state saved`
}

func (c *getCmd) Run(ctx context.Context) error {
	name, key := splitTarget(c.Target)
	return askAndPrint(ctx, c.askFlags, name, model.Query{Kind: model.KindPosterior, Key: key}, printSnapshot)
}
