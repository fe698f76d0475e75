package stream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/stream/internal/jet"
)

// Clusters of NATS 2.10 and 2.11 remember the id of a message that they refused. When it
// comes again, 2.10 acknowledges it as a duplicate, and 2.11 says that it is in process.
func TestClusterStoresEachBatchOnceThroughAFullStream(t *testing.T) {
	t.Parallel()
	if outsideServer == "" {
		t.Skip("needs an older server, named by UPDATER_TEST_NATS_SERVER")
	}
	b := newCluster(t)["node0"]
	b.eventually(func() error {
		return jet.Attempt(t.Context(), jet.RequestTimeout, func(ctx context.Context) error {
			_, err := b.js.CreateStream(ctx, jetstream.StreamConfig{Name: "events", Replicas: 3, MaxMsgs: 1, Discard: jetstream.DiscardNew})
			return err
		})
	})
	input, writer := b.stream("events"), NewClient(b.js).NewWriter("events")
	var stored []byte
	takeOut := func() {
		last := b.stream("events").CachedInfo().State.LastSeq
		message, err := input.GetMsg(t.Context(), last)
		b.must(err)
		stored = append(stored, message.Data...)
		b.must(input.Purge(t.Context()))
	}
	writer.OnFull = takeOut
	for i := range 4 {
		b.must(errors.Join(writer.Write(t.Context(), fmt.Append(nil, i)), writer.Flush(t.Context())))
	}
	if takeOut(); !bytes.Equal(stored, []byte("0\n1\n2\n3\n")) {
		t.Errorf("the stream was given %q", stored)
	}
}

func TestWriterNamesAMissingStream(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	writer := NewClient(b.js).NewWriter("gibbs.obs.nobody")
	b.must(mentions(writer.Write(t.Context(), make([]byte, 1<<20)), "max_payload"))
	b.must(writer.Write(t.Context(), []byte("1")))
	b.must(mentions(writer.Flush(t.Context()), "no JetStream stream"))
}

func TestWriterChangesAnIDOnlyIfNoTryMayHaveBeenStored(t *testing.T) {
	t.Parallel()
	const (
		stored      = `{"stream": "events", "seq": 1}`
		pending     = `{"error": {"code": 409, "err_code": 10158, "description": "duplicate message id is in process"}}`
		oldPending  = `{"stream": "events", "seq": 0, "duplicate": true}`
		streamFull  = `{"error": {"code": 503, "err_code": 10077, "description": "maximum bytes exceeded"}}`
		accountFull = `{"error": {"code": 400, "err_code": 10002, "description": "resource limits exceeded for account"}}`
		unsure      = `{"error": {"code": 503, "description": "raft: not leader"}}`
	)
	b := newBench(t)
	for name, c := range map[string]struct {
		replies []string
		ids     int
	}{
		"awaiting a quorum":         {[]string{pending, stored}, 1},
		"awaiting a quorum on 2.10": {[]string{oldPending, stored}, 1},
		"refused":                   {[]string{streamFull, stored}, 1},
		"refused and remembered":    {[]string{streamFull, oldPending, streamFull, pending, stored}, 3},
		"in doubt since refused":    {[]string{streamFull, unsure, pending, stored}, 1},
		"refused by the account":    {[]string{unsure, accountFull, pending, stored}, 1},
	} {
		ids := make(chan string, len(c.replies))
		stream, err := b.js.Conn().Subscribe("events", func(m *nats.Msg) {
			ids <- m.Header.Get(jetstream.MsgIDHeader)
			_ = m.Respond([]byte(c.replies[len(ids)-1]))
		})
		b.must(err)
		writer := NewClient(b.js).NewWriter("events")
		b.must(errors.Join(writer.Write(t.Context(), []byte("1")), writer.Flush(t.Context()), stream.Unsubscribe()))
		tries, distinct := len(ids), map[string]bool{}
		for range tries {
			distinct[<-ids] = true
		}
		if tries != len(c.replies) || len(distinct) != c.ids {
			t.Errorf("%s: %d tries with %d ids, want %d with %d", name, tries, len(distinct), len(c.replies), c.ids)
		}
	}
}

func TestABatchIsNotRepeatedBeyondTheDuplicateWindow(t *testing.T) {
	var sending delivery
	sending.note(time.Now().Add(-4*time.Second), context.DeadlineExceeded)
	if err := errors.Join(sending.checkRepeat(2*time.Minute), mentions(sending.checkRepeat(time.Second), "duplicate_window")); err != nil {
		t.Error(err)
	}
}

// The publisher has only the permissions that the manual gives it.
func TestWriterHeedsTheStreamsSettings(t *testing.T) {
	t.Parallel()
	b, spec := newBenchWith(t, `
		no_auth_user: updater
		authorization {users: [
			{user: updater, password: u}
			{user: publisher, password: p, permissions: {publish: [small, mute, "gibbs.query.>"], subscribe: "_INBOX.>"}}
		]}`), median("m")
	b.createStream(jetstream.StreamConfig{Name: "small", MaxMsgSize: 1000})
	b.createStream(jetstream.StreamConfig{Name: "mute", NoAck: true})
	spec.Subject = "small"
	b.run(quick, spec)
	nc, err := nats.Connect(b.url(), nats.UserInfo("publisher", "p"))
	b.must(err)
	defer nc.Close()
	js, err := jetstream.New(nc)
	b.must(err)

	writer := NewClient(js).NewWriter("small")
	for row := range bytes.Lines(rows(1, 500, 1)) {
		b.must(writer.Write(t.Context(), row))
	}
	b.must(writer.Flush(t.Context()))
	b.expect(spec, rows(1, 500, 1))
	b.must(mentions(writer.Check(make([]byte, 1000)), "max_msg_size"))

	b.must(mentions(NewClient(js).NewWriter("mute").Write(t.Context(), []byte("1")), "no_ack", "nats stream edit mute"))
	if stored := b.stream("mute").CachedInfo().State.Msgs; stored > 0 {
		t.Errorf("%d messages were sent to a stream that acknowledges none", stored)
	}
}
