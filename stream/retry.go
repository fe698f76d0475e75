package stream

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	requestTimeout = 2 * time.Second
	retryPause     = 100 * time.Millisecond
)

// JetStream's error codes that the client library has no name for.
const (
	codeAccountResources jetstream.ErrorCode = 10002
	codeNoPeers          jetstream.ErrorCode = 10005
	codeServerResources  jetstream.ErrorCode = 10023
	codeMaxConsumers     jetstream.ErrorCode = 10026
	codeStorageResources jetstream.ErrorCode = 10047
	codeStoreFailed      jetstream.ErrorCode = 10077
	codeSizeRequired     jetstream.ErrorCode = 10113
	codeSizeOverLimit    jetstream.ErrorCode = 10122
	codeIDInProcess      jetstream.ErrorCode = 10158 // An earlier try awaits its quorum.
)

var errDisconnected = errors.New("not connected to NATS")

func errorCode(err error) jetstream.ErrorCode {
	if api, ok := errors.AsType[*jetstream.APIError](err); ok {
		return api.ErrorCode
	}
	return 0
}

// isFull reports whether JetStream refused something for want of room.
func isFull(err error) bool {
	switch errorCode(err) {
	case codeAccountResources, codeServerResources, codeStorageResources:
		return true
	case codeStoreFailed: // Any failure to store has this code.
		return strings.Contains(err.Error(), "maximum") || strings.Contains(err.Error(), "no space")
	}
	return false
}

// lacksJetStream reports whether the server, or the account, has none.
func lacksJetStream(err error) bool {
	return errors.Is(err, nats.ErrNoResponders) ||
		errors.Is(err, jetstream.ErrJetStreamNotEnabled) || errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount)
}

// isTransient reports whether err is what an outage or an election looks like.
func isTransient(err error) bool {
	if api, ok := errors.AsType[*jetstream.APIError](err); ok {
		return api.Code == http.StatusServiceUnavailable || api.Code == http.StatusTooManyRequests || api.ErrorCode == codeNoPeers
	}
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, nats.ErrTimeout) ||
		errors.Is(err, nats.ErrNoResponders) || errors.Is(err, jetstream.ErrNoStreamResponse) ||
		errors.Is(err, errDisconnected) || errors.Is(err, nats.ErrDisconnected)
}

// A backoff says how long each try may take, and how long to pause between tries.
type backoff struct {
	timeout, longestTimeout time.Duration // The timeout doubles each time that it runs out.
	longestPause            time.Duration // The pause grows by retryPause at each failure.
}

// retry calls op until it succeeds, again returns false for its error, or ctx ends.
// It returns op's last error. again is not asked once ctx has ended.
func (b backoff) retry(ctx context.Context, op func(context.Context) error, again func(error) bool) error {
	for timeout, pause := b.timeout, retryPause; ; pause = min(pause+retryPause, max(b.longestPause, retryPause)) {
		began := time.Now()
		err := attempt(ctx, timeout, op)
		if time.Since(began) >= timeout {
			timeout = min(2*timeout, b.longestTimeout)
		}
		if err == nil || ctx.Err() != nil || !again(err) || !sleep(ctx, pause) {
			return err
		}
	}
}

// attempt calls op once, with a deadline.
func attempt(ctx context.Context, timeout time.Duration, op func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := op(ctx)
	if errors.Is(err, nats.ErrReconnectBufExceeded) { // The client library's word for it.
		return errDisconnected
	}
	return err
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return ctx.Err() == nil
	}
}
