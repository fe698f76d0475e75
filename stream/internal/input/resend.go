package input

import (
	"cmp"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/stream/internal/jet"
)

// writerResendLimit is how long after a batch was stored its Writer's last try may still arrive.
const writerResendLimit = WriterPatience + 10*time.Second

// resendable follows which of the messages read a publisher may yet send again. A purge must
// spare those, as the server forgets the ids of purged messages when it restarts. A message with
// no Nats-Msg-Id is never one, and nor is a Writer's batch once its next has been stored.
type resendable struct {
	mu      sync.Mutex
	other   int64               // When the last message was stored that has, or may have, any other id.
	writers map[string]jet.Mark // The last batch of each Writer.
}

// A hold is what a purge must spare: all from a sequence on, and all stored since a time.
type hold struct {
	from  uint64
	since time.Time
	why   error // Nil if it spares nothing.
}

// unseen notes that messages stored up to a time were read by an earlier owner.
func (r *resendable) unseen(until int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.other, r.writers = until, map[string]jet.Mark{}
}

func (r *resendable) note(id string, message jet.Mark) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if writer, ok := writerOf(id); ok {
		r.writers[writer] = message
	} else {
		r.other = max(r.other, message.Time)
	}
}

// spare returns what to spare now that the messages up to read have been noted. It forgets the Writers that can send nothing again.
func (r *resendable) spare(info *jetstream.StreamInfo, read uint64) hold {
	now, window := cmp.Or(info.TimeStamp, time.Now()), info.Config.Duplicates // NATS 2.9 does not tell its time.
	r.mu.Lock()
	defer r.mu.Unlock()
	spared := hold{from: read + 1, since: now}
	maps.DeleteFunc(r.writers, func(_ string, last jet.Mark) bool {
		return now.Sub(time.Unix(0, last.Time)) > min(window, writerResendLimit)
	})
	for _, last := range r.writers {
		spared.from = min(spared.from, last.Sequence)
	}
	if spared.from <= min(read, info.State.FirstSeq) {
		spared.why = fmt.Errorf("its oldest message is a batch that may be sent again for %s", min(window, writerResendLimit))
	}
	if now.Sub(time.Unix(0, r.other)) <= window {
		spared.since = now.Add(-window)
		spared.why = fmt.Errorf("it keeps messages with a Nats-Msg-Id for its duplicate window of %s; "+
			"raise --stream-size to hold that much input, or shorten the window", window)
	}
	return spared
}
