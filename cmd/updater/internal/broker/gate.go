package broker

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"
)

const (
	// heldBytes bounds what waits for a sync on one connection. Beyond it the server sees a slow client.
	heldBytes = 4 << 20
	// acceptPause follows a failed accept, as when the process has no file descriptor left.
	acceptPause = 100 * time.Millisecond
	// farewellLimit is how long a client has to read the last words of a server that hung up.
	farewellLimit = 2 * time.Second
)

// A gate stands between the server and all its clients, and lets no byte out until all that the
// server had written to its store by then is on disk. So nobody learns of a message, by an
// acknowledgement or by reading it, that a power cut could still take away.
type gate struct {
	dial   func() (net.Conn, error) // Connects to the server.
	synced func() error             // Returns once all that was written before the call is on disk.

	closed context.Context // Ends once the server has stopped.
	cancel context.CancelFunc
	relays sync.WaitGroup
}

func newGate(dial func() (net.Conn, error), synced func() error) *gate {
	g := &gate{dial: dial, synced: synced}
	g.closed, g.cancel = context.WithCancel(context.Background())
	return g
}

// close returns once every relay has ended. The listener and the server must be closed first.
func (g *gate) close() {
	g.cancel()
	g.relays.Wait()
}

// serve relays each client of the listener, until that is closed.
func (g *gate) serve(listener net.Listener) {
	g.relays.Go(func() {
		for {
			client, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil {
				time.Sleep(acceptPause)
			} else if g.relay(client) != nil {
				client.Close()
			}
		}
	})
}

// relay connects a client to the server, until either hangs up.
func (g *gate) relay(client net.Conn) error {
	server, err := g.dial()
	if err != nil {
		return err
	}
	held := newBacklog()
	hurry := func() { _ = client.SetWriteDeadline(time.Now().Add(farewellLimit)) }
	g.relays.Go(func() {
		defer server.Close()
		_, _ = io.Copy(server, client) // Any end is a hang-up.
		hurry()
	})
	g.relays.Go(func() {
		defer held.close()
		_, _ = io.Copy(held, server)
		hurry()
	})
	g.relays.Go(func() {
		defer client.Close()
		defer context.AfterFunc(g.closed, hurry)()
		defer held.close()
		for batch := held.take(nil); len(batch) > 0 && g.synced() == nil; batch = held.take(batch) {
			if _, err := client.Write(batch); err != nil {
				return
			}
		}
	})
	return nil
}

// A backlog gathers bytes from one goroutine while another deals with those before them.
type backlog struct {
	mu      sync.Mutex
	changed sync.Cond
	data    []byte
	closed  bool
}

func newBacklog() *backlog {
	b := new(backlog)
	b.changed.L = &b.mu
	return b
}

// Write waits while the backlog is full.
func (b *backlog) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.data) >= heldBytes && !b.closed {
		b.changed.Wait()
	}
	if b.closed {
		return 0, net.ErrClosed
	}
	b.data = append(b.data, p...)
	b.changed.Broadcast()
	return len(p), nil
}

// take waits for bytes and returns them all, or none once the backlog is closed and empty. It reuses spent.
func (b *backlog) take(spent []byte) []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.data) == 0 && !b.closed {
		b.changed.Wait()
	}
	batch := b.data
	b.data = spent[:0]
	b.changed.Broadcast()
	return batch
}

func (b *backlog) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	b.changed.Broadcast()
}
