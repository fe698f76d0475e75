package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"time"

	"example.com/gibbs/model"
	"example.com/gibbs/monitor"
	"example.com/gibbs/stream"
)

// clientFlags are those of every command that talks to the running service.
type clientFlags struct {
	Timeout time.Duration `default:"20s" help:"How long to wait for an answer."`
	natsFlags
}

// A session is a connection to the running service, or an open state.
type session struct {
	*stream.Client // Nil for a state.
	answer         func(ctx context.Context, name string, query model.Query) ([]byte, error)
	close          func()
}

func (f clientFlags) dial() (*session, error) {
	if f.Timeout <= 0 {
		return nil, usagef("--timeout must be positive, such as 20s")
	}
	js, err := f.connect(slog.New(slog.NewTextHandler(os.Stderr, nil)))
	if err != nil {
		return nil, err
	}
	client := stream.NewClient(js)
	answer := func(ctx context.Context, name string, query model.Query) ([]byte, error) {
		ctx, cancel := context.WithTimeout(ctx, f.Timeout)
		defer cancel()
		return client.Model(name).Answer(ctx, query)
	}
	return &session{client, answer, js.Conn().Close}, nil
}

// ask decodes the answer to a query into reply, and returns its JSON.
func (s *session) ask(ctx context.Context, name string, query model.Query, reply any) ([]byte, error) {
	raw, err := s.answer(ctx, name, query)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	} else if err != nil {
		return nil, err
	}
	return raw, json.Unmarshal(raw, reply)
}

// askFlags are those of every query command.
type askFlags struct {
	JSON bool `help:"Print the answer as JSON."`
	stateFlags
	clientFlags
}

// dial opens a session for queries about one model.
func (f askFlags) dial(ctx context.Context, name string) (*session, error) {
	if name == "" {
		return nil, usagef("name a model")
	} else if f.State != "" {
		return f.openState(ctx, name)
	}
	return f.clientFlags.dial()
}

// askAndPrint asks one query, and prints the answer's JSON or else its table.
func askAndPrint[T any](ctx context.Context, f askFlags, name string, query model.Query, table func(io.Writer, *T)) error {
	s, err := f.dial(ctx, name)
	if err != nil {
		return err
	}
	defer s.close()
	var reply T
	raw, err := s.ask(ctx, name, query, &reply)
	if err != nil {
		return err
	}
	if f.JSON {
		_, err := fmt.Printf("%s\n", strings.TrimSpace(string(raw)))
		return err
	}
	out := newTable(os.Stdout)
	table(out, &reply)
	return out.Flush()
}

// splitTarget parts MODEL[.KEY].
func splitTarget(target string) (name, key string) {
	name, key, _ = strings.Cut(target, ".")
	return name, key
}

// warnOf tells of flags on standard error, where a table has no place for them.
func warnOf(flags []string) {
	for _, flag := range flags {
		fmt.Fprintf(os.Stderr, "! %s: %s\n", flag, monitor.Explain(flag))
	}
}

// keyCell shows a key in a table, the empty one too.
func keyCell(key string) string {
	if key == "" {
		return `""`
	}
	return printable(key)
}
