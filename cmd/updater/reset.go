package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/internal/broker"
	"example.com/gibbs/stream"
)

func init() { register("reset", "Delete a model's stored state.", &resetCmd{}) }

type resetCmd struct {
	Model string `arg:"" help:"The model's name."`
	Yes   bool   `short:"y" help:"Do not ask."`
	Data  string `default:"./updater-data" placeholder:"DIR" predictor:"file" help:"The embedded server's folder, unless --nats names a server (${default})."`
	natsFlags
}

func (*resetCmd) Help() string {
	return `The model then starts again from the input that NATS still holds. The service may be running or stopped; to change the model's config, stop it first.

Examples:

  updater reset latency
  updater reset latency --nats nats://a:4222 --yes`
}

func (c *resetCmd) Run(ctx context.Context) error {
	js, where, disconnect, err := c.openStore()
	if err != nil {
		return err
	}
	defer disconnect()
	if !c.Yes {
		fmt.Fprintf(os.Stderr, "Delete all that model %s has learnt, in %s? Rows that NATS no longer holds cannot be learnt again. [y/N] ", c.Model, where)
		reply, err := bufio.NewReader(interruptible(ctx, os.Stdin)).ReadString('\n')
		if err != nil {
			fmt.Fprintln(os.Stderr)
		}
		if reply = strings.ToLower(strings.TrimSpace(reply)); reply != "y" && reply != "yes" {
			return errors.New("nothing was deleted; answer y, or pass --yes")
		}
	}
	if err := stream.Reset(ctx, js, c.Model); err != nil {
		return err
	}
	fmt.Printf("deleted the stored state of model %s\n", c.Model)
	return nil
}

// openStore reaches the named server, or the one that runs in the data folder, or else opens that folder itself.
func (c *resetCmd) openStore() (js jetstream.JetStream, where string, disconnect func(), err error) {
	log := slog.New(slog.DiscardHandler)
	if c.NATS == "" {
		if !broker.HasStore(c.Data) {
			return nil, "", nil, fmt.Errorf("%s holds no store; name the service's folder with --data, or its server with --nats", c.Data)
		}
		folder, err := broker.Lock(c.Data)
		if err == nil {
			js, _, stop, err := stackFlags{}.openNATS(folder, log)
			if err != nil {
				return nil, "", nil, errors.Join(err, folder.Close())
			}
			return js, c.Data, func() { stop(); folder.Close() }, nil
		}
		if !errors.Is(err, broker.ErrLocked) {
			return nil, "", nil, err
		}
		if c.NATS, err = broker.URL(c.Data); err != nil {
			return nil, "", nil, fmt.Errorf("%s is %w; name its server with --nats", c.Data, broker.ErrLocked)
		}
	}
	js, err = c.connect(log)
	return js, withoutCredentials(c.NATS), func() { js.Conn().Close() }, err
}
