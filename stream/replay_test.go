package stream

import (
	"testing"
	"time"

	"example.com/gibbs/model"
)

// The owner before had counted 150 rows, one to a message, and its checkpoint holds 100.
func TestRowCountsAreWithheldUntilTheyPassThoseOfTheLastOwner(t *testing.T) {
	var p replay
	for _, scrape := range []struct {
		when           string
		read, last     uint64
		learnt, queued int64
		want           bool
	}{
		{"before the input is open", 100, 0, 100, 0, false},
		{"while reading", 120, 160, 120, 0, false},
		{"with rows still queued", 170, 200, 140, 30, false},
		{"once those are learnt, though still behind", 220, 300, 175, 45, true},
		{"from then on", 221, 900, 175, 46, true},
	} {
		if got := p.over(scrape.read, scrape.last, model.Stats{Observations: scrape.learnt, QueuedRows: scrape.queued}); got != scrape.want {
			t.Errorf("%s: over is %v", scrape.when, got)
		}
	}
	if !new(replay).over(0, 0, model.Stats{}) {
		t.Error("a model without input has no counts")
	}
}

func TestRowCountersNeverFallAcrossARestartOrACrash(t *testing.T) {
	t.Parallel()
	b, spec, cfg := newBench(t), median("m"), Config{Name: "a", CheckpointInterval: time.Hour}
	spec.Key, spec.Partitions = []string{"k"}, 2
	publish := func(messages int) {
		for range messages {
			b.publish("gibbs.obs.m", append(rows(1, 8, 8), "{}\n"...))
		}
	}
	highest := map[string]float64{}
	// follow scrapes without a pause until the counters cover so many messages.
	follow := func(r *runner, messages float64) {
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
			total := 0.0
			for _, partition := range []string{"0", "1"} {
				n := r.metric("gibbs_observations_total", partition) // It is 0 while withheld.
				if n > 0 && n < highest[partition] {
					t.Fatalf("partition %s fell from %v to %v rows", partition, highest[partition], n)
				}
				highest[partition], total = max(highest[partition], n), total+n
			}
			if total == 8*messages && r.metric("gibbs_rejected_total") == messages {
				return
			}
		}
		t.Fatalf("the counters stopped at %v, short of %v messages", highest, messages)
	}
	r := b.run(cfg, spec)
	publish(10)
	follow(r, 10)
	r.stop()

	r = b.run(cfg, spec)
	publish(300)
	follow(r, 310)
	r.crash()
	follow(b.launch(cfg, spec), 310)
}
