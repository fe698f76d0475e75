package stream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/model"
	"example.com/gibbs/stream/internal/fault"
)

func watchedRate() model.Spec {
	return model.Spec{
		Name: "m", Loss: "bernoulli", Target: "y", Key: []string{"k"}, Alpha: 1, Particles: 128, MaxExportedKeys: 1,
		Priors: map[string]string{"p": "beta(1, 1)"}, Watch: map[string]string{"high": "p > 0.5"},
	}
}

// toss publishes n equal rows of a key.
func (b *bench) toss(key string, y, n int) {
	b.Helper()
	b.publish("gibbs.obs.m", []byte(strings.Repeat(fmt.Sprintf(`{"k": %q, "y": %d}`+"\n", key, y), n)))
}

// awaitWatches waits until the stream holds just these events of watches.
func (b *bench) awaitWatches(want ...string) {
	b.Helper()
	b.eventually(func() error {
		var got []string
		for e, err := range NewClient(b.js).Events(b.Context(), EventFilter{Model: "m", Kinds: []model.EventKind{model.WatchEvent}}) {
			if err != nil {
				return err
			}
			got = append(got, e.Key+" "+e.State)
		}
		return unless(slices.Equal(got, want), "the events are %q, want %q", got, want)
	})
}

func TestEventsOutlastCrashesAndHandOvers(t *testing.T) {
	t.Parallel()
	b, spec, cfg := newBench(t, func(o *server.Options) { o.JetStreamLimits.MaxRequestBatch = 2 }), watchedRate(), onlyAtStop
	spec.Partitions, cfg.Name = 2, "same"
	var want []string
	step := func(key string, y, n int, state string) {
		t.Helper()
		b.toss(key, y, n)
		want = append(want, key+" "+state)
		b.awaitWatches(want...)
	}
	r := b.run(cfg, spec)
	step("a", 1, 50, "holds")
	r.crash() // With no checkpoint.
	r = b.run(cfg, spec)
	b.await("m", "a", 50)
	step("b", 1, 50, "holds")
	r.stop()

	r = b.run(cfg, spec)
	step("a", 0, 200, "cleared")
	r.crash() // In the checkpoint, the watch holds.
	b.toss("b", 0, 200)
	r = b.run(cfg, spec)
	want = append(want, "b cleared")
	b.awaitWatches(want...)
	b.await("m", "a", 250)
	step("c", 1, 50, "holds")
	r.stop()

	// The checkpoint alone now says what has been announced.
	b.must(b.js.DeleteStream(t.Context(), EventStream))
	r, want = b.run(cfg, spec), nil
	b.await("m", "c", 50)
	step("d", 1, 50, "holds")
	b.eventually(func() error { return unless(r.metric("gibbs_events_total", "watch") == 1, "the event is not counted") })
}

// A delayingLink keeps the first event of a watch on its way, until the test lets it arrive.
type delayingLink struct {
	jetstream.JetStream
	taken  *atomic.Bool
	arrive chan func(jetstream.JetStream) error
}

func (l delayingLink) Publish(ctx context.Context, subject string, body []byte, options ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	if !strings.HasPrefix(subject, "gibbs.event.m.watch") || l.taken.Swap(true) {
		return l.JetStream.Publish(ctx, subject, body, options...)
	}
	l.arrive <- func(js jetstream.JetStream) error {
		_, err := js.Publish(context.WithoutCancel(ctx), subject, body, options...)
		return err
	}
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestAnEventThatArrivesAfterItsOwnerHasGoneChangesNothing(t *testing.T) {
	t.Parallel()
	for name, replace := range map[string]func(*bench, *runner, model.Spec){
		"crash": func(b *bench, r *runner, spec model.Spec) {
			r.crash()
			b.run(r.cfg, spec)
		},
		"refit": func(b *bench, r *runner, spec model.Spec) {
			spec.Partitions = 2
			r.reload(Refit, spec)
			b.eventually(func() error { return unless(b.lineage("m").Serving.Partitions == 2, "the refit is not done") })
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b, spec := newBench(t), watchedRate()
			taken, arrive := new(atomic.Bool), make(chan func(jetstream.JetStream) error, 1)
			b.wrap = func(js jetstream.JetStream) jetstream.JetStream { return delayingLink{js, taken, arrive} }
			r := b.run(onlyAtStop, spec)
			b.toss("a", 1, 50)
			late := <-arrive
			replace(b, r, spec)
			b.awaitWatches("a holds")
			b.toss("a", 0, 200)
			b.awaitWatches("a holds", "a cleared")
			b.must(late(b.js))
			b.awaitWatches("a holds", "a cleared")
		})
	}
}

func TestEveryKeyHasASubject(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.run(quick, watchedRate())
	sub, err := b.js.Conn().SubscribeSync("gibbs.event.m.watch.>")
	b.must(err)
	var want []string
	for key, subject := range map[string]string{"eu.web": "eu.web", "a b\r\nPUB": "a_b__PUB", "*..>.": "_._._._", "é*": "é*"} {
		b.toss(key, 1, 50)
		message, err := sub.NextMsg(time.Minute)
		b.must(err)
		if message.Subject != "gibbs.event.m.watch."+subject || !strings.Contains(string(message.Data), `"id":"`+message.Header.Get(nats.MsgIdHdr)+`"`) {
			t.Errorf("key %q: %s %v %s", key, message.Subject, message.Header, message.Data)
		}
		want = append(want, key+" holds")
	}
	b.publish("gibbs.event.m.watch", []byte("not an event"))
	b.awaitWatches(want...)
}

func TestTheServiceRunsWithoutItsEventsAndSendsThemOnceItCan(t *testing.T) {
	t.Parallel()
	const denied = "no_auth_user: u\nauthorization {users: [{user: u, password: p, permissions: {publish: {deny: [%q]}}}]}"
	for name, configs := range map[string][2]string{
		"too many streams": {account("max_streams: 3"), account("max_streams: 4")},
		"no room":          {account("max_file: 1GB"), account("max_file: 2GB")},
		"may not create":   {fmt.Sprintf(denied, "$JS.API.*.*."+EventStream), fmt.Sprintf(denied, "other")},
		"may not publish":  {fmt.Sprintf(denied, "gibbs.event.>"), fmt.Sprintf(denied, "other")},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBenchWith(t, configs[0])
			r := b.run(quick, watchedRate())
			b.toss("a", 1, 50)
			b.await("m", "a", 50)
			r.awaitFault(fault.Events)
			r.awaitCommitted()
			b.eventually(r.Ready)
			b.outage(func() { b.config = configs[1] })
			b.awaitWatches("a holds")
		})
	}
}

func TestTheEventStreamTakesLittleOfASmallAccountAndIsMadeAgain(t *testing.T) {
	t.Parallel()
	b, cfg := newBenchWith(t, account("max_file: 24MB")), quick
	cfg.InputBytes = 4 << 20
	b.run(cfg, watchedRate())
	if cfg := b.stream(EventStream).CachedInfo().Config; cfg.MaxBytes <= 0 || cfg.MaxBytes > 24<<20/20 || cfg.Discard != jetstream.DiscardOld {
		t.Errorf("the stream has %d bytes, and %v", cfg.MaxBytes, cfg.Discard)
	}
	b.must(b.js.DeleteStream(t.Context(), EventStream))
	b.toss("a", 1, 50)
	b.awaitWatches("a holds")
}

func TestTheManualsPermissionsAreEnoughToReadEvents(t *testing.T) {
	t.Parallel()
	b := newBenchWith(t, `no_auth_user: u
		authorization {users: [{user: u, password: p}, {user: reader, password: p, permissions: {subscribe: "_INBOX.>", publish: [
			"$JS.API.STREAM.INFO.GIBBS_EVENTS", "$JS.API.CONSUMER.*.GIBBS_EVENTS.>", "$JS.API.CONSUMER.MSG.NEXT.GIBBS_EVENTS.>"]}}]}`)
	b.run(quick, watchedRate())
	b.toss("a", 1, 50)
	nc, err := nats.Connect(b.url(), nats.UserInfo("reader", "p"))
	b.must(err)
	defer nc.Close()
	b.js, err = jetstream.New(nc)
	b.must(err)
	b.awaitWatches("a holds")
	if left := b.stream(EventStream).CachedInfo().State.Consumers; left != 0 {
		t.Errorf("reading left %d consumers behind", left)
	}
}

func TestAFollowerOutlastsAnOutage(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.run(quick, watchedRate())
	b.toss("a", 1, 50)
	b.toss("other", 1, 50)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	var got []string
	for e, err := range NewClient(b.connect()).Events(ctx, EventFilter{Key: "a", Kinds: []model.EventKind{model.WatchEvent}, Follow: true}) {
		if errors.Is(err, context.Canceled) {
			break
		}
		b.must(err)
		if got = append(got, e.State); len(got) == 1 {
			b.outage(func() {})
			b.toss("a", 0, 200)
		} else {
			cancel()
		}
	}
	if !slices.Equal(got, []string{model.Holds, model.Cleared}) {
		t.Errorf("it saw %v", got)
	}
}
