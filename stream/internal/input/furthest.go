package input

import (
	"context"
	"fmt"
	"sync"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/stream/internal/jet"
)

// latest holds the last message read, for whoever cannot wait for the reader's own lock.
type latest struct {
	mu      sync.Mutex
	message jet.Mark
}

func (l *latest) set(message jet.Mark) {
	l.mu.Lock()
	l.message = message
	l.mu.Unlock()
}

func (l *latest) get() jet.Mark {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.message
}

// checkFurthest returns a gap if the stream no longer holds a message that was read, and not committed.
func checkFurthest(ctx context.Context, js jetstream.JetStream, stream jetstream.Stream, furthest jet.Mark) (gap, err error) {
	found, err := jet.Peek(ctx, js, stream, furthest.Sequence)
	if err != nil || found == furthest {
		return nil, err
	}
	return fmt.Errorf("stream %s has lost message %d, which was read after the last checkpoint", stream.CachedInfo().Config.Name, furthest.Sequence), nil
}

// Furthest returns the mark to record in place of old, so that the next owner can tell if messages are lost that no
// checkpoint holds. A mark that was found lost stays until a checkpoint, which holds the gap, has passed it.
func (r *Reader) Furthest(old *jet.Mark, committed Position) *jet.Mark {
	var oldTime int64
	if old != nil {
		oldTime = old.Time
	}
	kept := r.furthestLost.Load() && committed.Time < oldTime
	if read := r.latest.get(); read.Time > oldTime && !kept {
		return &read
	}
	return old
}
