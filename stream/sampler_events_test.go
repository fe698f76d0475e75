package stream

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"example.com/gibbs/model"
	"example.com/gibbs/particles"
)

func TestSamplerFailuresAreAllCountedAndAFewAreLoggedWithTheirKeys(t *testing.T) {
	t.Parallel()
	const keys, counter = 50, "gibbs_sampler_events_total"
	b, began := newBench(t), time.Now()
	r := b.run(quick, model.Spec{
		Name: "m", Loss: "normal", Target: "y", Alpha: 1, Key: []string{"k"}, Particles: 64,
		Priors: map[string]string{"*": "normal(0, 10)", "sd": "halfcauchy(1)"},
	})
	if series := testutil.CollectAndCount(r.Service, counter); series != len(particles.PossibleEvents()) || r.metric(counter) != 0 {
		t.Errorf("%d series add up to %v before any row", series, r.metric(counter))
	}
	var stuck strings.Builder
	for i := range keys { // Equal rows leave no posterior.
		stuck.WriteString(strings.Repeat(fmt.Sprintf(`{"k":"stuck%d","y":3}`+"\n", i), 20))
	}
	b.publish("gibbs.obs.m", []byte(stuck.String()))
	b.eventually(func() error {
		var o model.Overview
		err := b.ask(model.KindModel, "m", "", &o)
		counted := int64(r.metric(counter, "m", "failure", "improper"))
		return unless(err == nil && counted >= keys && len(o.Events) == 1 && o.Events[0].Count == counted,
			"counted %d, and the overview has %v, with error %v", counted, o.Events, err)
	})
	log := r.log.text()
	lines := strings.Count(log, `msg="could not sample a posterior" model=m key=stuck`)
	if most := warningBurst + int(warningRate*time.Since(began).Seconds()); lines == 0 || lines > most || !strings.Contains(log, "cause=improper") {
		t.Errorf("%d lines name a key, want 1 to %d", lines, most)
	}
}
