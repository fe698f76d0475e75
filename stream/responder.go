package stream

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"example.com/gibbs/model"
)

const (
	queryTimeout  = 20 * time.Second
	queriesAtOnce = 64
)

// A responder works out replies, several at once: a subscription alone takes one at a time.
type responder struct {
	nc     *nats.Conn
	ctx    context.Context
	cancel context.CancelFunc
	places chan struct{}
}

func newResponder(nc *nats.Conn) *responder {
	r := &responder{nc: nc, places: make(chan struct{}, queriesAtOnce)}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	return r
}

// close returns once no reply is being worked out.
func (r *responder) close() {
	r.cancel()
	for range queriesAtOnce {
		r.places <- struct{}{}
	}
}

func (r *responder) reply(to string, answer answer, done func(status int)) {
	if to == "" {
		return
	}
	select {
	case <-r.ctx.Done():
		return
	case r.places <- struct{}{}:
	}
	go func() {
		defer func() { <-r.places }()
		ctx, cancel := context.WithTimeout(r.ctx, queryTimeout)
		defer cancel()
		data, err := answer(ctx)
		message, status := nats.NewMsg(to), http.StatusOK
		switch message.Data = data; {
		case err != nil:
			status = fail(message, *model.AsError(err))
		case int64(len(data)) > r.nc.MaxPayload():
			status = fail(message, *tooLarge("answer", r.nc))
		}
		_ = r.nc.PublishMsg(message) // The caller times out, and asks again.
		done(status)
	}()
}

// fail puts an error in the body, for any client, and in micro's headers.
func fail(message *nats.Msg, e model.Error) int {
	e.Message = fmt.Sprintf("%.1000s", e.Message)
	message.Data, _ = json.Marshal(e) // Two strings.
	message.Header.Set(micro.ErrorCodeHeader, strconv.Itoa(e.Status()))
	message.Header.Set(micro.ErrorHeader, strings.Join(strings.Fields(e.Message), " "))
	return e.Status()
}
