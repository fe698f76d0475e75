package stream

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/stream/internal/checkpoint"
	"example.com/gibbs/stream/internal/fault"
)

func TestEachPartitionReadsOnlyItsOwnStream(t *testing.T) {
	t.Parallel()
	b := newBenchWith(t, `mappings {"gibbs.obs.s.*.*": "gibbs.part.s.{{partition(3,1,2)}}.{{wildcard(1)}}.{{wildcard(2)}}"}`)
	b.needsVersion("2.10.0")
	spec, bySubject := keyed("m"), median("s")
	spec.Partitions, spec.PartitionStreams, bySubject.Partitions, bySubject.PartitionStreams = 4, true, 3, true
	r := b.run(quick, spec, bySubject)
	d, err := spec.Describe()
	b.must(err)
	sent, router := richRows(1, 800, 8), NewClient(b.js).NewRouter(d)
	for i, row := range slices.Collect(bytes.Lines(sent)) {
		b.must(router.Write(t.Context(), fmt.Sprint("k", i%8), row))
	}
	b.must(router.Flush(t.Context()))
	b.expect(spec, sent)
	for partition := range 4 {
		if stored := b.stream(fmt.Sprint("GIBBS_PART_m_", partition)).CachedInfo().State.Bytes; stored == 0 || int(stored) > len(sent)/3 {
			t.Errorf("partition %d has %d of %d bytes", partition, stored, len(sent))
		}
	}
	for i := range 12 { // The server's own mapping must agree.
		b.publish(fmt.Sprint("gibbs.obs.s.eu.", i*i), rows(1, 2, 1))
		b.await("s", fmt.Sprint("eu.", i*i), 2)
	}

	notices, err := b.js.Conn().SubscribeSync("gibbs.rejected.>")
	b.must(err)
	b.publish(fmt.Sprint("gibbs.part.m.", (d.PartitionOf("k0")+1)%4), []byte(`{"k":"k0","y":1}`))
	b.publish("gibbs.part.s.0.eu.1", rows(1, 1, 1))
	b.publish("gibbs.part.s.1.eu.1", rows(1, 1, 1))
	for range 2 {
		notice, err := notices.NextMsg(time.Minute)
		b.must(err)
		b.must(mentions(errors.New(string(notice.Data)), `"reason":"misrouted"`, "belongs to partition"))
	}

	spec.Features = []string{"x"}
	r.reload(Replay, spec)
	b.awaitSettings(spec, r)
	b.expect(spec, sent)
	r.awaitCommitted()
	b.must(b.stream("GIBBS_PART_m_2").Purge(t.Context()))
	if lost, err := CountLostRows(t.Context(), b.js, "m"); err != nil || lost != (LostRows{Rows: 200, Of: 800}) {
		t.Errorf("a reset would lose %+v (%v)", lost, err)
	}
	spec.Tau = 0.9
	r.reload(Refit, spec)
	b.awaitSettings(spec, r)
	b.expect(spec, sent)
	_, err = Forget(t.Context(), b.js, Forgetting{Model: "m", Key: new("k3")})
	b.must(err)
	b.must(mentions(b.ask("posterior", "m", `{"key": "k3"}`, new(any)), "no key"))

	spec.Partitions = 2
	_, err = r.Reload(t.Context(), spec)
	b.must(mentions(err, "partitions was 4", "partition_streams"))
}

// route publishes rows of keyed by the route that the service gives.
func (b *bench) route(name string, lines []byte) error {
	client := NewClient(b.js)
	d, err := client.Route(b.Context(), name)
	b.must(err)
	router := client.NewRouter(d)
	for row := range bytes.Lines(lines) {
		if err := router.Write(b.Context(), string(bytes.Split(row, []byte(`"`))[3]), row); err != nil {
			return err
		}
	}
	return router.Flush(b.Context())
}

func (b *bench) awaitNoStream(name string) {
	b.eventually(func() error {
		_, err := b.js.Stream(b.Context(), name)
		return unless(errors.Is(err, jetstream.ErrStreamNotFound), "%s is still there", name)
	})
}

func TestAModelWithRowsMovesToPartitionStreamsOnceItsPublishersHave(t *testing.T) {
	t.Parallel()
	b, spec := newBench(t), keyed("m")
	spec.Partitions = 2
	r := b.run(steady, spec)
	sent := [][]byte{rows(1, 5000, 1), rows(2, 80, 8)}
	b.publish("gibbs.obs.m", sent...)
	b.expect(spec, sent...)
	r.awaitCommitted()
	b.purgeInput()

	defer b.pester("m", "k5")()
	spec.Partitions, spec.PartitionStreams, spec.Tau = 3, true, 0.7
	r.reload(Refit, spec)
	b.eventually(func() error { return unless(r.deployed()["m"].moving(), "it has not begun") })
	early := rows(3, 80, 8)
	b.must(b.route("m", early))
	for began := time.Now(); time.Since(began) < steady.Lease+2*steady.tick(); time.Sleep(steady.tick() / 2) {
		sent = append(sent, rows(uint64(len(sent)+10), 8, 8)) // One publisher is slow to move.
		b.publish("gibbs.obs.m", sent[len(sent)-1])
	}
	b.awaitSettings(spec, r)
	late := NewClient(b.js).NewWriter("gibbs.obs.m")
	b.must(mentions(late.Write(t.Context(), rows(4, 1, 1)), "closed", "partition_streams"))
	b.must(b.route("m", rows(5, 80, 8)))
	if flags := b.expect(spec, append(sent, early, rows(5, 80, 8))...); slices.Contains(flags, "input_gap") {
		t.Error(flags)
	}
	b.awaitNoStream("GIBBS_OBS_m")

	spec.Features = []string{"x"} // The new streams are whole, but they are not the whole input.
	_, err := r.Reload(t.Context(), spec)
	b.must(mentions(err, "does not hold them all"))
}

func TestAModelThatMovesBackToASharedStreamRepeatsNoRow(t *testing.T) {
	t.Parallel()
	b, spec, other := newBench(t), keyed("m"), keyed("other")
	other.Subject = "gibbs.obs.m"
	r := b.run(quick, spec, other)
	var sent [][]byte
	for step := range 3 {
		spec.Partitions, spec.PartitionStreams = 1+step, step == 1
		_, err := r.Reload(t.Context(), spec, other)
		b.must(err)
		b.awaitSettings(spec, r)
		sent = append(sent, rows(uint64(step), 80, 8))
		b.must(b.route("m", sent[step]))
		b.expect(spec, sent...)
	}
	b.expect(other, sent[0], sent[2])
	b.awaitNoStream("GIBBS_PART_m_1")
}

func TestAMoveThatIsCalledOffReopensTheInput(t *testing.T) {
	t.Parallel()
	b, spec, _ := twoCheckpoints(t)
	b.spoil(b.manifest(firstSlot, b.head("m.0").Current).Parts[checkpoint.Part{ID: 1}], spoilers["missing"])
	moved := spec
	moved.PartitionStreams, moved.Tau = true, 0.9
	r := b.run(quick, moved)
	r.awaitFault(fault.Model)
	publish := func() error {
		_, err := b.js.Publish(t.Context(), "gibbs.obs.m", rows(3, 1, 1))
		return err
	}
	b.must(mentions(publish(), "size"))
	r.reload(Keep, spec)
	b.eventually(publish)
	b.await("m", "", 5301)
}
