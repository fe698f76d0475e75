package model_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"example.com/gibbs/model"
	"example.com/gibbs/particles"
)

// A key whose rows are all equal has no posterior. With 40 rows it fails while it learns, and with 5 only in its snapshot.
func TestSamplerEventsAreReportedByKeyAndAddedUpOverPartitions(t *testing.T) {
	spec := model.Spec{
		Name: "level", Loss: "normal", Target: "y", Alpha: 1, Key: []string{"k"}, Partitions: 2, Particles: 64,
		Priors: map[string]string{"*": "normal(0, 10)", "sd": "halfcauchy(1)"},
	}
	var data strings.Builder
	for i := range 8 {
		data.WriteString(strings.Repeat(fmt.Sprintf(`{"k": "stuck%d", "y": 3}`+"\n", i), 5+35*(i%2)))
		fmt.Fprintf(&data, `{"k": "sound", "y": %d}`+"\n", i)
	}
	var mu sync.Mutex
	failures, parts := map[string]int64{}, make(cluster, 2)
	for p := range parts {
		parts[p] = start(t, spec, model.WithPartition(p), model.OnDemand(), model.OnSamplerEvent(func(key string, e particles.Event) {
			mu.Lock()
			defer mu.Unlock()
			failures[key] += e.Count
		}))
	}
	if answer, err := try(t.Context(), &parts, "model", ""); err != nil || !strings.Contains(string(answer), `"events":[]`) {
		t.Errorf("before any row: %s, with error %v", answer, err)
	}
	for p, r := range parts {
		r.send("", data.String())
		if r.flush(); len(r.Stats().Events) == 0 {
			t.Errorf("partition %d has no events", p)
		}
	}
	if len(failures) != 8 || failures["sound"] > 0 || failures["stuck0"] != 1 || failures["stuck1"] != 1 {
		t.Errorf("failures by key: %v", failures)
	}
	want := []particles.Event{{Kind: particles.Failure, Cause: "improper", Count: 8}}
	if got := ask[model.Overview](t, &parts, "model", "").Events; !slices.Equal(got, want) {
		t.Errorf("the overview has %v, want %v", got, want)
	}
}
