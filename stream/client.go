package stream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nats.go/micro"
)

// A Client publishes rows and asks queries. It is safe for concurrent use.
type Client struct{ js jetstream.JetStream }

// NewClient returns a client of the updaters that js reaches.
func NewClient(js jetstream.JetStream) *Client { return &Client{js} }

// An Error is a query's failure.
type Error struct {
	Code    int // As in HTTP: 400, 404, 413, 503 or 504.
	Message string
}

func (e *Error) Error() string { return e.Message }

var errNoUpdater = &Error{http.StatusServiceUnavailable, "no updater is running on this NATS server"}

// Ask sends a query of a kind ("posterior", "draws", "predict", "compare", "keys"
// or "model") about a model, and returns the reply's JSON. The kind "models" takes
// no model. args is a JSON object that holds the key and other arguments, or nil.
//
// While a partition moves between updaters Ask tries again, until ctx ends.
// Every error is an [*Error].
func (c *Client) Ask(ctx context.Context, kind, model string, args []byte) ([]byte, error) {
	subject := queryPrefix + kind
	if kind != kindModels {
		if !isName(model) {
			return nil, &Error{http.StatusNotFound, fmt.Sprintf("no model is named %q", model)}
		}
		subject += "." + model
	}
	var last *Error
	for wait := requestTimeout; ; {
		reply, failure := request(ctx, c.js.Conn(), subject, args, wait)
		switch {
		case failure == nil:
			return reply, nil
		case failure == errNoUpdater || failure.Code < http.StatusServiceUnavailable:
			return nil, failure
		case failure.Code == http.StatusGatewayTimeout:
			wait *= 2
		}
		if last == nil || ctx.Err() == nil {
			last = failure
		}
		if !sleep(ctx, retryPause) {
			return nil, last
		}
	}
}

// request asks once.
func request(ctx context.Context, nc *nats.Conn, subject string, body []byte, wait time.Duration) ([]byte, *Error) {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	reply, err := nc.RequestWithContext(ctx, subject, body)
	switch {
	case errors.Is(err, nats.ErrNoResponders):
		return nil, errNoUpdater
	case errors.Is(err, nats.ErrMaxPayload):
		return nil, &Error{http.StatusRequestEntityTooLarge, fmt.Sprintf("the query is over the NATS server's max_payload of %d bytes", nc.MaxPayload())}
	case err != nil && !nc.IsConnected():
		return nil, &Error{http.StatusServiceUnavailable, errDisconnected.Error()}
	case err != nil:
		return nil, &Error{http.StatusGatewayTimeout, "no updater answered in time"}
	}
	code, err := strconv.Atoi(reply.Header.Get(micro.ErrorCodeHeader))
	if err != nil {
		return reply.Data, nil
	}
	failure := struct{ Error string }{reply.Header.Get(micro.ErrorHeader)}
	_ = json.Unmarshal(reply.Data, &failure) // The body has the message uncut; the header will do.
	return nil, &Error{code, failure.Error}
}
