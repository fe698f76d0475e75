package stream

import (
	"testing"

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
