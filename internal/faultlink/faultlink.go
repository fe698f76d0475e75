// Package faultlink is a TCP proxy on loopback for tests: a network link that can be slow, long, stalled or cut.
package faultlink

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const (
	packetBytes = 16 << 10
	// packetsInFlight bounds what one connection has on its way, in each direction.
	packetsInFlight = 1024
	// leeway is how far a sender may run ahead of the rate, so that late timers do not lower it.
	leeway = 10 * time.Millisecond
)

// Conditions describe a link. The zero value is a perfect one.
type Conditions struct {
	BytesPerSecond int // In each direction, shared by all connections. Zero means no limit.
	RoundTrip      time.Duration
	Stalled        bool // Connections stay open, and their bytes wait.
}

// A Link relays connections to one address.
type Link struct {
	Address string // Where it listens.

	conditions atomic.Pointer[Conditions]
	up, down   wire
	relays     sync.WaitGroup

	mu   sync.Mutex
	open context.Context // Of the connections since the last cut.
	cut  context.CancelFunc
}

// A wire is one direction of a link.
type wire struct {
	carried atomic.Int64

	mu   sync.Mutex
	free time.Time // When it will have sent all that it was given.
}

type packet struct {
	data    []byte
	arrival time.Time
}

// New starts a perfect link to target, which lasts until the test has been cleaned up.
func New(t testing.TB, target string) *Link {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	l := &Link{Address: listener.Addr().String()}
	l.Set(Conditions{})
	l.open, l.cut = context.WithCancel(context.Background())
	var accepting sync.WaitGroup
	accepting.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			l.relay(client, target)
		}
	})
	t.Cleanup(func() {
		listener.Close()
		accepting.Wait()
		l.cut()
		l.relays.Wait()
	})
	return l
}

// Set changes the conditions, for open connections too.
func (l *Link) Set(c Conditions) { l.conditions.Store(&c) }

// Cut closes every connection, and loses the bytes on their way. New ones may be made at once.
func (l *Link) Cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cut()
	l.open, l.cut = context.WithCancel(context.Background())
}

// Carried returns how many bytes have gone to the target, and come from it.
func (l *Link) Carried() (up, down int64) { return l.up.carried.Load(), l.down.carried.Load() }

func (l *Link) relay(client net.Conn, target string) {
	server, err := net.Dial("tcp", target)
	if err != nil {
		client.Close()
		return
	}
	l.mu.Lock()
	ctx, hangUp := context.WithCancel(l.open)
	l.mu.Unlock()
	l.relays.Go(func() {
		<-ctx.Done()
		client.Close()
		server.Close()
	})
	l.carry(ctx, hangUp, &l.up, client, server)
	l.carry(ctx, hangUp, &l.down, server, client)
}

func (l *Link) carry(ctx context.Context, hangUp func(), w *wire, from, to net.Conn) {
	packets := make(chan packet, packetsInFlight)
	l.relays.Go(func() {
		defer close(packets)
		for buf := make([]byte, packetBytes); ; {
			n, err := from.Read(buf)
			if err != nil {
				return
			}
			c := l.conditions.Load()
			sent := w.send(n, c.BytesPerSecond)
			sleep(ctx, time.Until(sent)-leeway)
			select {
			case packets <- packet{append([]byte(nil), buf[:n]...), sent.Add(c.RoundTrip / 2)}:
			case <-ctx.Done():
				return
			}
		}
	})
	l.relays.Go(func() {
		defer hangUp()
		for p := range packets {
			sleep(ctx, time.Until(p.arrival))
			for l.conditions.Load().Stalled && ctx.Err() == nil {
				sleep(ctx, leeway)
			}
			if _, err := to.Write(p.data); err != nil {
				return
			}
		}
	})
}

// send returns when the wire will have sent n more bytes.
func (w *wire) send(n, bytesPerSecond int) time.Time {
	w.carried.Add(int64(n))
	w.mu.Lock()
	defer w.mu.Unlock()
	if now := time.Now(); bytesPerSecond == 0 || w.free.Before(now) {
		w.free = now
	}
	if bytesPerSecond > 0 {
		w.free = w.free.Add(time.Duration(n) * time.Second / time.Duration(bytesPerSecond))
	}
	return w.free
}

func sleep(ctx context.Context, d time.Duration) {
	if d > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(d):
		}
	}
}
