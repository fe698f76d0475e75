package model

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/gibbs/internal/cores"
	"example.com/gibbs/model/internal/schedule"
	"example.com/gibbs/particles"
)

// A Predecessor is the checkpoint of one partition of a model under its old spec.
type Predecessor struct {
	Index   []byte  // Nil if it has none, having read nothing.
	Storage Storage // It is only read.

	// The last message that the checkpoint covers.
	Sequence uint64
	Time     time.Time
}

// A Refit makes the checkpoint of one partition under a new spec, from what is stored under the old.
// [Diff] says whether it can. A Set that resumes from the result must be given the input
// from the earliest of the predecessors' messages on. It passes over the rows that later ones cover.
// If the change [Difference.Moves], all of its input is new.
type Refit struct {
	From, To     Spec
	Predecessors []Predecessor // One for each partition of From.
	Without      *Span         // The rows that were stored in it are left out. See [Predecessor.CountSpan].

	Partition int                                 // Of To.
	History   func(id uint64) particles.Store     // Takes a key's past rows.
	Save      func(id uint64, state []byte) error // Takes a key's state, and may keep it. Calls come one at a time.
	Memory    int64                               // As in [WithMemory].
}

// An inheritedKey is a key of a predecessor.
type inheritedKey struct {
	storedKey
	partition int
	newID     uint64
	without   particles.Rows // Counted from the end of its backlog.
}

// Run returns the new index, once every key has been saved.
func (r Refit) Run(ctx context.Context) ([]byte, error) {
	old, err := newPlan(r.From)
	if err != nil {
		return nil, err
	}
	p, err := newPlan(r.To)
	if err != nil {
		return nil, err
	}
	columns, missing := p.columnsIn(old)
	if missing != "" {
		return nil, fmt.Errorf("%w: the stored rows lack %s", particles.ErrMismatch, missing)
	}
	index, keys, err := r.gather(ctx, old, p)
	if err != nil {
		return nil, err
	}

	var saving sync.Mutex
	group, working := errgroup.WithContext(ctx)
	memory := cmp.Or(r.Memory, int64(p.share(DefaultMemory)))
	group.SetLimit(min(cores.Count(), int(max(memory/(old.workerMemory()+p.workerMemory()), 1))))
	inStep := true
	for _, k := range keys {
		group.Go(func() error {
			from := old.learnerOf(working, k.Name, k.ID, r.Predecessors[k.partition].Storage)
			to := p.learnerOf(working, k.Name, k.newID, historyOnly(r.History))
			counts, err := to.inherit(working, from, k, columns)
			if err != nil {
				return err
			}
			state, err := to.Save(working, nil)
			if err != nil {
				return err
			}
			saving.Lock()
			defer saving.Unlock()
			index.Counts.Add(counts)
			if inStep = inStep && counts.Rejected == nil; to.posterior.N() == 0 && k.without.Len() > 0 {
				return nil
			}
			index.Keys = append(index.Keys, storedKey{ID: k.newID, Name: k.Name, Seen: k.Seen, Time: k.Time, Leap: k.Leap.with(columns), N: to.posterior.N()})
			return r.Save(k.newID, state)
		})
	}
	if err = group.Wait(); err == nil && p.sampler.KeepsRows() {
		err = r.inheritJournal(ctx, old, p, keys, index, inStep)
	}
	if err != nil {
		return nil, err
	}
	return index.encode()
}

// with returns the leap with only some columns of its row.
func (l *leap) with(columns []int) *leap {
	if l == nil {
		return nil
	}
	kept := leap{Time: l.Time, Origin: l.Origin}
	for _, column := range columns {
		kept.Values = append(kept.Values, l.Values[8*column:][:8]...)
	}
	return &kept
}

// gather returns the new index without its keys, and the keys that fall to the partition, oldest first.
func (r Refit) gather(ctx context.Context, old, p *plan) (index storedIndex, keys []inheritedKey, err error) {
	index.Settings = p.settings()
	var unescaped []inheritedKey // These must have the lowest ids: see [storedIndex].
	for partition, from := range r.Predecessors {
		if len(r.Predecessors) > 1 && len(r.Predecessors) != p.Partitions && old.PartitionStreams == p.PartitionStreams {
			index.Handover = append(index.Handover, messageMark{from.Sequence, from.Time.UnixNano()})
		}
		if from.Index == nil {
			continue
		}
		stored, err := decodeIndex(from.Index)
		if err != nil {
			return index, nil, err
		}
		var without map[uint64]particles.Rows
		if r.Without != nil {
			if without, err = from.locate(ctx, old, *r.Without); err != nil {
				return index, nil, err
			}
		}
		index.Gap, index.LastID = index.Gap || stored.Gap, max(index.LastID, stored.LastID)
		if partition%p.Partitions == r.Partition { // Counts are not by key, so they go whole to one heir.
			index.Counts.Add(stored.Counts)
			index.Filtered += stored.Filtered
		}
		for _, k := range stored.Keys {
			switch inherited := (inheritedKey{storedKey: k, partition: partition, without: without[k.ID]}); {
			case p.PartitionOf(k.Name) != r.Partition:
			case k.ID <= *cmp.Or(stored.LastUnescapedID, &stored.LastID):
				unescaped = append(unescaped, inherited)
			default:
				keys = append(keys, inherited)
			}
		}
	}
	slices.SortStableFunc(keys, func(a, b inheritedKey) int { return cmp.Compare(a.ID, b.ID) })
	keys = append(unescaped, keys...)
	if index.LastUnescapedID = new(uint64); len(unescaped) > 0 {
		*index.LastUnescapedID = index.LastID + uint64(len(unescaped))
	}
	for i := range keys { // Events are ordered by id, so none may fall.
		index.LastID++
		keys[i].newID = index.LastID
	}
	return index, keys, nil
}

// historyOnly is the Storage of keys that have yet to be saved.
type historyOnly func(id uint64) particles.Store

func (h historyOnly) History(id uint64) particles.Store { return h(id) }

func (historyOnly) Load(context.Context, uint64) ([]byte, error) { return nil, errors.ErrUnsupported }

// learnerOf returns a learner that belongs to no Set, and so tells nobody anything.
func (p *plan) learnerOf(ctx context.Context, name string, id uint64, storage Storage) *learner {
	return &learner{name: name, id: id, view: new(view), learning: &learning{
		plan: p, life: ctx, storage: storage,
		refused: func(string, schedule.Origin, error) {}, takeEvents: func(string, *particles.Posterior) {},
		noticed: func(string, uint64, schedule.Origin, particles.Notice) {},
	}}
}

// inherit has l learn all that another learner has stored of a key, with its backlog and pages. It returns what that adds to the counts.
func (l *learner) inherit(ctx context.Context, from *learner, k inheritedKey, columns []int) (counts schedule.Counts, err error) {
	if err := ctx.Err(); err != nil {
		return counts, err
	}
	backlog, err := from.Fetch(ctx)
	if err != nil {
		return counts, err
	}
	width, pages := from.plan.stride(), k.Pages
	unlearnt := int64(len(backlog.Values) / width)
	for _, page := range pages {
		unlearnt += page.Rows
	}
	var refused int64
	if k.without.Len() == 0 && !l.plan.samplerDiffers(from.plan) {
		err = l.takeOver(ctx, from)
	} else if err = from.checkInStep(); err == nil || k.without.Len() == 0 {
		l.posterior, refused, err = particles.Relearn(ctx, from.posterior, l.config(), columns, particles.Rows{From: k.without.From + unlearnt, To: k.without.To + unlearnt})
	}
	if err != nil {
		return counts, l.named(err)
	}
	counts.Observations = l.posterior.N() - from.posterior.N()
	counts.Reject(string(ReasonDomain), refused)

	for {
		rows := int64(len(backlog.Values) / width)
		cut := k.without.Within(-unlearnt, rows)
		values := selectColumns(slices.Delete(backlog.Values, int(cut.From)*width, int(cut.To)*width), width, columns)
		for unlearnt -= rows; len(values) > 0; {
			batch := schedule.Batch{Values: values, Origins: []schedule.Origin{{Rows: int64(len(values) / len(columns))}}} // Nobody is told of its origin.
			taken, more, err := l.Learn(ctx, batch, time.Now().Add(time.Hour))
			if counts.Add(more); err != nil {
				return counts, err
			}
			values = values[taken*len(columns):]
		}
		if len(pages) == 0 {
			return counts, nil
		}
		page, err := from.storage.Load(ctx, pages[0].ID)
		if err == nil {
			backlog, _, err = readBacklog(page, width)
		}
		if pages = pages[1:]; err != nil {
			return counts, l.named(err)
		}
	}
}

// takeOver copies another learner's posterior and history as they are.
func (l *learner) takeOver(ctx context.Context, from *learner) error {
	var saved bytes.Buffer
	if err := errors.Join(from.posterior.Save(&saved), from.posterior.CopyHistory(ctx, l.config().History)); err != nil {
		return err
	}
	return l.restore(ctx, saved.Bytes())
}

func selectColumns(values []float64, width int, columns []int) (selected []float64) {
	for row := range slices.Chunk(values, width) {
		for _, column := range columns {
			selected = append(selected, row[column])
		}
	}
	return selected
}

// HasForgotten reports whether any key of a checkpoint has dropped rows from its history.
func (from Predecessor) HasForgotten(ctx context.Context, spec Spec) (bool, error) {
	p, err := newPlan(spec)
	if err != nil || from.Index == nil {
		return false, err
	}
	index, err := decodeIndex(from.Index)
	if err != nil {
		return false, err
	}
	slices.SortFunc(index.Keys, func(a, b storedKey) int { return cmp.Compare(b.N, a.N) }) // The likeliest first.
	for _, k := range index.Keys {
		l := p.learnerOf(ctx, k.Name, k.ID, from.Storage)
		if _, err := l.Fetch(ctx); err != nil {
			return false, err
		}
		if n, err := l.posterior.Forgotten(ctx); n > 0 || err != nil {
			return err == nil, err
		}
	}
	return false, nil
}

// A messageMark tells a message from any other that is given its sequence later.
type messageMark struct {
	Sequence uint64 `json:"sequence"`
	Time     int64  `json:"time"` // In Unix nanoseconds.
}

// A handover holds, for each partition that a Set's keys came from, the last message that it had read.
type handover []messageMark

// covers reports whether an old partition had read a message.
func (h handover) covers(partition int, m messageMark) bool {
	return len(h) > 0 && m.Sequence <= h[partition].Sequence && m.Time <= h[partition].Time
}

// from returns h, or nil if no old partition had read the message.
func (h handover) from(m messageMark) handover {
	for partition := range h {
		if h.covers(partition, m) {
			return h
		}
	}
	return nil
}
