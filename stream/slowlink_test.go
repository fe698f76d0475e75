package stream

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/gibbs/internal/faultlink"
	"example.com/gibbs/model"
	"example.com/gibbs/stream/internal/jet"
)

// behindLink has the connections that are made during do pass through a new link.
func (b *bench) behindLink(do func()) *faultlink.Link {
	direct := b.address.Load().(string)
	link := faultlink.New(b, direct)
	b.address.Store(link.Address)
	defer b.address.Store(direct)
	do()
	return link
}

// heavy returns a keyed model whose states take 200 kB each.
func heavy(name string) model.Spec {
	spec := keyed(name)
	spec.Loss, spec.Particles, spec.Priors = "student", 6144, map[string]string{"intercept": "normal(0, 10)", "sd": "lognormal(0, 1)"}
	return spec
}

func TestACheckpointOnASlowLinkStarvesNothing(t *testing.T) {
	t.Parallel()
	const keys = 20 // Their states take 4 s to send.
	b, spec := newBench(t), heavy("m")
	var r *runner
	link := b.behindLink(func() { r = b.run(Config{CheckpointInterval: time.Second}, spec) })
	link.Set(faultlink.Conditions{BytesPerSecond: 1 << 20, RoundTrip: 20 * time.Millisecond})
	b.publish("gibbs.obs.m", rows(1, keys, keys))

	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		if _, err := b.js.Conn().Request("gibbs.query.keys.m", nil, jet.RequestTimeout); err != nil {
			t.Fatalf("a query during the checkpoint: %v", err)
		}
		if c := b.head("m.0").Current; c != nil && c.Position.Sequence == 1 {
			break
		} else if time.Now().After(deadline) {
			t.Fatal("no checkpoint finished")
		}
	}
	if log := r.log.text(); strings.Contains(log, "fault=") {
		t.Errorf("a slow link was called a fault:\n%s", log)
	}
	if sent, _ := link.Carried(); float64(sent) > 1.2*r.metric("gibbs_checkpoint_bytes_total") {
		t.Errorf("%d bytes were sent for checkpoints of %.0f", sent, r.metric("gibbs_checkpoint_bytes_total"))
	}
	link.Set(faultlink.Conditions{})
}

func TestABacklogOnASlowLinkStarvesNothing(t *testing.T) {
	t.Parallel()
	b, spec := newBench(t), median("m")
	spec.Key, spec.Partitions = []string{"k"}, 2 // Each reads the whole input, which takes 4 s for the two.
	var r *runner
	link := b.behindLink(func() { r = b.run(Config{}, spec) })
	link.Set(faultlink.Conditions{BytesPerSecond: 1 << 20, RoundTrip: 20 * time.Millisecond})
	padded := fmt.Appendf(nil, `{"k": "k0", "y": 1, "unused": %q}`, strings.Repeat("x", 32<<10))
	b.publish("gibbs.obs.m", slices.Repeat([][]byte{padded}, 64)...)

	b.eventually(func() error {
		if _, err := b.js.Conn().Request("gibbs.query.keys.m", nil, jet.RequestTimeout); err != nil {
			t.Fatalf("a query during the backlog: %v", err)
		}
		for _, held := range r.held() {
			if read, _ := held.live.Load().reader.Progress(); read < 64 {
				return fmt.Errorf("%d messages were read", read)
			}
		}
		return nil
	})
	link.Set(faultlink.Conditions{})
	b.await("m", "k0", 64)
	if log := r.log.text(); strings.Contains(log, "fault=") {
		t.Errorf("a slow link was called a fault:\n%s", log)
	}
}

func TestALastCheckpointThatCannotFinishInTimeIsGivenUpEarly(t *testing.T) {
	t.Parallel()
	const keys = 60 // Their states would take 45 s to send.
	b, spec := newBench(t), heavy("m")
	var r *runner
	link := b.behindLink(func() { r = b.run(Config{CheckpointInterval: time.Hour}, spec) })
	b.publish("gibbs.obs.m", rows(1, keys, keys))
	b.await("m", fmt.Sprint("k", keys-1), 1)
	link.Set(faultlink.Conditions{BytesPerSecond: 256 << 10})
	began := time.Now()
	r.stop()
	if took := time.Since(began); took >= handOverLimit || !strings.Contains(r.log.text(), "without a last checkpoint") {
		t.Errorf("stopping took %s", took)
	}
	link.Set(faultlink.Conditions{})
}
