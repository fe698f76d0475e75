package model

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"example.com/gibbs/internal/wire"
	"example.com/gibbs/model/internal/schedule"
	"example.com/gibbs/particles"
)

// Rows in a time slice's first call of Observe, and in its largest. Each call doubles
// it, so that a slow key stops soon after its deadline and a quick one makes few calls.
const firstChunk, largestChunk = 256, 8192

// learning is what the learners of a Set share.
type learning struct {
	plan    *plan
	life    context.Context // Of the Set.
	storage Storage         // Nil keeps history in the scratch file.
	scratch *scratchFile
	shelf   *shelf
	bundles openBundles
	recent  recent

	keepsAnswers              bool // Those of parked keys too, since all will be asked for.
	watchNames, quantityNames []string

	describe   func(name string, snapshot *particles.Snapshot, latest float64) wire.KeyState
	publish    func(v *view, name string, p publication)
	many       func() bool                                                         // Reports whether there are too many keys for each to keep its cloud.
	review     func(key string)                                                    // Is called after each change to a view.
	refused    func(key string, at schedule.Origin, cause error)                   // Is told of each row that the sampler refuses.
	noticed    func(key string, id uint64, at schedule.Origin, n particles.Notice) // Is told of each change, and of each row that is scored.
	scoresAll  bool
	takeEvents func(key string, posterior *particles.Posterior) // Is called after each use of a posterior.
}

// A learner holds one key's posterior, and publishes it to the key's view. It is the key's [schedule.Key].
type learner struct {
	*learning
	name string
	id   uint64
	view *view

	posterior *particles.Posterior // Nil until it is needed, and while it is evicted.
	history   *history
	inScratch bool // The shelf has the posterior as it is.
	inView    bool // So has the view.
	light     bool // So it was when it was last in memory.
	alone     bool // It was fetched from a state of its own.
}

// named says in an error which key it is about.
func (l *learner) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("key %q: %w", l.name, err)
}

func (l *learner) config() particles.Config {
	if l.history == nil {
		l.history = &history{Store: &scratchStore{file: l.scratch}, life: l.life}
		if l.storage != nil {
			l.history.Store = l.storage.History(l.id)
		}
	}
	cfg := l.plan.samplerFor(l.name, l.history)
	if l.scoresAll {
		cfg.Surprise = 1
	}
	return cfg
}

func (l *learner) restore(ctx context.Context, saved []byte) (err error) {
	l.posterior, err = particles.Restore(ctx, bytes.NewReader(saved), l.config())
	return err
}

// readParked hands use the posterior that is not in memory.
func (l *learner) readParked(ctx context.Context, use func(saved []byte) error) error {
	switch {
	case !l.inView:
		return l.shelf.read(ctx, l.id, posteriorSlot, use)
	case l.view.saved != nil: // Only the learner writes it.
		return use(l.view.saved)
	}
	return l.shelf.read(ctx, l.id, publishedSlot, use)
}

// load brings the posterior into memory, from the scratch file or new.
func (l *learner) load(ctx context.Context) (err error) {
	switch {
	case l.posterior != nil:
	case l.inScratch || l.inView:
		err = l.readParked(ctx, func(saved []byte) error { return l.restore(ctx, saved) })
	default:
		l.posterior, err = particles.New(l.config())
	}
	return err
}

func (l *learner) Fetch(ctx context.Context) (backlog schedule.Batch, err error) {
	state, bundled, err := l.loadState(ctx)
	if l.alone = !bundled; err == nil {
		backlog, state, err = readBacklog(state, l.plan.stride())
	}
	if err == nil && string(state) == noPosterior {
		err = l.load(ctx)
	} else if err == nil {
		err = l.restore(ctx, state)
	}
	return backlog, l.named(err)
}

func (l *learner) Learn(ctx context.Context, rows schedule.Batch, deadline time.Time) (taken int, counts schedule.Counts, err error) {
	if err := l.load(ctx); err != nil {
		return 0, counts, l.named(err)
	}
	l.inScratch, l.inView = false, false
	width, before := l.plan.stride(), l.posterior.N()
	for chunk := firstChunk; err == nil && !rows.Empty() && (taken == 0 || time.Now().Before(deadline)); chunk = min(2*chunk, largestChunk) {
		var n int
		n, err = l.posterior.Observe(ctx, rows.Values[:min(chunk*width, len(rows.Values))])
		if n > 0 {
			l.view.learnt = rows.OriginOf(n - 1).Sequence
		}
		passed := 0
		for _, notice := range l.posterior.Notices() {
			rows.Advance(notice.Index-passed, width)
			l.noticed(l.name, l.id, rows.Origins[0], notice)
			passed = notice.Index
		}
		rows.Advance(n-passed, width)
		if taken += n; errors.Is(err, particles.ErrBadRow) {
			l.refused(l.name, rows.Origins[0], err)
			counts.Reject(string(reasonOf(err)), 1)
			rows.Advance(1, width)
			taken, err = taken+1, nil
		}
	}
	l.takeEvents(l.name, l.posterior)
	counts.Observations = l.posterior.N() - before
	return taken, counts, l.named(err)
}

func (l *learner) Refresh(ctx context.Context, latest float64) (schedule.Assessment, error) {
	if err := l.load(ctx); err != nil {
		return nil, l.named(err)
	}
	defer l.takeEvents(l.name, l.posterior)
	var saved bytes.Buffer
	if l.posterior.Light() {
		if err := l.posterior.Save(&saved); err != nil {
			return nil, l.named(err)
		}
	}
	if saved.Len() > 0 && l.many() {
		return nil, l.refreshInPassing(ctx, latest, saved.Bytes())
	}
	snapshot, err := l.posterior.Snapshot(ctx)
	if err != nil {
		return nil, l.named(err)
	}
	l.inView = saved.Len() > 0
	l.publish(l.view, l.name, publication{snapshot: snapshot, lasts: true, latest: latest, saved: saved.Bytes()})
	l.review(l.name)
	return func() error {
		report, err := l.assess(snapshot)
		if err == nil {
			l.view.report(report)
			l.review(l.name)
		}
		return err
	}, nil
}

// refreshInPassing publishes and assesses a light key at once, and keeps only its saved posterior.
// Among many keys, no more would last until it was used.
func (l *learner) refreshInPassing(ctx context.Context, latest float64, saved []byte) error {
	var failure error
	if err := l.posterior.Peek(ctx, func(snapshot *particles.Snapshot) {
		var report *wire.Report
		if report, failure = l.assess(snapshot); failure == nil {
			l.publish(l.view, l.name, publication{snapshot: snapshot, report: report, latest: latest, saved: saved})
		}
	}); err != nil {
		return l.named(err)
	}
	if failure == nil {
		l.posterior, l.history, l.light, l.inView = nil, nil, true, true
		l.review(l.name)
	}
	return failure
}

func (l *learner) assess(snapshot *particles.Snapshot) (_ *wire.Report, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = l.named(fmt.Errorf("a panic in the loss or the law: %v", cause))
		}
	}()
	return new(l.plan.monitor.Assess(snapshot)), nil
}

func (l *learner) Light() bool {
	return !l.alone && (l.posterior == nil && l.light || l.posterior != nil && l.posterior.Light())
}

func (l *learner) Save(ctx context.Context, backlog schedule.Packed) ([]byte, error) {
	posterior := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(posterior)
	posterior.Reset()
	err := l.writePosterior(ctx, posterior)
	return encodeState(backlog, posterior.Bytes()), l.named(err)
}

func (l *learner) writePosterior(ctx context.Context, to *bytes.Buffer) error {
	if l.posterior == nil && (l.inScratch || l.inView) {
		return l.readParked(ctx, func(saved []byte) error {
			to.Write(saved)
			return nil
		})
	}
	if l.posterior == nil && schedule.BundleOf(l.id) != 0 {
		l.light = true
		to.WriteString(noPosterior)
		return nil
	}
	if err := l.load(ctx); err != nil {
		return err
	}
	return l.posterior.Save(to)
}

func (l *learner) Standby(ctx context.Context) (schedule.Standby, error) {
	var saved bytes.Buffer
	if err := cmp.Or(l.load(ctx), l.writePosterior(ctx, &saved)); err != nil {
		return nil, l.named(err)
	}
	l.history.keeping = true
	return standby{saved.Bytes(), l.history}, nil
}

// A standby is a saved posterior, whose history is kept whole for it.
type standby struct {
	posterior []byte
	history   *history
}

func (s standby) State(backlog schedule.Packed) []byte { return encodeState(backlog, s.posterior) }

func (s standby) Release() error { return s.history.stopKeeping() }

func (l *learner) Evict(ctx context.Context) error {
	if !l.inScratch && !l.inView {
		if err := l.shelf.write(ctx, l.id, posteriorSlot, func(b *bytes.Buffer) error { return l.posterior.Save(b) }); err != nil {
			return l.named(err)
		}
	}
	if err := l.view.park(ctx); err != nil {
		return l.named(err)
	}
	if l.posterior != nil {
		l.light = l.posterior.Light()
	}
	if l.light {
		l.history = nil
	}
	l.posterior, l.inScratch = nil, !l.inView
	return nil
}

func (l *learner) Free(ctx context.Context) {
	if l.history != nil {
		if own, ok := l.history.Store.(*scratchStore); ok {
			own.clear(ctx)
		}
	}
	l.posterior = nil
	l.view.clear()
	l.shelf.remove(ctx, l.id)
}

func (l *learner) Bytes() int64 {
	if l.posterior == nil {
		return l.view.bytes()
	}
	return int64(l.posterior.Bytes()) + l.view.bytes()
}

// A history is the store of a key's past rows. It writes under the Set's context, so
// that to interrupt a step never cuts short a write that a store finishes in the background.
type history struct {
	particles.Store
	life context.Context

	keeping   bool    // A standby may still need the segments that the posterior forgets.
	forgotten []int64 // Those segments.
}

func (h *history) Put(_ context.Context, index int64, data []byte) error {
	return h.Store.Put(h.life, index, data)
}

func (h *history) Delete(_ context.Context, index int64) error {
	if h.keeping {
		h.forgotten = append(h.forgotten, index)
		return nil
	}
	return h.Store.Delete(h.life, index)
}

func (h *history) stopKeeping() error {
	for h.keeping = false; len(h.forgotten) > 0; h.forgotten = h.forgotten[1:] {
		if err := h.Store.Delete(h.life, h.forgotten[0]); err != nil {
			return err
		}
	}
	return nil
}
