package main

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"

	"example.com/gibbs/internal/cores"
	"example.com/gibbs/stream"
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
On SIGHUP it reads its config again; "updater check --live" says beforehand what that will do.

Examples:

  updater serve --config models.yaml
  updater serve --config models.yaml --nats nats://a:4222,nats://b:4222 --creds updater.creds --replicas 3`
}

func (c *serveCmd) Run(ctx context.Context) error {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	asked := c.Memory
	specs, err := loadModels(c.Config, asked)
	if err != nil {
		return err
	}
	perModel, err := useMemory(specs, asked, 0)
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
	var reloads sync.WaitGroup
	defer reloads.Wait()
	reloads.Go(func() {
		for {
			select {
			case <-run.done:
				return
			case <-hangups:
			}
			if err := c.reload(ctx, run.service, asked, log); err == nil {
				run.reloaded.Set(1)
			} else if ctx.Err() == nil {
				run.reloaded.Set(0)
				log.Error("the config was not reloaded, and nothing has changed", "error", oneLine(err))
			}
		}
	})
	if run.ready(ctx) == nil {
		log.Info("ready", "nats", run.natsURL, "http", run.httpURL)
	}
	return run.wait()
}

func (c *serveCmd) reload(ctx context.Context, service *stream.Service, memory byteSize, log *slog.Logger) error {
	specs, err := loadModels(c.Config, memory)
	if err != nil {
		return err
	}
	plans, err := service.Reload(ctx, specs...)
	if err != nil {
		return err
	}
	if perModel, err := useMemory(specs, memory, 0); err == nil { // As loadModels has just found.
		service.SetMemory(int64(perModel) * int64(len(specs)))
	}
	var actions []string
	for _, plan := range plans {
		actions = append(actions, plan.Model+": "+string(plan.Action))
	}
	log.Info("reloaded the config", "models", strings.Join(actions, ", "))
	return nil
}
