package jet

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// A path is a simulated link: a queue that empties at a rate, and then a delay.
type path struct {
	mu        sync.Mutex
	rate      int
	roundTrip time.Duration
	free      time.Time

	carried   int
	longQueue time.Duration
}

func (p *path) send(ctx context.Context, bytes int) error {
	p.mu.Lock()
	queue := max(time.Until(p.free), 0) + time.Duration(bytes)*time.Second/time.Duration(p.rate)
	p.free, p.longQueue = time.Now().Add(queue), max(p.longQueue, queue)
	wait := queue + p.roundTrip
	p.mu.Unlock()
	if !Sleep(ctx, wait) {
		return ctx.Err()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.carried += bytes
	return nil
}

// TestTheWindowFillsALinkAndKeepsItsQueueShort takes one window through links of every kind in turn, on a simulated clock.
func TestTheWindowFillsALinkAndKeepsItsQueueShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const chunk, settling, measured = 32 << 10, 90 * time.Second, 10 * time.Second
		w, p := newWindow(), &path{rate: 1}
		ctx, stop := context.WithCancel(t.Context())
		var senders sync.WaitGroup
		defer senders.Wait()
		defer stop()
		startSenders := sync.OnceFunc(func() {
			for range MaxWindow / (32 << 10) {
				senders.Go(func() {
					for ctx.Err() == nil {
						_ = w.Transfer(ctx, chunk, func(ctx context.Context) error { return p.send(ctx, chunk) })
					}
				})
			}
		})
		for _, link := range []struct {
			rate      int
			roundTrip time.Duration
		}{
			{1 << 20, time.Millisecond}, {8 << 20, 200 * time.Millisecond}, {128 << 10, 20 * time.Millisecond},
			{1 << 20, 600 * time.Millisecond}, {4 << 20, time.Millisecond}, {1 << 20, 200 * time.Millisecond},
		} {
			p.mu.Lock()
			p.rate, p.roundTrip = link.rate, link.roundTrip
			p.mu.Unlock()
			startSenders()
			time.Sleep(settling)
			p.mu.Lock()
			p.carried, p.longQueue = 0, 0
			p.mu.Unlock()
			time.Sleep(measured)

			p.mu.Lock()
			if used := float64(p.carried) / measured.Seconds() / float64(p.rate); used < 0.8 || p.longQueue > time.Second {
				t.Errorf("at %d bytes a second and %s, %.0f%% of the link is used, and its queue reaches %s", p.rate, p.roundTrip, 100*used, p.longQueue)
			}
			p.mu.Unlock()
		}
	})
}
