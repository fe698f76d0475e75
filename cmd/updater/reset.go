package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"example.com/gibbs/cmd/updater/internal/broker"
	"example.com/gibbs/stream"
)

func init() { register("reset", "Delete a model's stored state.", &resetCmd{}) }

type resetCmd struct {
	Model string `arg:"" help:"The model's name."`
	Yes   bool   `short:"y" help:"Do not ask."`
	Data  string `placeholder:"DIR" predictor:"file" help:"The embedded server's folder, unless --nats names a server (${data})."`
	natsFlags
}

func (*resetCmd) Help() string {
	return `The model then starts again from the input that NATS still holds. The service may be running or stopped; to change the model's config, stop it first.

Examples:

  updater reset latency
  updater reset latency --nats nats://a:4222 --yes`
}

func (c *resetCmd) Run(ctx context.Context) (err error) {
	folder, err := c.lockStopped()
	if err != nil {
		return err
	} else if folder != nil {
		defer func() { err = errors.Join(err, folder.Close()) }()
	}
	// Asked before the store is opened, so that a command killed while it waits has written nothing there.
	if !c.Yes && !c.confirm(ctx) {
		return errors.New("nothing was deleted; answer y, or pass --yes")
	}
	link, err := stackFlags{natsFlags: c.natsFlags}.openNATS(folder, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	defer link.close()
	if err := stream.Reset(ctx, link.js, c.Model); err != nil {
		return err
	}
	fmt.Printf("deleted the stored state of model %s\n", c.Model)
	return nil
}

func (c *resetCmd) confirm(ctx context.Context) bool {
	fmt.Fprintf(os.Stderr, "Delete all that model %s has learnt, in %s? Rows that NATS no longer holds cannot be learnt again. [y/N] ",
		c.Model, cmp.Or(withoutCredentials(c.NATS), c.Data))
	reply, err := bufio.NewReader(interruptible(ctx, os.Stdin)).ReadString('\n')
	if err != nil {
		fmt.Fprintln(os.Stderr)
	}
	reply = strings.ToLower(strings.TrimSpace(reply))
	return reply == "y" || reply == "yes"
}

// lockStopped takes the data folder if no server is named and no service runs in it.
// If one does, it points the flags at that service's server.
func (c *resetCmd) lockStopped() (*broker.Folder, error) {
	if c.NATS != "" {
		if c.Data != "" && broker.HasStore(c.Data) {
			return nil, usagef("--data names one store, and --nats or NATS_URL another; give only the one to reset")
		}
		return nil, nil
	}
	c.Data = cmp.Or(c.Data, defaultData)
	if !broker.HasStore(c.Data) {
		return nil, fmt.Errorf("%s holds no store; name the service's folder with --data, or its server with --nats", c.Data)
	}
	folder, err := broker.Lock(c.Data)
	if !errors.Is(err, broker.ErrLocked) {
		return folder, err
	}
	if c.NATS, err = broker.URL(c.Data); err != nil {
		return nil, fmt.Errorf("%s is %w; name its server with --nats", c.Data, broker.ErrLocked)
	}
	return nil, nil
}
