package stream

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/stream/internal/checkpoint"
	"example.com/gibbs/stream/internal/fault"
	"example.com/gibbs/stream/internal/jet"
)

// needsVersion skips a test of what older servers lack.
func (b *bench) needsVersion(version string) {
	if found := b.js.Conn().ConnectedServerVersion(); slices.Compare(parseVersion(found), parseVersion(version)) < 0 {
		b.Skipf("this needs NATS %s, not %s", version, found)
	}
}

// account is the config of a server whose clients all share an account with these JetStream limits.
func account(limits string) string {
	return fmt.Sprintf("no_auth_user: u\naccounts {A {users: [{user: u, password: p}], jetstream {%s}}}", limits)
}

// learns requires a model to learn rows exactly, across a restart, with no fault.
func (b *bench) learns(subject, publishTo string) {
	b.Helper()
	spec := median("m")
	spec.Subject, spec.Key = subject, []string{"k"}
	var sent [][]byte
	for range 2 {
		r := b.run(quick, spec)
		for range 30 {
			sent = append(sent, rows(uint64(len(sent)), 3, 1))
			b.publish(publishTo, sent[len(sent)-1])
		}
		b.expect(spec, sent...)
		if faults := r.metric("gibbs_faults_total", fault.Gap) + r.metric("gibbs_faults_total", fault.Stalled); faults > 0 {
			b.Fatalf("%v faults", faults)
		}
		r.stop()
	}
}

func TestOldServersAreRefused(t *testing.T) {
	for _, c := range []struct {
		version  string
		replicas int
		needs    string
	}{{"2.8.4", 0, "2.9.0"}, {"2.9.10", 1, ""}, {"2.9.25", 3, "2.10.23"}, {"2.10.22", 3, "2.10.23"}, {"2.10.23-RC.1", 3, ""}, {"3.0.0", 5, ""}, {"", 3, ""}} {
		if err := checkVersion(c.version, c.replicas); c.needs == "" && err != nil || c.needs != "" && mentions(err, c.version, c.needs) != nil {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestServerWithMaxRequestBatch(t *testing.T) {
	t.Parallel()
	newBench(t, func(o *server.Options) { o.JetStreamLimits.MaxRequestBatch = 7 }).learns("", "gibbs.obs.m")
}

func TestInputThatIsNotDeliveredIsAFault(t *testing.T) {
	t.Parallel()
	const users = `no_auth_user: u
		authorization {users: [{user: u, password: p, permissions: {publish: {deny: [%q]}}}]}`
	b := newBenchWith(t, fmt.Sprintf(users, "$JS.API.CONSUMER.MSG.NEXT.>"))
	r := b.run(quick, median("m"))
	b.publish("gibbs.obs.m", []byte("1"))
	r.awaitFault(fault.Stalled)
	b.eventually(func() error { return mentions(r.Ready(), fault.Stalled, "GIBBS_OBS_m") })
	b.outage(func() { b.config = fmt.Sprintf(users, "other") })
	b.await("m", "", 1)
	b.eventually(r.Ready)
}

func TestAccountThatRequiresSizes(t *testing.T) {
	t.Parallel()
	newBenchWith(t, account("max_bytes_required: true, max_mem: 0, max_file: 10GB")).learns("", "gibbs.obs.m")

	b, cfg := newBenchWith(t, account("max_bytes_required: true, disk_max_stream_bytes: 100MB")), quick
	b.must(mentions(b.launch(cfg, median("m")).wait(), "disk_max_stream_bytes", "--state-size"))
	cfg.StateBytes = 50 << 20
	b.must(mentions(b.launch(cfg, median("m")).wait(), "disk_max_stream_bytes", "--stream-size"))
	cfg.InputBytes = 50 << 20
	b.run(cfg, median("m"))
}

func TestAnswersGoOnInAFullAccount(t *testing.T) {
	t.Parallel()
	b, spec, cfg := newBenchWith(t, account("max_file: 5MB")), median("m"), quick
	b.needsVersion("2.10.0") // 2.9 counts a head only after it has replaced the last.
	cfg.InputBytes = 4 << 20
	b.createStream(jetstream.StreamConfig{Name: "other"})
	r := b.run(cfg, spec)
	b.publish("gibbs.obs.m", rows(1, 100, 1))
	b.await("m", "", 100)
	r.awaitCommitted()
	for size := 1 << 19; size > 0; {
		if _, err := b.js.Publish(t.Context(), "other", make([]byte, size)); jet.IsFull(err) {
			size /= 2
		} else {
			b.must(err)
		}
	}
	r.awaitFault(fault.StoreFull)
	time.Sleep(2 * cfg.Lease)
	b.await("m", "", 100)
	b.must(mentions(r.Ready(), fault.StoreFull))

	b.must(b.stream("other").Purge(t.Context()))
	b.eventually(r.Ready)
	b.publish("gibbs.obs.m", rows(2, 100, 1))
	b.expect(spec, rows(1, 100, 1), rows(2, 100, 1))
}

func TestUsersStreamsOfEveryShape(t *testing.T) {
	t.Parallel()
	type config = jetstream.StreamConfig
	all, some := &jetstream.StreamSource{Name: "ORIGIN"}, &jetstream.StreamSource{Name: "ORIGIN", FilterSubject: "in.a"}
	renamed := &jetstream.StreamSource{Name: "ORIGIN", SubjectTransforms: []jetstream.SubjectTransformConfig{{Source: "in.*", Destination: "out.{{wildcard(1)}}"}}}
	transform := config{Subjects: []string{"in.*"}, SubjectTransform: &jetstream.SubjectTransformConfig{Source: "in.*", Destination: "out.$1"}}
	for name, c := range map[string]struct {
		stream  config
		subject string
		refusal []string
	}{
		"mirror":             {config{Mirror: all}, "in.*", nil},
		"source":             {config{Sources: []*jetstream.StreamSource{all}}, "in.*", nil},
		"filtered source":    {config{Sources: []*jetstream.StreamSource{some}}, "in.*", nil},
		"renaming source":    {config{Sources: []*jetstream.StreamSource{renamed}}, "out.*", nil},
		"transform":          {transform, "out.*", nil},
		"inactive_threshold": {config{Subjects: []string{"in.*"}, ConsumerLimits: jetstream.StreamConsumerLimits{InactiveThreshold: time.Second}}, "in.*", nil},
		"filtered mirror":    {config{Mirror: some}, "in.*", []string{"mirror with a subject filter", "sources"}},
		"unrelated mirror":   {config{Mirror: all}, "elsewhere", []string{"no JetStream stream holds"}},
		"transformed away":   {transform, "in.*", []string{"subject_transform", "out.*"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// The origin is in another domain, as it is wherever a copy is all that there is to read.
			hub, leaf := newLeaf(t, func(o *server.Options) { o.JetStreamDomain = "leaf" })
			leaf.needsVersion("2.10.0")
			cfg := c.stream
			if cfg.Name = "EVENTS"; cfg.Subjects == nil {
				hub.createStream(config{Name: "ORIGIN", Subjects: []string{"in.*"}})
				fromHub := func(source jetstream.StreamSource) *jetstream.StreamSource {
					source.Domain = "hub"
					return &source
				}
				if cfg.Mirror != nil {
					cfg.Mirror = fromHub(*cfg.Mirror)
				} else {
					cfg.Sources = []*jetstream.StreamSource{fromHub(*cfg.Sources[0])}
				}
			}
			leaf.createStream(cfg)
			leaf.eventually(func() error {
				_, err := leaf.js.Publish(t.Context(), "in.a", nil)
				return err
			})
			leaf.eventually(func() error { return unless(leaf.stream("EVENTS").CachedInfo().State.Msgs > 0, "nothing is copied") })
			if spec := median("m"); c.refusal != nil {
				spec.Subject = c.subject
				leaf.must(mentions(leaf.launch(quick, spec).wait(), c.refusal...))
			} else {
				leaf.learns(c.subject, "in.a")
			}
		})
	}
}

func TestATransformAddedLaterIsAFault(t *testing.T) {
	t.Parallel()
	b, spec := newBench(t), median("m")
	b.needsVersion("2.10.0")
	cfg := jetstream.StreamConfig{Name: "events"}
	b.createStream(cfg)
	spec.Subject = "events"
	r := b.run(quick, spec)
	cfg.SubjectTransform = &jetstream.SubjectTransformConfig{Source: ">", Destination: "old.>"}
	_, err := b.js.UpdateStream(t.Context(), cfg)
	b.must(err)
	b.eventually(func() error { return mentions(r.Ready(), "subject_transform") })
}

// newLeaf returns a server with the JetStream domain "hub", and a leaf node of it. Both have a small max_payload,
// and their link stays down once it is dropped.
func newLeaf(t *testing.T, tweak func(*server.Options)) (hub, leaf *bench) {
	const maxPayload = 32 << 10
	hub = newBenchWith(t, leafListener, func(o *server.Options) { o.ServerName, o.JetStreamDomain, o.MaxPayload = "hub", "hub", maxPayload })
	leaf = newBenchWith(t, fmt.Sprintf(`leafnodes {reconnect: 3600, remotes: [{url: "nats://%s"}]}`, hub.node.leaves), tweak,
		func(o *server.Options) { o.ServerName, o.MaxPayload = "leaf", maxPayload })
	leaf.eventually(func() error {
		_, err := leaf.js.Conn().Request("$JS.hub.API.INFO", nil, time.Second)
		return err
	})
	return hub, leaf
}

func TestJetStreamAcrossALeafNodesLink(t *testing.T) {
	t.Parallel()
	hub, leaf := newLeaf(t, func(o *server.Options) { o.JetStream = false })
	spec := median("m")
	spec.Key = []string{"k"}
	leaf.domain = "other"
	leaf.must(mentions(leaf.launch(quick, spec).wait(), `domain "other"`, "--js-domain"))
	leaf.domain = "hub"
	leaf.js = leaf.connect()

	// The last message read fills max_payload, and a listing of the store would be far over it.
	sent := [][]byte{rows(1, 1000, 2), rows(2, 10, 2)}
	sent[1] = append(sent[1], bytes.Repeat([]byte(" "), int(hub.js.Conn().MaxPayload())-len(sent[1]))...)
	r := leaf.run(quick, spec)
	leaf.publish("gibbs.obs.m", sent...)
	leaf.expect(spec, sent...)
	r.stop()
	for i := range 700 {
		hub.publish(fmt.Sprintf("gibbs.state.m.0.%016x-%012d.0", 1, i), []byte("left by a process that died"))
	}

	leaf.run(quick, spec)
	leaf.publish("gibbs.obs.m", rows(3, 10, 2))
	if flags := leaf.expect(spec, append(sent, rows(3, 10, 2))...); slices.Contains(flags, "input_gap") {
		t.Error(flags)
	}
	leaf.eventually(func() error {
		subjects, err := jet.ListSubjects(t.Context(), hub.js, checkpoint.StateStream, ">")
		for subject := range subjects {
			if strings.Contains(subject, "0000000000000001-") {
				return fmt.Errorf("%s is not swept", subject)
			}
		}
		return err
	})
}
