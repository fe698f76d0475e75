package checkpoint

import (
	"context"
	"errors"
	"os"
	"sync"

	"golang.org/x/sync/errgroup"
)

// outboxMemory bounds the states that wait in memory. More wait in a scratch file.
const outboxMemory = 16 << 20

// An outbox takes the states of one checkpoint as fast as they come, and sends them as fast as the
// link allows. A key learns nothing while it owes its state, so it must not have to wait for the link.
type outbox struct {
	ctx     context.Context
	cancel  context.CancelFunc
	senders *errgroup.Group
	dir     string

	mu       sync.Mutex
	queue    []parcel
	sending  int // Goroutines that empty the queue.
	inMemory int
	file     *os.File // Nil until it is needed.
	fileSize int64
}

// A parcel is a state in memory, or else its place in the file.
type parcel struct {
	state  []byte
	offset int64
	size   int
	send   func(ctx context.Context, state []byte) error
}

func newOutbox(ctx context.Context, dir string) *outbox {
	o := &outbox{dir: dir}
	ctx, o.cancel = context.WithCancel(ctx)
	o.senders, o.ctx = errgroup.WithContext(ctx)
	return o
}

// post keeps state, and has send called with it in time. It fails if an earlier send has.
func (o *outbox) post(state []byte, send func(ctx context.Context, state []byte) error) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.ctx.Err() != nil {
		return context.Cause(o.ctx)
	}
	p := parcel{offset: o.fileSize, size: len(state), send: send}
	if o.inMemory == 0 || o.inMemory+len(state) <= outboxMemory {
		p.state, o.inMemory = state, o.inMemory+len(state)
	} else if err := o.spill(state); err != nil {
		return err
	}
	o.queue = append(o.queue, p)
	if o.sending < inFlight {
		o.sending++
		o.senders.Go(o.drain)
	}
	return nil
}

func (o *outbox) spill(state []byte) (err error) {
	if o.file == nil {
		if o.file, err = os.CreateTemp(o.dir, "outbox-"); err != nil {
			return err
		}
	}
	n, err := o.file.Write(state)
	o.fileSize += int64(n)
	return err
}

func (o *outbox) drain() error {
	for p, ok := o.next(0); ok; p, ok = o.next(len(p.state)) {
		state := p.state
		if len(state) < p.size {
			state = make([]byte, p.size)
			if _, err := o.file.ReadAt(state, p.offset); err != nil {
				return err
			}
		}
		if err := p.send(o.ctx, state); err != nil {
			return err
		}
	}
	return nil
}

// next frees the memory of the parcel that was sent, and returns another if there is one.
func (o *outbox) next(freed int) (parcel, bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.inMemory -= freed
	if len(o.queue) == 0 {
		o.sending--
		return parcel{}, false
	}
	p := o.queue[0]
	o.queue[0], o.queue = parcel{}, o.queue[1:]
	return p, true
}

// wait returns nil once all that was posted has been sent.
func (o *outbox) wait() error { return o.senders.Wait() }

// close gives up what is unsent, and removes the file.
func (o *outbox) close() {
	o.mu.Lock()
	o.cancel()
	o.mu.Unlock()
	_ = o.wait()
	if o.file != nil {
		_ = errors.Join(o.file.Close(), os.Remove(o.file.Name())) // At worst it goes with its directory.
	}
}
