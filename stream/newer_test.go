package stream

import (
	"encoding/binary"
	"hash/crc32"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/gibbs/model"
	"example.com/gibbs/stream/internal/checkpoint"
	"example.com/gibbs/stream/internal/fault"
)

// raiseVersion gives a checksummed record a format that no release has yet.
func raiseVersion(record []byte, at int) {
	record[at] = 100
	body := record[:len(record)-4]
	binary.LittleEndian.PutUint32(record[len(body):], crc32.Checksum(body, crc32.MakeTable(crc32.Castagnoli)))
}

func TestANewerCheckpointStopsOnlyItsPartitionAndIsLeftAlone(t *testing.T) {
	t.Parallel()
	backlogBytes := func(state []byte) int { return 12 + int(binary.LittleEndian.Uint32(state[4:])) }
	newerPosterior := func(_, state []byte) { raiseVersion(state[backlogBytes(state):], len("gibbs posterior\n")) }
	cases := map[string]struct {
		change           func(index, state []byte)
		manifest, damage bool
	}{
		"manifest":  {change: func(_, _ []byte) {}, manifest: true},
		"index":     {change: func(index, _ []byte) { raiseVersion(index, 0) }},
		"backlog":   {change: func(_, state []byte) { raiseVersion(state[:backlogBytes(state)], 0) }},
		"posterior": {change: newerPosterior},
		"damaged":   {change: newerPosterior, damage: true},
	}
	b, specs := newBench(t), []model.Spec{median("other")}
	for name := range cases {
		spec := median(name)
		spec.Key = []string{"k"}
		specs = append(specs, spec)
	}
	for round := range int64(2) { // So that there is a previous checkpoint to fall back on.
		r := b.run(onlyAtStop, specs...)
		for name := range cases {
			b.publish("gibbs.obs."+name, rows(1, 20, 2))
		}
		for name := range cases {
			b.await(name, "k1", 10*(round+1))
		}
		r.stop()
	}

	stored := map[string]checkpoint.Head{}
	for name, c := range cases {
		at, h := checkpoint.Slot{Model: name, Partition: 0}, b.head(name+".0")
		store, m := b.blobs(at), b.manifest(at, h.Current)
		first, second := checkpoint.Part{ID: 1, Segment: checkpoint.StateSegment}, checkpoint.Part{ID: 2, Segment: checkpoint.StateSegment}
		state, err := store.Read(t.Context(), m.Parts[second])
		b.must(err)
		c.change(m.Index, state)
		m.Parts[second], err = store.Write(t.Context(), state)
		b.must(err)
		if c.damage {
			b.must(store.Purge(t.Context(), store.Subject(m.Parts[first], 0)))
		}
		data, err := m.Encode()
		b.must(err)
		if c.manifest {
			data = slices.Concat(data[:4], []byte{100, 0, 0, 0}, []byte("laid out in some other way"))
		}
		h.Current.Manifest, err = store.Write(t.Context(), data)
		b.must(err)
		data, err = h.Encode()
		b.must(err)
		b.publish("$KV."+checkpoint.HeadBucket+"."+at.String(), data)
		b.publish("gibbs.obs."+name, rows(2, 20, 1))
		stored[name] = h
	}

	r := b.launch(quick, specs...)
	b.publish("gibbs.obs.other", rows(1, 20, 1))
	b.await("other", "", 20)
	for name := range cases {
		b.eventually(func() error {
			_, failure := request(t.Context(), b.js.Conn(), "gibbs.query.posterior."+name, nil, time.Second)
			return mentions(failure, "newer release")
		})
	}
	for name := range cases { // Each is released, for a newer updater to take, and claimed no more.
		b.eventually(func() error {
			h := b.head(name + ".0")
			return unless(h.Owner == "" && h.Epoch == stored[name].Epoch+1 && r.metric("gibbs_faults_total", name, fault.Newer) == 1, "%s has the head %+v", name, h)
		})
	}
	b.must(Reset(t.Context(), b.js, "index"))
	b.await("index", "k1", 20)
	delete(stored, "index")
	r.stop()
	for _, wrong := range []string{"updater reset", "config changed", "falling back", "is damaged"} {
		if strings.Contains(r.log.text(), wrong) {
			t.Errorf("the log says %q", wrong)
		}
	}
	for name, want := range stored {
		if got := b.head(name + ".0"); !reflect.DeepEqual(got.Current, want.Current) || !reflect.DeepEqual(got.Previous, want.Previous) {
			t.Errorf("%s: the head went from %+v to %+v", name, want, got)
		}
	}
}
