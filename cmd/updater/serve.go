package main

import (
	"context"
	"log/slog"
	"os"

	"example.com/gibbs/cmd/updater/internal/config"
	"example.com/gibbs/internal/cores"
)

func init() {
	register("serve", "Run the service: rows in over NATS, answers and metrics out.", &serveCmd{})
}

const defaultData = "./updater-data"

type serveCmd struct {
	Config   string     `short:"c" required:"" placeholder:"FILE" predictor:"file" help:"The models."`
	Data     string     `default:"${data}" placeholder:"DIR" predictor:"file" help:"This process's own folder: the embedded server's store, and scratch files (${default})."`
	LogLevel slog.Level `default:"info" placeholder:"LEVEL" help:"debug, info, warn or error (${default})."`
	LogJSON  bool       `help:"Log lines of JSON."`
	stackFlags
}

func (*serveCmd) Help() string {
	return `With no --nats it embeds a NATS server, which demands --token, or --user and --password, if they are given.

Examples:

  updater serve --config models.yaml
  updater serve --config models.yaml --nats nats://a:4222,nats://b:4222 --creds updater.creds --replicas 3`
}

func (c *serveCmd) Run(ctx context.Context) error {
	specs, err := config.Load(c.Config)
	if err != nil {
		return err
	}
	perModel, err := useMemory(specs, c.Memory, 0)
	if err != nil {
		return err
	}
	c.Memory = perModel * byteSize(len(specs))
	cores.Reserve(2) // For the network.
	options := &slog.HandlerOptions{Level: c.LogLevel}
	log := slog.New(slog.NewTextHandler(os.Stderr, options))
	if c.LogJSON {
		log = slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	run, err := c.start(ctx, c.Data, log, specs)
	if err != nil {
		return err
	}
	if run.ready(ctx) == nil {
		log.Info("ready", "nats", run.natsURL, "http", run.httpURL)
	}
	return run.wait()
}
