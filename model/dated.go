package model

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"

	"example.com/gibbs/model/internal/arrivals"
	"example.com/gibbs/model/internal/schedule"
	"example.com/gibbs/particles"
)

const (
	// journalID is the id in a [Storage] of the record of arrivals. Its pages are that id's history.
	journalID = 1 << 63

	// fadingPages bounds the record of a model whose history is bounded too.
	fadingPages = 512
)

// A DatedSet is a [Set] whose cuts also record when each row of its keys' histories was stored, so that
// a [Refit] can leave out a span of time. If the model keeps only statistics, there is nothing to record.
type DatedSet struct {
	*Set

	mu      sync.Mutex
	journal *arrivals.Journal // Nil if there is nothing to record.
	refused []refusedRow      // Rows that are in the journal, and that the sampler has since refused.
}

type refusedRow struct {
	key string
	schedule.Origin
}

// NewDated is [New] for a DatedSet. It needs [WithStorage], and messages that have their Sequence and Time.
func NewDated(ctx context.Context, spec Spec, opts ...Option) (_ *DatedSet, err error) {
	d := new(DatedSet)
	if d.Set, err = New(spec, append(slices.Clip(opts), d.hearRefusals)...); err != nil {
		return nil, err
	} else if d.options.storage == nil {
		return nil, errors.Join(errNoStorage, d.Close())
	} else if !d.sampler.KeepsRows() {
		return d, nil
	}
	if d.journal, err = d.openJournal(ctx, d.options.storage, d.options.index); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	d.admission.queues = datedQueues{d.admission.queues, d}
	return d, nil
}

// hearRefusals is the option that notes the sampler's rejections. Unlike admission's for the same reasons, they name no field.
func (d *DatedSet) hearRefusals(o *options) {
	report := o.onReject
	o.onReject = func(r Rejection) {
		if r.Field == "" && (r.Reason == ReasonDomain || r.Reason == ReasonImpossible || r.Reason == ReasonMaxLevels) {
			d.mu.Lock()
			d.refused = append(d.refused, refusedRow{r.Key, schedule.Origin{Sequence: r.Sequence, Position: int64(r.Position)}})
			d.mu.Unlock()
		}
		if report != nil {
			report(r)
		}
	}
}

// datedQueues records the rows that admission queues.
type datedQueues struct {
	queues
	set *DatedSet
}

func (q datedQueues) Enqueue(runs []schedule.Run, values []float64) {
	d, message := q.set, q.set.admission.message
	d.mu.Lock()
	rows, err := d.journal.Message(d.life, message.Sequence, message.Time/1000)
	for _, run := range runs {
		rows[run.Entry.ID()] += run.Rows
	}
	if d.mu.Unlock(); err != nil {
		d.fail(err)
	}
	q.queues.Enqueue(runs, values)
}

// Cut is [Set.Cut], but no message may be ingested during the call.
func (d *DatedSet) Cut(save func(ctx context.Context, id uint64, state []byte) error) *Cut {
	d.mu.Lock()
	if d.journal == nil {
		d.refused = nil
		d.mu.Unlock()
		return d.Set.Cut(save)
	}
	snapshot, err := d.journal.Snapshot(d.life)
	d.mu.Unlock()

	end := schedule.Origin{Sequence: d.lastMessage.Load() + 1}
	unlearnt := map[uint64]schedule.Origin{} // The first row that each saved state has not come to.
	c := d.Set.Cut(func(ctx context.Context, id uint64, state []byte) error {
		if d.hasRefusals() {
			backlog, _, _ := readBacklog(state, d.width) // It has just been written.
			unlearnt[id] = append(backlog.Origins, end)[0]
		}
		return save(ctx, id, state)
	})
	c.finish = func(ctx context.Context) error {
		undo, undoErr := snapshot.TakeBack(ctx, d.takeRefusals(c.index.Keys, unlearnt, end))
		state, encodeErr := storedJournal{c.index.LastMessage, snapshot.Save(undo...)}.encode()
		if err := cmp.Or(err, undoErr, encodeErr, d.record(undo)); err != nil {
			return err
		}
		return save(ctx, journalID, state)
	}
	return c
}

func (d *DatedSet) hasRefusals() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.refused) > 0
}

// takeRefusals returns, for each id, the sequences of the refused rows that its saved state has passed. The others wait for a later cut.
func (d *DatedSet) takeRefusals(keys []storedKey, unlearnt map[uint64]schedule.Origin, end schedule.Origin) map[uint64][]uint64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.refused) == 0 {
		return nil
	}
	ids, passed := map[string]uint64{}, map[uint64][]uint64{}
	for _, k := range keys {
		ids[k.Name] = k.ID
	}
	d.refused = slices.DeleteFunc(d.refused, func(r refusedRow) bool {
		id, exists := ids[r.key]
		if !exists {
			return r.Sequence < end.Sequence
		}
		next := unlearnt[id]
		if cmp.Or(cmp.Compare(r.Sequence, next.Sequence), cmp.Compare(r.Position, next.Position)) >= 0 {
			return false
		}
		passed[id] = append(passed[id], r.Sequence)
		return true
	})
	return passed
}

func (d *DatedSet) record(records []arrivals.Record) (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, r := range records {
		err = cmp.Or(err, d.journal.Add(d.life, r))
	}
	return err
}

// A storedJournal is the state under journalID, in a frame of JSON.
type storedJournal struct {
	LastMessage uint64         `json:"last_message"` // As in the index. If not, a release that keeps no record has run since.
	Saved       arrivals.Saved `json:",inline"`
}

func (j storedJournal) encode() ([]byte, error) {
	payload, err := json.Marshal(j)
	return frame(baseFormat, payload), err
}

// openJournal returns the record of arrivals of a checkpoint. If it has none, one begins after its last row.
func (p *plan) openJournal(ctx context.Context, storage Storage, indexData []byte) (*arrivals.Journal, error) {
	var stored storedJournal
	if indexData != nil {
		index, err := decodeIndex(indexData)
		if err != nil {
			return nil, err
		}
		state, err := storage.Load(ctx, journalID)
		if err == nil {
			state, _, err = unframe(state)
		}
		if err != nil || json.Unmarshal(state, &stored) != nil || stored.LastMessage != index.LastMessage {
			stored.Saved = arrivals.Saved{Since: afterLastRow(index.Keys)}
		}
	}
	j, err := p.resumeJournal(storage.History(journalID), stored.Saved)
	return j, cmp.Or(ctx.Err(), err)
}

func (p *plan) resumeJournal(store particles.Store, saved arrivals.Saved) (*arrivals.Journal, error) {
	if p.sampler.Forgets() || p.spec.KeyTTL > 0 {
		return arrivals.Open(store, saved, fadingPages)
	}
	return arrivals.Open(store, saved, 0)
}

func afterLastRow(keys []storedKey) (micros int64) {
	for _, k := range keys {
		micros = max(micros, k.Seen/1000+1)
	}
	return micros
}
