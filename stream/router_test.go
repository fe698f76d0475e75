package stream

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"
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
	if loss, err := CountLoss(t.Context(), b.js, "m"); err != nil || loss != (Loss{Rows: 200, Of: 800}) {
		t.Errorf("a reset would lose %+v (%v)", loss, err)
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
