package events

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"slices"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"example.com/gibbs/model"
	"example.com/gibbs/stream/internal/fault"
	"example.com/gibbs/stream/internal/jet"
)

// A Log is the [model.EventLog] of one partition. Its bookmarks are sequences of the stream.
// Its calls return only once they have succeeded, or their context has ended.
type Log struct {
	JS       jetstream.JetStream
	Model    string
	Replicas int // Of the stream, should it have to be created.

	Fence    Fence
	Stored   func(model.Event) // Is told of each event that the stream has acknowledged.
	Patience time.Duration     // How long a failure that looks like an election may last before it is a fault.
	Faults   *fault.Tracker
	Logger   *slog.Logger
}

// backoff pauses for long in the end, since each try to publish reaches the subscribers of core NATS again.
var backoff = jet.Backoff{Timeout: jet.RequestTimeout, LongestTimeout: 4 * jet.RequestTimeout, LongestPause: 2 * time.Second}

var (
	errSuperseded = errors.New("the partition may have another owner")
	errNotStored  = errors.New("the event awaits its quorum")
)

// retry calls op until it succeeds. After a failure it sees that the stream exists. The fault that it reports
// does not stand, since the partition learns and answers as before, and so must stay ready.
func (l *Log) retry(ctx context.Context, op func(context.Context) error) error {
	failed, reported, since := false, false, time.Now()
	err := backoff.Retry(ctx, func(ctx context.Context) error {
		if l.Fence.Superseded() {
			return errSuperseded
		}
		if failed {
			if _, err := Ensure(ctx, l.JS, l.Replicas); err != nil {
				return err
			}
		}
		return op(ctx)
	}, func(err error) bool {
		if failed = true; l.Fence.Superseded() || !l.JS.Conn().IsConnected() { // The lease reports that.
			since = time.Now()
		} else if !reported && time.Since(since) > l.Patience {
			reported = true
			l.Faults.Report(fault.Events, "events cannot be stored, and will wait; check the account's limits and this user's permissions", err)
		}
		return true
	})
	if err == nil && reported {
		l.Logger.Info("storing events works again")
	}
	return err
}

// Append implements [model.EventLog].
func (l *Log) Append(ctx context.Context, events []model.Event) (bookmark uint64, err error) {
	bodies := make([]json.RawMessage, len(events))
	for i, e := range events {
		if bodies[i], err = jsonv2.Marshal(e); err != nil {
			return 0, err
		}
	}
	for len(bodies) > 0 {
		n := fitting(bodies, min(pledgeBytes, int(l.JS.Conn().MaxPayload()/2)))
		if err := l.pledge(ctx, bodies[:n]); err != nil {
			return 0, err
		}
		last, err := l.publishAll(ctx, bodies[:n])
		if err != nil {
			return 0, err
		}
		bodies, bookmark = bodies[n:], max(bookmark, last)
	}
	return bookmark, l.pledge(ctx, nil)
}

// publishAll stores events in any order, and returns the highest of their sequences.
func (l *Log) publishAll(ctx context.Context, bodies []json.RawMessage) (uint64, error) {
	sequences := make([]uint64, len(bodies))
	err := l.retry(ctx, func(ctx context.Context) error {
		var publishers errgroup.Group
		for i, body := range bodies {
			if sequences[i] == 0 {
				publishers.Go(func() (err error) {
					sequences[i], err = l.publish(ctx, body)
					return err
				})
			}
		}
		return publishers.Wait()
	})
	return slices.Max(sequences), err
}

func (l *Log) publish(ctx context.Context, body []byte) (sequence uint64, _ error) {
	var e model.Event
	if err := jsonv2.Unmarshal(body, &e); err != nil {
		return 0, err
	}
	ack, err := l.JS.Publish(ctx, Subject(e), body, jetstream.WithMsgID(e.ID), jetstream.WithRetryAttempts(0))
	if err != nil {
		return 0, err
	} else if ack.Sequence == 0 { // That is how NATS 2.10 says it.
		return 0, errNotStored
	}
	l.Stored(e)
	return ack.Sequence, nil
}

// Read implements [model.EventLog]. It asks for one event at a time: there are seldom
// any, and it must not take one of an account's few consumers from the input.
func (l *Log) Read(ctx context.Context, after uint64, found func(model.Event)) (bookmark uint64, _ error) {
	if err := l.redeem(ctx); err != nil {
		return 0, err
	}
	err := l.retry(ctx, func(ctx context.Context) error {
		stream, err := l.JS.Stream(ctx, Stream)
		if err == nil {
			bookmark = stream.CachedInfo().State.LastSeq
		}
		return err
	})
	if after > bookmark { // The stream has been made anew.
		after = 0
	}
	for err == nil {
		var next *jet.StoredMessage
		err = l.retry(ctx, func(ctx context.Context) (err error) {
			next, err = jet.AskLeader(ctx, l.JS, Stream, jet.Lookup{Sequence: after + 1, NextFor: prefix + l.Model + ".>"})
			return err
		})
		if next == nil {
			break
		}
		if e, ok := decode(next.Data); ok {
			found(e)
		}
		after = next.Sequence
	}
	return max(bookmark, after), err
}

// decode passes over what somebody else has published on these subjects.
func decode(body []byte) (e model.Event, ok bool) {
	err := jsonv2.Unmarshal(body, &e)
	return e, err == nil && e.ID != ""
}
