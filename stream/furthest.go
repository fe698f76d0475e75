package stream

import (
	"context"
	"fmt"
	"sync"

	"github.com/nats-io/nats.go/jetstream"
)

// latest holds the last message read, for whoever cannot wait for the reader's own lock.
type latest struct {
	mu      sync.Mutex
	message mark
}

func (l *latest) set(message mark) {
	l.mu.Lock()
	l.message = message
	l.mu.Unlock()
}

func (l *latest) get() mark {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.message
}

// noteFurthest records in a head how far the input has been read, so that the next owner can
// tell if messages are lost that no checkpoint holds. A mark that was found lost stays until a
// checkpoint, which holds the gap, has passed it.
func (t *tenure) noteFurthest(h *head) {
	r := t.reader.Load()
	if r == nil {
		return
	}
	var old mark
	if h.Furthest != nil {
		old = *h.Furthest
	}
	kept := r.furthestLost.Load() && (h.Current == nil || h.Current.Position.Time < old.Time)
	if read := r.latest.get(); read.Time > old.Time && !kept {
		h.Furthest = &read
	}
}

// checkFurthest returns a gap if the stream no longer holds a message that was read, and not committed.
func checkFurthest(ctx context.Context, js jetstream.JetStream, stream jetstream.Stream, furthest mark) (gap, err error) {
	found, err := peek(ctx, js, stream, furthest.Sequence)
	if err != nil || found == furthest {
		return nil, err
	}
	return fmt.Errorf("stream %s has lost message %d, which was read after the last checkpoint", stream.CachedInfo().Config.Name, furthest.Sequence), nil
}
