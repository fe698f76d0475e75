package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"example.com/gibbs/internal/wire"
	"example.com/gibbs/model"
	"example.com/gibbs/stream"
)

func init() { register("events", "Print the stored events, and follow new ones.", &eventsCmd{}) }

type eventsCmd struct {
	Target string            `arg:"" optional:"" name:"model[.key]" help:"Only this model, or this key."`
	Kind   []model.EventKind `enum:"watch,flag,verdict,change,surprise" help:"Only these kinds: ${enum}."`
	Since  *time.Duration    `placeholder:"AGE" help:"Only events that are newer than this, such as 10m. With 0, only new ones."`
	Follow bool              `default:"true" negatable:"" help:"Wait for new events, until Ctrl-C."`
	JSON   bool              `help:"Print each event as a line of JSON."`
	clientFlags
}

func (*eventsCmd) Help() string {
	return `Examples:

  updater events
  updater events latency.eu --kind watch,change --since 1h
  updater events --no-follow --json`
}

func (c *eventsCmd) Run(ctx context.Context) error {
	filter := stream.EventFilter{Kinds: c.Kind, Follow: c.Follow}
	filter.Model, filter.Key = splitTarget(c.Target)
	if c.Since != nil {
		if *c.Since < 0 {
			return usagef("--since is an age, such as 10m")
		}
		filter.Since = time.Now().Add(-*c.Since)
	}
	s, err := c.dial()
	if err != nil {
		return err
	}
	defer s.close()
	if filter.Model != "" {
		go warnOfUnknownModel(ctx, s, filter.Model)
	}
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetEscapeHTML(false)
	for e, err := range s.Events(ctx, filter) {
		switch {
		case ctx.Err() != nil:
			return nil
		case err == nil && c.JSON:
			err = encoder.Encode(e)
		case err == nil:
			_, err = fmt.Println(eventLine(e))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// warnOfUnknownModel is no error, since the stream may hold the events of a model that no longer runs.
func warnOfUnknownModel(ctx context.Context, s *session, name string) {
	_, err := s.ask(ctx, name, model.Query{Kind: model.KindModel}, new(any))
	if failure, ok := errors.AsType[*model.Error](err); ok && failure.Code == model.CodeUnknownModel {
		fmt.Fprintln(os.Stderr, "!", failure.Message)
	}
}

func eventLine(e model.Event) string {
	target := e.Model
	if e.Key != "" {
		target += "." + e.Key
	}
	words := strings.Fields(fmt.Sprint(e.Kind, " ", e.Name, " ", e.State))
	line := fmt.Sprintf("%s  %s  %s at n = %d", e.Time.Local().Format(time.DateTime), target, strings.Join(words, " "), e.N)
	if detail := eventDetail(e); detail != "" {
		line += ": " + detail
	}
	if e.Skipped > 0 {
		line += fmt.Sprintf(" (%d skipped before it)", e.Skipped)
	}
	return printable(line)
}

func eventDetail(e model.Event) string {
	switch {
	case e.Expired:
		return "the key has expired"
	case e.Kind == model.WatchEvent && slices.Contains(e.Flags, wire.Stale):
		return "the key is stale"
	case e.Change != nil:
		return fmt.Sprintf("the rows have changed since row %d", e.Change.Row)
	case e.Surprise != nil && e.Row != nil:
		return fmt.Sprintf("%.6g where %.6g was fitted, surprise %.2g (message %d, row %d)", e.Row.Target, e.Row.Fitted, *e.Surprise, e.Sequence, e.Row.Position)
	case e.Probability != nil:
		return fmt.Sprintf("P(%s) = %.3f", e.Condition, *e.Probability)
	case e.Always != nil:
		return fmt.Sprintf("it differs from %s by %.4g to %.4g", cmp.Or(e.Baseline, `""`), e.Always.Low, e.Always.High)
	case e.State == model.Raised:
		return e.Meaning
	}
	return ""
}
