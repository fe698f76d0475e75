package schedule

import (
	"context"
	"slices"
	"time"
)

const (
	// firstPageID keeps the ids of pages apart from those of keys, which count from 1.
	firstPageID = 1 << 62

	// A backlog overflows if it holds at least two time slices' rows, and its key has been in one step
	// for stalledAfter or needs overflowWork to learn it. Backlogs that are full only because there
	// is more input than the cores can learn hold up the input instead.
	stalledAfter = 100 * time.Millisecond
	overflowWork = time.Second

	// MaxOverflowBytes is the most that a Scheduler keeps in pages. Beyond it, input waits for the slow keys.
	MaxOverflowBytes = 1 << 30
)

// paging accounts for the pages of all backlogs.
type paging struct {
	paged        queue // Keys whose backlog has pages.
	bulky        queue // Keys whose backlog may be large enough to overflow.
	pagedBytes   int64
	lastPage     uint64
	lastOverflow time.Time // The tick at which backlogs were last looked at.
}

// A Page names rows of a backlog that have been moved out of memory.
type Page struct {
	ID    uint64 `json:"id"`
	Rows  int64  `json:"rows"`
	Bytes int64  `json:"bytes"`
}

// A PageStore keeps pages. It must be safe for concurrent use.
type PageStore interface {
	Put(ctx context.Context, id uint64, rows Batch) error
	// Get returns a page that was put, or else one of a resumed key. It is asked for the latter only once.
	Get(ctx context.Context, id uint64) (Batch, error)
	Delete(ctx context.Context, id uint64)
	// State returns a page as a checkpoint saves it.
	State(rows Batch) []byte
}

type page struct {
	Page
	rows  Batch // Until it has been put. They never change.
	saved bool  // It is in a checkpoint.
	users int   // Its backlog, and whoever is reading or writing it.
}

// AwaitRoom waits until the backlogs hold less than limit bytes in memory. If mayOverflow, those of
// slow keys move to disk, so that the rows of other keys, which may come next, do not wait for them.
func (s *Scheduler) AwaitRoom(ctx context.Context, limit int64, mayOverflow bool) error {
	if s.crowdedAt.Store(limit / 8 * 7); s.queuedBytes.Load() < limit && s.life.Err() == nil && ctx.Err() == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.promote(&s.waiting)
	s.hire()
	s.wake()
	return s.await(ctx, func() bool {
		if mayOverflow && s.clock.After(s.lastOverflow) { // Once a tick, since it looks at every large backlog.
			s.lastOverflow = s.clock
			s.overflow()
		}
		return s.queuedBytes.Load() < limit
	})
}

// overflow moves the backlogs of slow keys to disk.
func (s *Scheduler) overflow() {
	for e := range s.bulky.all() {
		if e.backlog.empty() || e.backlog.unpacked == nil {
			e.leave(bulkyKind)
		} else if s.pagedBytes < MaxOverflowBytes && s.overflows(e) {
			s.pageHead(e)
			s.pageTail(e)
			s.markChanged(e)
		}
	}
	var unwritten []*page
	for e := range s.paged.all() {
		for _, p := range e.backlog.pages {
			if !p.rows.Empty() {
				p.users++
				unwritten = append(unwritten, p)
			}
		}
	}
	for _, p := range unwritten {
		rows := p.rows
		if s.unlocked(nil, func() error { return s.cfg.Pages.Put(s.life, p.ID, rows) }) {
			s.forgetRows(p)
		}
		s.release(p)
	}
}

func (s *Scheduler) overflows(e *Entry) bool {
	b := &e.backlog
	if e.dropped || e.inStorage || b.bytes() < 2*valueBytes*sliceValues {
		return false
	}
	stalled := slices.ContainsFunc(s.workers, func(w *worker) bool { return w.step == e && s.clock.Sub(w.stepBegun) > stalledAfter })
	return stalled || time.Duration(b.rows)*b.rowTime > overflowWork
}

// pageHead makes pages of all of a backlog's head but the rows that a worker may be learning.
func (s *Scheduler) pageHead(e *Entry) {
	b, width := &e.backlog, s.cfg.Width
	rest := b.head.Batch
	if len(rest.Values) <= s.sliceRows()*width {
		return
	}
	kept := rest.copyFront(Batch{}, s.sliceRows(), width)
	before := rest.Bytes()
	rest.Advance(s.sliceRows(), width)
	b.head, b.pages = buffer{Batch: kept}, append(s.paginate(rest), b.pages...)
	s.queuedBytes.Add(kept.Bytes() - before)
	s.paged.push(e)
}

func (s *Scheduler) pageTail(e *Entry) {
	b := &e.backlog
	s.queuedBytes.Add(-b.tail.Bytes())
	b.pages, b.tail = append(b.pages, s.paginate(b.tail.Batch)...), buffer{}
}

// paginate copies rows into pages of one time slice each.
func (s *Scheduler) paginate(rows Batch) (pages []*page) {
	for width := s.cfg.Width; !rows.Empty(); {
		front := rows.copyFront(Batch{}, s.sliceRows(), width)
		rows.Advance(len(front.Values)/width, width)
		s.lastPage++
		pages = append(pages, &page{Page: Page{firstPageID + s.lastPage, int64(len(front.Values) / width), front.Bytes()}, rows: front, users: 1})
		s.queuedBytes.Add(front.Bytes())
		s.pagedBytes += front.Bytes()
	}
	return pages
}

// read returns the rows of a page, which the caller must not change.
func (s *Scheduler) read(e *Entry, p *page) (rows Batch, ok bool) {
	if !p.rows.Empty() {
		return p.rows, true
	}
	ok = s.unlocked(e, func() (err error) {
		rows, err = s.cfg.Pages.Get(s.life, p.ID)
		return err
	})
	return rows, ok
}

// turnPage brings the first page of a backlog, whose head is empty, into memory.
func (s *Scheduler) turnPage(e *Entry) {
	b := &e.backlog
	p := b.pages[0]
	rows, ok := s.read(e, p)
	if !ok || e.dropped {
		return
	}
	b.turnPage(rows)
	s.queuedBytes.Add(rows.Bytes())
	s.markChanged(e)
	if len(b.pages) == 0 {
		e.leave(pagedKind)
	}
	if p.saved {
		s.markDropped(p.ID)
	}
	s.release(p)
}

// savePages lists the pages of every backlog in a checkpoint, and saves those that are in none yet.
func (s *Scheduler) savePages(c *Checkpoint) {
	var unsaved []*page
	c.Pages = map[uint64][]Page{}
	for e := range s.paged.all() {
		s.pageTail(e)
		for _, p := range e.backlog.pages {
			if c.Pages[e.id] = append(c.Pages[e.id], p.Page); !p.saved {
				p.saved, p.users = true, p.users+1
				unsaved = append(unsaved, p)
			}
		}
	}
	if c.LastPage, c.left = s.lastPage, c.left+len(unsaved); len(unsaved) == 0 {
		return
	}
	s.inBackground(func() {
		for _, p := range unsaved {
			rows, ok := s.read(nil, p)
			if !ok || !s.unlocked(nil, func() error { return c.write(p.ID, s.cfg.Pages.State(rows)) }) {
				return
			}
			s.release(p)
			c.left--
		}
	})
}

func (s *Scheduler) forgetRows(p *page) {
	s.queuedBytes.Add(-p.rows.Bytes())
	p.rows = Batch{}
}

// release ends one use of a page, and deletes the page after the last.
func (s *Scheduler) release(p *page) {
	if p.users--; p.users == 0 {
		s.forgetRows(p)
		s.pagedBytes -= p.Bytes
		s.unlocked(nil, func() error {
			s.cfg.Pages.Delete(s.life, p.ID)
			return nil
		})
	}
}
