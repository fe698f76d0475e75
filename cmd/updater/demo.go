package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/term"

	"example.com/gibbs/cmd/updater/internal/demo"
)

func init() { register("demo", "See it work on a simulated stream, with no set-up.", &demoCmd{}) }

// demoCmd reads no NATS_URL, so that made-up rows reach a real server only on request.
type demoCmd struct {
	Scenario    string        `enum:"truth,robustness" default:"truth" help:"truth: a posterior closes in on known values. robustness: α = 1 fails where a small α works."`
	KeepServing *bool         `negatable:"" help:"Serve the page until Ctrl-C. The default on a terminal."`
	Pace        time.Duration `default:"1s" help:"Time between two lines of output."`
	Seed        uint64        `default:"1" help:"Seed of the simulated rows."`
	HTTP        string        `placeholder:"HOST:PORT" help:"Address of the page. Default: 127.0.0.1:9747, or a free port."`
	Listen      string        `placeholder:"HOST:PORT" xor:"server" help:"Address of the embedded NATS server. Default: 127.0.0.1:4222, or a free port."`
	NATS        string        `name:"nats" placeholder:"URL" xor:"server" help:"Use this NATS server, and leave the demo's streams on it."`
	Insecure    bool          `help:"Allow an address beyond loopback."`
}

func (c *demoCmd) Help() string {
	return `Examples:

  updater demo
  updater demo --scenario robustness`
}

func (c *demoCmd) Run(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "updater-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	signal.Ignore(syscall.SIGPIPE) // Or "updater demo | head" would leave the folder behind.

	scenario := demo.Truth()
	if c.Scenario == "robustness" {
		scenario = demo.Robustness()
	}
	var flags stackFlags
	flags.HTTP, flags.Listen = orFree(c.HTTP, "9747"), orFree(c.Listen, "4222")
	flags.NATS, flags.Insecure = c.NATS, c.Insecure
	logger := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	run, err := flags.start(ctx, dir, logger, scenario.Specs)
	if err != nil {
		return err
	}
	played := make(chan error, 1)
	go func() {
		played <- c.play(ctx, run, scenario)
		stop()
	}()
	err = run.wait()
	stop()
	if playErr := <-played; err == nil && !errors.Is(playErr, context.Canceled) {
		return playErr
	}
	return err
}

func (c *demoCmd) play(ctx context.Context, run *stack, scenario demo.Scenario) error {
	if err := run.ready(ctx); err != nil {
		return err
	}
	fmt.Printf("Live page: %s\n\n", run.httpURL)
	player := demo.Player{Scenario: scenario, Client: run.client, Out: os.Stdout, Seed: c.Seed, Pace: c.Pace}
	if err := player.Play(ctx); err != nil {
		return err
	}
	keep := term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd()))
	if c.KeepServing != nil {
		keep = *c.KeepServing
	}
	if !keep {
		fmt.Println("\nDone. To look around on the page, add --keep-serving.")
		return nil
	}
	fmt.Printf("\nServing %s until Ctrl-C.\n", run.httpURL)
	if c.NATS == "" {
		fmt.Printf("Ask it yourself: updater get %s --nats %s\n", scenario.Specs[0].Name, run.natsURL)
	}
	return player.Trickle(ctx)
}

// orFree returns the address that was asked for, or else the usual loopback
// port, or else, if that is taken, any free one.
func orFree(asked, usualPort string) string {
	if asked != "" {
		return asked
	}
	probe, err := net.Listen("tcp", "127.0.0.1:"+usualPort)
	if err != nil {
		return "127.0.0.1:0"
	}
	defer probe.Close()
	return probe.Addr().String()
}
