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
	Code    int    `json:"-"`    // As in HTTP: 400, 404, 413, 503 or 504.
	Reason  string `json:"code"` // bad_request, unknown_model, unknown_key, too_large, unavailable or timeout.
	Message string `json:"error"`
}

func (e *Error) Error() string { return e.Message }

var errNoUpdater = &Error{http.StatusServiceUnavailable, "unavailable", "no updater is running on this NATS server"}

func tooLarge(what string, nc *nats.Conn) *Error {
	return &Error{http.StatusRequestEntityTooLarge, "too_large", fmt.Sprintf("the %s is over the NATS server's max_payload of %d bytes", what, nc.MaxPayload())}
}

// Ask sends a query of a kind ("posterior", "draws", "predict", "compare", "keys"
// or "model") about a model, and returns the reply's JSON. The kind "models" takes
// no model. args is a JSON object that holds the key and other arguments, or nil.
//
// While a partition moves between updaters Ask tries again, until ctx ends.
// Every error is an [*Error].
func (c *Client) Ask(ctx context.Context, kind, model string, args []byte) ([]byte, error) {
	subject := queryPrefix + kind
	if kind != KindModels {
		if !isName(model) {
			return nil, &Error{http.StatusNotFound, "unknown_model", fmt.Sprintf("no model is named %q", model)}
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
		return nil, tooLarge("query", nc)
	case err != nil && !nc.IsConnected():
		return nil, &Error{http.StatusServiceUnavailable, "unavailable", errDisconnected.Error()}
	case err != nil:
		return nil, &Error{http.StatusGatewayTimeout, "timeout", "no updater answered in time"}
	}
	code, err := strconv.Atoi(reply.Header.Get(micro.ErrorCodeHeader))
	if err != nil {
		return reply.Data, nil
	}
	failure := &Error{Code: code, Message: reply.Header.Get(micro.ErrorHeader)}
	_ = json.Unmarshal(reply.Data, failure) // Without a body, the headers will do.
	return nil, failure
}
