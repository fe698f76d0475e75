package stream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nats.go/micro"

	"example.com/gibbs/model"
	"example.com/gibbs/stream/internal/input"
	"example.com/gibbs/stream/internal/jet"
)

// askBackoff comes to wait longer than any answer may take.
var askBackoff = jet.Backoff{Timeout: jet.RequestTimeout, LongestTimeout: 2 * queryTimeout}

// A Client publishes rows and asks queries. It is safe for concurrent use.
type Client struct{ js jetstream.JetStream }

// NewClient returns a client of the updaters that js reaches.
func NewClient(js jetstream.JetStream) *Client { return &Client{js} }

var errNoUpdater = &model.Error{Code: model.CodeUnavailable, Message: "no updater is running on this NATS server"}

func tooLarge(what string, nc *nats.Conn) *model.Error {
	return &model.Error{Code: model.CodeTooLarge, Message: fmt.Sprintf("the %s is over the NATS server's max_payload of %d bytes", what, nc.MaxPayload())}
}

// Ask sends a query of one of [model.QueryKinds], such as "posterior", about a
// model, and returns the reply's JSON. The kind [KindModels] takes no model.
// args is a JSON object that holds the key and other arguments, or nil.
//
// While a partition moves between updaters Ask tries again, until ctx ends.
// Every error is a [*model.Error].
func (c *Client) Ask(ctx context.Context, kind, name string, args []byte) ([]byte, error) {
	subject := queryPrefix + kind
	if kind != KindModels {
		if !input.IsName(name) {
			return nil, &model.Error{Code: model.CodeUnknownModel, Message: fmt.Sprintf("no model is named %q", name)}
		}
		subject += "." + name
	}
	var reply []byte
	var last *model.Error
	err := askBackoff.Retry(ctx, func(try context.Context) error {
		var failure *model.Error
		if reply, failure = request(try, c.js.Conn(), subject, args, askBackoff.LongestTimeout); failure == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil { // A try that ctx cut short says less than the one before.
			last = failure
		}
		return last
	}, func(error) bool { return last != errNoUpdater && last.Status() >= http.StatusServiceUnavailable })
	return reply, err
}

// Model returns what asks one model of the service, for [model.Ask] and [model.Predict].
func (c *Client) Model(name string) model.Answerer { return remoteModel{c, name} }

type remoteModel struct {
	client *Client
	name   string
}

func (m remoteModel) Answer(ctx context.Context, q model.Query) ([]byte, error) {
	args, err := json.Marshal(q)
	if err != nil {
		return nil, &model.Error{Code: model.CodeBadRequest, Message: err.Error()}
	}
	return m.client.Ask(ctx, q.Kind, m.name, args)
}

// request asks once.
func request(ctx context.Context, nc *nats.Conn, subject string, body []byte, wait time.Duration) ([]byte, *model.Error) {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	reply, err := nc.RequestWithContext(ctx, subject, body)
	switch {
	case errors.Is(err, nats.ErrNoResponders):
		return nil, errNoUpdater
	case errors.Is(err, nats.ErrMaxPayload):
		return nil, tooLarge("query", nc)
	case err != nil && !nc.IsConnected():
		return nil, &model.Error{Code: model.CodeUnavailable, Message: jet.ErrDisconnected.Error()}
	case err != nil:
		return nil, &model.Error{Code: model.CodeTimeout, Message: "no updater answered in time"}
	case reply.Header.Get(micro.ErrorCodeHeader) == "":
		return reply.Data, nil
	}
	failure := &model.Error{Code: model.CodeUnavailable, Message: reply.Header.Get(micro.ErrorHeader)}
	_ = json.Unmarshal(reply.Data, failure) // Without a body, the header will do.
	return nil, failure
}
