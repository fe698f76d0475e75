package schedule

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"maps"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// simulate runs a test on a simulated clock, on which work takes exactly as long as a fake key says.
func simulate(t *testing.T, test func(*testing.T)) {
	refreshBudget.paidAt, assessmentBudget.paidAt = [classes]time.Time{}, [classes]time.Time{}
	synctest.Test(t, test)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func spend(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// A digest stands for a posterior. It depends on every row, its origin, and their order.
type digest struct{ Rows, Hash int64 }

func (d *digest) add(value float64, position int64) {
	d.Rows, d.Hash = d.Rows+1, (d.Hash*31+int64(value))*31+position
}

type savedKey struct {
	Digest  digest
	Backlog Batch
}

func (s savedKey) encode() []byte {
	var b bytes.Buffer
	if err := gob.NewEncoder(&b).Encode(s); err != nil {
		panic(err)
	}
	return b.Bytes()
}

func decode(data []byte) (s savedKey, err error) {
	return s, gob.NewDecoder(bytes.NewReader(data)).Decode(&s)
}

// costs says how long a fake key takes over one time slice of rows, one refresh and one assessment.
type costs struct{ learn, refresh, assess time.Duration }

type fakeKey struct {
	rig   *rig
	id    uint64
	entry *Entry
	costs costs

	state    digest
	resident bool

	published, assessed digest // These three are guarded by rig.mu.
	refreshes           int
}

const fakeKeyBytes = 100

func (k *fakeKey) work(ctx context.Context, d time.Duration) error {
	k.resident = true
	k.rig.update(func() { k.rig.working++; k.rig.mostWorking = max(k.rig.mostWorking, k.rig.working) })
	defer k.rig.update(func() { k.rig.working-- })
	return spend(ctx, d)
}

func (k *fakeKey) Fetch(context.Context) (Batch, error) {
	saved, err := k.rig.load(k.id)
	k.state, k.resident = saved.Digest, true
	return saved.Backlog, err
}

func (k *fakeKey) Learn(ctx context.Context, rows Batch, _ time.Time) (int, Counts, error) {
	if err := k.work(ctx, k.costs.learn); err != nil {
		return 0, Counts{}, err
	}
	taken := min(len(rows.Values), 20_000) // Sometimes less than it was given.
	for range taken {
		k.state.add(rows.Values[0], rows.Origins[0].Position)
		rows.Advance(1, 1)
	}
	return taken, Counts{Observations: int64(taken)}, nil
}

func (k *fakeKey) Refresh(ctx context.Context, _ float64) (Assessment, error) {
	if err := k.work(ctx, k.costs.refresh); err != nil {
		return nil, err
	}
	state := k.state
	k.rig.update(func() { k.published, k.refreshes = state, k.refreshes+1 })
	return func() error {
		time.Sleep(k.costs.assess)
		k.rig.update(func() { k.assessed = state })
		return nil
	}, nil
}

func (k *fakeKey) Save(_ context.Context, backlog Packed) ([]byte, error) {
	return k.state.State(backlog), nil
}

func (d digest) State(backlog Packed) []byte {
	rows, _ := backlog.Unpack(1)
	return savedKey{d, rows}.encode()
}

func (k *fakeKey) Light() bool                              { return true }
func (k *fakeKey) Standby(context.Context) (Standby, error) { return k.state, nil }
func (digest) Release() error                               { return nil }
func (k *fakeKey) Evict(context.Context) error              { k.resident = false; return nil }
func (k *fakeKey) Free(context.Context)                     { k.resident = false }

func (k *fakeKey) Bytes() int64 {
	if k.resident {
		return fakeKeyBytes
	}
	return 0
}

// A disk is what the last complete checkpoint left.
type disk struct {
	states     map[uint64][]byte
	savedRows  map[uint64]int64 // Of every key.
	checkpoint Checkpoint
}

// A rig is a Scheduler of fake keys whose rows have one value. It is also their PageStore.
type rig struct {
	*Scheduler
	t    *testing.T
	stop context.CancelCauseFunc
	keys map[uint64]*fakeKey
	disk *disk

	mu                   sync.Mutex
	unloaded             map[uint64][]byte
	pages                map[uint64]Batch
	working, mostWorking int
}

var errStopped = errors.New("stopped")

const queueLimit = 4 << 20

// start resumes from d, if it is not nil. A key's costs follow from its id.
func start(t *testing.T, cfg Config, d *disk, costsOf func(id uint64) costs) *rig {
	if d == nil {
		d = &disk{states: map[uint64][]byte{}}
	}
	ctx, stop := context.WithCancelCause(context.Background())
	r := &rig{t: t, stop: stop, keys: map[uint64]*fakeKey{}, disk: d, unloaded: maps.Clone(d.states), pages: map[uint64]Batch{}}
	cfg.Width, cfg.Pages, cfg.Checkpoints, cfg.Fail = 1, r, true, stop
	cfg.Counts, cfg.LastPage = d.checkpoint.Counts, d.checkpoint.LastPage
	if cfg.Memory == 0 {
		cfg.Memory = 1 << 30
	}
	r.Scheduler = New(ctx, cfg)
	for id := range d.savedRows {
		r.Resume(r.add(id, costsOf(id)).entry, d.savedRows[id], d.checkpoint.Pages[id], 0)
	}
	t.Cleanup(r.close)
	return r
}

func (r *rig) close() {
	r.stop(errStopped)
	r.Wait(time.Hour)
	if err := context.Cause(r.life); !errors.Is(err, errStopped) {
		r.t.Error(err)
	}
}

func (r *rig) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

func (r *rig) add(id uint64, c costs) *fakeKey {
	k := &fakeKey{rig: r, id: id, costs: c}
	k.entry, r.keys[id] = NewEntry(k, id), k
	return k
}

// send enqueues n rows, and adds them to want, which is the digest of the key's rows so far.
func (r *rig) send(k *fakeKey, n int, want *digest) {
	r.t.Helper()
	must(r.t, r.AwaitRoom(r.t.Context(), queueLimit, true))
	from, values := Origin{Position: want.Rows, Rows: int64(n)}, make([]float64, n)
	for i := range values {
		values[i] = float64(want.Hash % 1000)
		want.add(values[i], want.Rows)
	}
	r.Enqueue([]Run{{Entry: k.entry, Origin: from}}, values)
}

func (k *fakeKey) answers() (published, assessed digest) {
	k.rig.update(func() { published, assessed = k.published, k.assessed })
	return published, assessed
}

// begin starts a checkpoint, and returns the function that completes it and puts it on the disk.
func (r *rig) begin() (commit func()) {
	states, keys := map[uint64][]byte{}, maps.Clone(r.keys)
	c := r.Checkpoint(func(_ context.Context, id uint64, state []byte) error {
		if _, again := r.disk.states[id]; again && id >= firstPageID {
			return fmt.Errorf("page %d was saved twice", id)
		}
		states[id] = state
		return nil
	})
	return func() {
		r.t.Helper()
		must(r.t, c.Wait(r.t.Context()))
		maps.Copy(r.disk.states, states)
		for _, id := range c.Dropped {
			delete(r.disk.states, id)
		}
		r.disk.savedRows, r.disk.checkpoint = map[uint64]int64{}, Checkpoint{Pages: c.Pages, LastPage: c.LastPage, Counts: c.Counts}
		for id, k := range keys {
			r.disk.savedRows[id] = k.entry.SavedRows()
		}
	}
}

func (r *rig) load(id uint64) (savedKey, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	state, ok := r.unloaded[id]
	if delete(r.unloaded, id); !ok {
		return savedKey{}, fmt.Errorf("id %d is not stored, or was loaded before", id)
	}
	return decode(state)
}

func (r *rig) Put(_ context.Context, id uint64, rows Batch) error {
	r.update(func() { r.pages[id] = rows })
	return nil
}

func (r *rig) Get(_ context.Context, id uint64) (rows Batch, err error) {
	time.Sleep(3 * time.Millisecond) // Long enough for a checkpoint to begin meanwhile.
	if r.update(func() { rows = r.pages[id] }); !rows.Empty() {
		return rows, nil
	}
	saved, err := r.load(id)
	return saved.Backlog, err
}

func (r *rig) Delete(_ context.Context, id uint64) { r.update(func() { delete(r.pages, id) }) }
func (r *rig) State(rows Batch) []byte             { return savedKey{Backlog: rows}.encode() }
