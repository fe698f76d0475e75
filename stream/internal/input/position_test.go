package input

import (
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/stream/internal/jet"
)

func TestOnlyTheHolesOfABacklogAreNoGap(t *testing.T) {
	at := FreshStart(&jetstream.StreamInfo{State: jetstream.StreamState{FirstSeq: 1, LastSeq: 10, Msgs: 8}})
	at.pass(jet.Mark{Sequence: 1, Time: 1})
	if gap := at.passOver(3); gap != nil {
		t.Error(gap)
	}
	at.pass(jet.Mark{Sequence: 4, Time: 2})
	if at.passOver(5) == nil {
		t.Error("a third message went, of a backlog with two holes, and left no gap")
	}
}
