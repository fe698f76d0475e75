package stream

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"

	"example.com/gibbs/model"
	"example.com/gibbs/stream/internal/checkpoint"
	"example.com/gibbs/stream/internal/fault"
	"example.com/gibbs/stream/internal/jet"
)

// A bench is a real NATS server on loopback, with a client.
type bench struct {
	testing.TB
	options server.Options
	config  string // More settings, as in the server's config file.
	domain  string // The JetStream domain that clients ask for.
	node    node
	address atomic.Value
	js      jetstream.JetStream
	wrap    func(jetstream.JetStream) jetstream.JetStream // Is applied to each new connection, unless it is nil.
}

func newBench(t testing.TB, tweaks ...func(*server.Options)) *bench {
	return newBenchWith(t, "", tweaks...)
}

func newBenchWith(t testing.TB, config string, tweaks ...func(*server.Options)) *bench {
	b := &bench{TB: t, config: config, options: server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, JetStream: true, JetStreamMaxStore: 1 << 40, StoreDir: t.TempDir(),
	}}
	for _, tweak := range tweaks {
		tweak(&b.options)
	}
	b.startServer()
	t.Cleanup(b.stopServer)
	b.js = b.connect()
	return b
}

func (b *bench) startServer() {
	if outsideServer == "" {
		b.node = b.startInProcess()
	} else {
		b.node = b.startOutside()
	}
	b.address.Store(b.node.clients)
}

func (b *bench) stopServer() {
	b.address.Store("")
	b.node.stop()
}

func (b *bench) url() string { return "nats://" + b.node.clients }

// Dial reaches the server at whatever port it now has.
func (b *bench) Dial(network, _ string) (net.Conn, error) {
	return net.Dial(network, b.address.Load().(string))
}

func (b *bench) connect() jetstream.JetStream {
	nc, err := nats.Connect(b.url(), nats.SetCustomDialer(b), nats.MaxReconnects(-1),
		nats.ReconnectWait(10*time.Millisecond), nats.ReconnectJitter(0, 0))
	b.must(err)
	b.Cleanup(nc.Close)
	js, err := jetstream.New(nc, jetstream.WithDefaultTimeout(time.Minute))
	if b.domain != "" {
		js, err = jetstream.NewWithDomain(nc, b.domain, jetstream.WithDefaultTimeout(time.Minute))
	}
	if b.must(err); b.wrap != nil {
		return b.wrap(js)
	}
	return js
}

// outage stops the server, does something, and starts it again.
func (b *bench) outage(meanwhile func()) {
	b.stopServer()
	meanwhile()
	b.startServer()
	b.js = b.connect()
}

// A runner is a running Service.
type runner struct {
	*Service
	b      *bench
	log    logBuffer
	cancel context.CancelFunc
	wait   func() error
}

type logBuffer struct {
	sync.Mutex
	bytes.Buffer
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.Lock()
	defer l.Unlock()
	return l.Buffer.Write(p)
}

func (l *logBuffer) text() string {
	l.Lock()
	defer l.Unlock()
	return l.String()
}

// quick has short times, and onlyAtStop commits nothing until it stops.
var (
	quick      = Config{Lease: 900 * time.Millisecond, CheckpointInterval: 20 * time.Millisecond}
	onlyAtStop = Config{Lease: 900 * time.Millisecond, CheckpointInterval: time.Hour}
)

func (b *bench) launch(cfg Config, specs ...model.Spec) *runner {
	r := &runner{b: b}
	cfg.Logger, cfg.Dir = slog.New(slog.NewTextHandler(&r.log, nil)), b.TempDir()
	var err error
	r.Service, err = New(b.connect(), cfg, specs...)
	b.must(err)
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- r.Run(ctx) }()
	r.cancel, r.wait = cancel, sync.OnceValue(func() error { return <-done })
	b.Cleanup(func() {
		r.cancel()
		if err := r.wait(); b.Failed() {
			b.Logf("%s ended with %v, and logged:\n%s", r.cfg.Name, err, r.log.text())
		}
	})
	return r
}

func (b *bench) run(cfg Config, specs ...model.Spec) *runner {
	b.Helper()
	r := b.launch(cfg, specs...)
	b.eventually(r.Ready)
	return r
}

func (r *runner) stop() {
	r.b.Helper()
	r.cancel()
	r.b.must(r.wait())
}

// crash ends the service with no last word to NATS.
func (r *runner) crash() {
	r.js.Conn().Close()
	_ = r.wait()
}

// metric sums the series of a name that have all the given label values.
func (r *runner) metric(name string, values ...string) (sum float64) {
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(r.Service)
	families, err := registry.Gather()
	r.b.must(err)
	for _, family := range families {
		for _, series := range family.Metric {
			matched := 0
			for _, label := range series.Label {
				for _, value := range values {
					matched += int(count(label.GetValue() == value))
				}
			}
			if family.GetName() == name && matched == len(values) {
				sum += series.GetGauge().GetValue() + series.GetCounter().GetValue()
			}
		}
	}
	return sum
}

// awaitFault requires a fault to be both counted and logged by name.
func (r *runner) awaitFault(name string) {
	r.b.Helper()
	r.b.eventually(func() error {
		counted := r.metric("gibbs_faults_total", name) > 0 && r.metric("gibbs_fault_timestamp_seconds", name) > 0
		return unless(counted && strings.Contains(r.log.text(), "fault="+name), "no %s", name)
	})
}

func (r *runner) awaitCommitted() {
	r.b.Helper()
	r.b.eventually(func() error {
		return unless(r.metric("gibbs_uncommitted_messages")+r.metric("gibbs_lag_messages") == 0, "not all is committed")
	})
}

func median(name string) model.Spec {
	return model.Spec{Name: name, Loss: "quantile", Target: "y", Alpha: 1, Particles: 128, Seed: 1, Priors: map[string]string{"*": "normal(0, 10)"}}
}

// rows returns n seeded rows as JSON Lines, with keys k0 and up in turn.
func rows(seed uint64, n, keys int) (lines []byte) {
	rng := rand.New(rand.NewPCG(seed, 0))
	for i := range n {
		lines = fmt.Appendf(lines, `{"k":"k%d","y":%.5f}`+"\n", i%keys, rng.NormFloat64())
	}
	return lines
}

func (b *bench) publish(subject string, messages ...[]byte) {
	b.Helper()
	for _, message := range messages {
		_, err := b.js.Publish(b.Context(), subject, message)
		b.must(err)
	}
}

func (b *bench) ask(kind, name, args string, reply any) error {
	ctx, cancel := context.WithTimeout(b.Context(), 30*time.Second)
	defer cancel()
	raw, err := NewClient(b.js).Ask(ctx, kind, name, []byte(args))
	if err != nil {
		return err
	}
	return json.Unmarshal(raw, reply)
}

// await returns a key's posterior once it covers exactly n rows.
func (b *bench) await(name, key string, n int64) (got *model.Posterior) {
	b.Helper()
	b.eventually(func() error {
		got = new(model.Posterior)
		if err := b.ask("posterior", name, fmt.Sprintf(`{"key": %q}`, key), got); err != nil {
			return err
		}
		return unless(got.N == n, "%s.%s has n = %d, want %d", name, key, got.N, n)
	})
	return got
}

// expect requires every key to come to equal that of a Set given the same messages with no NATS.
func (b *bench) expect(spec model.Spec, messages ...[]byte) (flags []string) {
	b.Helper()
	set, err := model.New(spec, model.OnDemand(), model.WithDir(b.TempDir()))
	b.must(err)
	defer set.Close()
	for _, message := range messages {
		b.must(set.Ingest(b.Context(), model.Message{Data: message}))
	}
	b.must(set.Flush(b.Context()))
	for _, want := range set.Answers() {
		got := b.await(spec.Name, want.Key, want.N)
		if g, w := fmt.Sprint(got.Parameters, got.LogZ), fmt.Sprint(want.Parameters, want.LogZ); g != w {
			b.Fatalf("key %q has %s, want %s", want.Key, g, w)
		}
		flags = append(flags, got.Flags...)
	}
	return flags
}

func (b *bench) head(key string) checkpoint.Head {
	heads, err := b.js.KeyValue(b.Context(), checkpoint.HeadBucket)
	b.must(err)
	h, _, err := checkpoint.ReadHead(b.Context(), heads, key)
	b.must(err)
	return h
}

func (b *bench) stream(name string) jetstream.Stream {
	stream, err := b.js.Stream(b.Context(), name)
	b.must(err)
	return stream
}

func (b *bench) blobs(at checkpoint.Slot) *checkpoint.Blobs {
	return checkpoint.NewBlobs(b.js, b.stream(checkpoint.StateStream), at, jet.NewWindows(), fault.Unheard())
}

func (b *bench) manifest(at checkpoint.Slot, c *checkpoint.Commit) checkpoint.Manifest {
	m, err := b.blobs(at).Manifest(b.Context(), c.Manifest)
	b.must(err)
	return m
}

func (b *bench) eventually(check func() error) {
	b.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if err := check(); err == nil {
			return
		} else if time.Now().After(deadline) {
			b.Fatal(err)
		}
	}
}

func (b *bench) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func unless(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// mentions requires an error that holds each of the words.
func mentions(err error, words ...string) error {
	if err == nil {
		return errors.New("no error")
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			return fmt.Errorf("%q does not mention %q", err.Error(), word)
		}
	}
	return nil
}
