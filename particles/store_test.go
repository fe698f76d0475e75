package particles_test

import (
	"context"
	"errors"
	"slices"
	"syscall"
	"testing"

	"example.com/gibbs/particles"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

// A faultyStore passes calls on to a real store, and fails on demand.
type faultyStore struct {
	particles.Store
	full, offline bool
	damage        func(segment []byte) error
	held, reads   int
}

func newFaultyStore(t testing.TB) *faultyStore {
	file, err := particles.NewTempFile(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = file.Close() })
	return &faultyStore{Store: file.Store()}
}

func (s *faultyStore) Put(ctx context.Context, index int64, data []byte) error {
	if s.full {
		return syscall.ENOSPC
	}
	s.held++
	return s.Store.Put(ctx, index, data)
}

func (s *faultyStore) Get(ctx context.Context, index int64, buf []byte) ([]byte, error) {
	if s.offline {
		return nil, syscall.EIO
	}
	s.reads++
	segment, err := s.Store.Get(ctx, index, buf)
	if err == nil && index == 1 && s.damage != nil {
		err = s.damage(segment)
	}
	return segment, err
}

func (s *faultyStore) Delete(ctx context.Context, index int64) error {
	s.held--
	return s.Store.Delete(ctx, index)
}

func TestAFailingStoreStopsTheCallAndLosesNothing(t *testing.T) {
	p := everyKind(40_000)["folded"]
	want := p.sample(t)
	for _, cause := range []error{syscall.ENOSPC, syscall.EIO} {
		store := newFaultyStore(t)
		p.History = store
		post := start(t, p.Config)
		observe(t, post, p.rows[:3*10_000])
		store.full, store.offline = errors.Is(cause, syscall.ENOSPC), errors.Is(cause, syscall.EIO)
		taken, err := post.Observe(t.Context(), p.rows[3*10_000:])
		if !errors.Is(err, cause) || errors.Is(err, particles.ErrBadRow) {
			t.Fatalf("got %v, want %v", err, cause)
		}
		store.full, store.offline = false, false
		observe(t, post, p.rows[3*(10_000+taken):])
		requireIdentical(t, snapshot(t, post), want)
	}
}

func TestALostSegmentIsFlagged(t *testing.T) {
	for name, damage := range map[string]func([]byte) error{
		"gone":    func([]byte) error { return particles.ErrLost },
		"flipped": func(segment []byte) error { segment[99] ^= 1; return nil },
	} {
		p, store := everyKind(30_000)["folded"], newFaultyStore(t)
		store.damage, p.History = damage, store
		if s := p.sample(t); !slices.Contains(s.Flags, particles.Unverified) || s.Trusted() || s.N != 30_000 {
			t.Errorf("%s: n = %d, flags %v", name, s.N, s.Flags)
		}
	}
}

func TestMemoryStaysFlat(t *testing.T) {
	for name, p := range map[string]problem{
		"continuous":    {config(loss.Quantile(0, 0.9), 0, wide), normals(1_000_000, 0, 1)},
		"whole numbers": {config(loss.Quantile(0, 0.9), 1, wide), regression(1_000_000, 0, count, steady)},
		"statistics":    {config(loss.Bernoulli(), 0, prior.Beta(1, 1)), regression(1_000_000, 0, label, steady)},
	} {
		p.History = newFaultyStore(t)
		post := start(t, p.Config)
		peak := func(rows []float64) (bytes int) {
			for some := range slices.Chunk(rows, 1000) {
				observe(t, post, some)
				bytes = max(bytes, post.Bytes())
			}
			return bytes
		}
		if early, late := peak(p.rows[:100_000]), peak(p.rows[100_000:]); float64(late) > 1.3*float64(early) {
			t.Errorf("%s: ten times the rows took %d bytes, up from %d", name, late, early)
		}
	}
}

func TestAHalfLifeBoundsTheHistory(t *testing.T) {
	p, store := problem{config(loss.Huber(0, 1), 1, wide), normals(300_000, 0, 1)}, newFaultyStore(t)
	p.HalfLife, p.History = 1000, store
	if p.sample(t); store.held < 3 || store.held > 6 {
		t.Errorf("%d segments are held for 16 to 20 half-lives of 1000 rows", store.held)
	}
}
