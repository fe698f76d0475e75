package jet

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
	RequestTimeout = 2 * time.Second
	RetryPause     = 100 * time.Millisecond
)

// JetStream's error codes that the client library has no name for.
const (
	codeAccountResources jetstream.ErrorCode = 10002
	CodeNoPeers          jetstream.ErrorCode = 10005
	codeServerResources  jetstream.ErrorCode = 10023
	codeMaxConsumers     jetstream.ErrorCode = 10026
	codeStorageResources jetstream.ErrorCode = 10047
	CodeMessageTooLarge  jetstream.ErrorCode = 10054
	CodeStoreFailed      jetstream.ErrorCode = 10077
	CodeSizeRequired     jetstream.ErrorCode = 10113
	codeSizeOverLimit    jetstream.ErrorCode = 10122
	CodeIDInProcess      jetstream.ErrorCode = 10158 // An earlier try awaits its quorum.
)

var ErrDisconnected = errors.New("not connected to NATS")

func ErrorCode(err error) jetstream.ErrorCode {
	if api, ok := errors.AsType[*jetstream.APIError](err); ok {
		return api.ErrorCode
	}
	return 0
}

// IsFull reports whether JetStream refused something for want of room.
func IsFull(err error) bool {
	switch ErrorCode(err) {
	case codeAccountResources, codeServerResources, codeStorageResources:
		return true
	case CodeStoreFailed: // Any failure to store has this code.
		return strings.Contains(err.Error(), "maximum") || strings.Contains(err.Error(), "no space")
	}
	return false
}

// LacksJetStream reports whether the server, or the account, has none.
func LacksJetStream(err error) bool {
	return errors.Is(err, nats.ErrNoResponders) ||
		errors.Is(err, jetstream.ErrJetStreamNotEnabled) || errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount)
}

// IsTransient reports whether err is what an outage or an election looks like.
func IsTransient(err error) bool {
	if api, ok := errors.AsType[*jetstream.APIError](err); ok {
		return api.Code == http.StatusServiceUnavailable || api.Code == http.StatusTooManyRequests || api.ErrorCode == CodeNoPeers
	}
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, nats.ErrTimeout) ||
		errors.Is(err, nats.ErrNoResponders) || errors.Is(err, jetstream.ErrNoStreamResponse) ||
		errors.Is(err, ErrDisconnected) || errors.Is(err, nats.ErrDisconnected)
}

// A Backoff says how long each try may take, and how long to pause between tries.
type Backoff struct {
	Timeout, LongestTimeout time.Duration // The timeout doubles each time that it runs out.
	LongestPause            time.Duration // The pause grows by RetryPause at each failure.
}

// Retry calls op until it succeeds, again returns false for its error, or ctx ends.
// It returns op's last error. again is not asked once ctx has ended.
func (b Backoff) Retry(ctx context.Context, op func(context.Context) error, again func(error) bool) error {
	for timeout, pause := b.Timeout, RetryPause; ; pause = min(pause+RetryPause, max(b.LongestPause, RetryPause)) {
		began := time.Now()
		err := Attempt(ctx, timeout, op)
		if time.Since(began) >= timeout {
			timeout = min(2*timeout, b.LongestTimeout)
		}
		if err == nil || ctx.Err() != nil || !again(err) || !Sleep(ctx, pause) {
			return err
		}
	}
}

// Attempt calls op once, with a deadline.
func Attempt(ctx context.Context, timeout time.Duration, op func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := op(ctx)
	if errors.Is(err, nats.ErrReconnectBufExceeded) { // The client library's word for it.
		return ErrDisconnected
	}
	return err
}

// Sleep reports whether d passed before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return ctx.Err() == nil
	}
}
