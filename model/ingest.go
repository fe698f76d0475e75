package model

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"example.com/gibbs/internal/rows"
)

// Rows wait in their keys' queues, up to these sizes in all. A service has more
// room than a file, so that it can read past a slow key's backlog to other keys' rows.
const (
	maxQueueBytes       = 16 << 20
	fileQueueBytes      = 1 << 20
	fileQueueBytesByKey = 4 << 10

	stageValues = 4096 // A file's rows are handed to the queues in lots of this many values.
)

// A Message holds rows: one JSON object, an array of them, JSON Lines, or bare
// numbers if the model reads one field.
type Message struct {
	Key      string    // Ignored if the model takes its keys from the rows.
	Data     []byte    // Not kept.
	Sequence uint64    // Reported with a rejection.
	Time     time.Time // When it was stored. Zero means now.
}

// Ingest queues the rows of m, and returns before they are learnt. It waits while
// the queues are full. A bad row is no error: it goes to [OnReject], and the rest count.
// After an error, nothing of m has been taken.
func (s *Set) Ingest(ctx context.Context, m Message) error {
	s.admitting.Lock()
	defer s.admitting.Unlock()
	if err := s.awaitRoom(ctx, maxQueueBytes); err != nil {
		return err
	}
	if m.Time.IsZero() {
		m.Time = time.Now()
	}
	s.expire(m.Time.UnixNano())
	f := s.messages
	if f.setKey(m.Key); !f.ours && len(f.keys) == 0 {
		return nil
	}
	f.stored, f.arrival = m.Time.UnixNano(), rows.Seconds(m.Time)
	reader := f.reader.(*rows.Reader)
	reader.Reset(m.Data)
	for err := reader.Next(); err != io.EOF; err = reader.Next() { //nolint:errorlint // EOF is never wrapped.
		at := origin{Sequence: m.Sequence, Position: int64(reader.Row()), Rows: 1}
		keyed := len(f.keys) == 0
		if err == nil {
			keyed, err = f.admit(at)
		}
		if err != nil && keyed {
			s.reject(string(f.key), at, err)
		} else if err != nil && f.ours {
			s.reject("", at, err)
		}
	}
	s.commit()
	return nil
}

// A Feed takes rows into a Set from a file's reader, one at a time.
type Feed struct {
	*extractor
	set    *Set
	ours   bool  // This Set accounts for rows that end before a key is found in them.
	badKey error // What is wrong with the given key.
	stored int64 // When the current message was stored, in Unix nanoseconds; 0 for a file.
	last   *key  // Of the previous row.
	unfit  error // Why no row of a file can be taken.
}

// Feed returns a feed of the rows of r. The rows belong to key, unless the model takes its keys from them.
// A Feed must not be used at the same time as another, or as Ingest, Flush or Cut.
func (s *Set) Feed(r Rows, key string) *Feed {
	f := &Feed{extractor: s.newExtractor(r), set: s, ours: s.owns("")}
	if len(f.keys) > 0 {
		f.ours = s.options.partition <= 0
	}
	if f.setKey(key); f.timed && f.clock == nil {
		f.unfit = errors.New(s.Name + ": half_life is a length of time, so a file needs the setting time, naming the field that dates each row")
	}
	return f
}

func (f *Feed) setKey(key string) {
	if len(f.keys) == 0 && key != string(f.key) {
		f.key = append(f.key[:0], key...)
		f.ours, f.badKey = f.set.owns(key), checkKey(f.key)
	}
}

// Add takes the reader's current row. For a bad row it returns what [Rows.Reject] does;
// any other error is final. A row that the sampler refuses later goes to [OnReject].
func (f *Feed) Add(ctx context.Context) error {
	s := f.set
	if f.unfit != nil {
		return f.unfit
	}
	if len(s.stage.values) >= stageValues {
		s.commit()
		if err := s.awaitRoom(ctx, min(fileQueueBytes+fileQueueBytesByKey*int64(len(s.keys)), maxQueueBytes)); err != nil {
			return err
		}
	}
	_, err := f.admit(origin{Position: int64(f.reader.Line()), Rows: 1})
	if err != nil {
		s.rejected[reasonOf(err)].Add(1)
	}
	return err
}

// admit stages the current row, and reports whether it got as far as a key of this Set.
func (f *Feed) admit(at origin) (keyed bool, err error) {
	s := f.set
	if wanted, err := f.choose(); !wanted {
		if err == nil && f.ours {
			s.filtered.Add(1)
		}
		return len(f.keys) == 0, err
	}
	if f.badKey != nil {
		return true, f.reader.Reject(-1, f.badKey)
	}
	k := f.last
	if k == nil || k.retired || k.name != string(f.key) {
		if k = s.keys[string(f.key)]; k == nil && !s.owns(string(f.key)) {
			return false, nil
		}
	}
	end := len(s.stage.values)
	values := slices.Grow(s.stage.values, s.width)[:end+s.width]
	if err := f.read(values[end:]); err != nil {
		return true, err
	}
	if k != nil && f.clock != nil && s.spec.KeyTTL > 0 && f.time-k.time > s.spec.KeyTTL.Seconds() {
		s.retire(k)
		k = nil
	}
	if k == nil {
		if k, err = s.create(string(f.key), f.time); err != nil {
			return true, f.reader.Reject(-1, err)
		}
	}
	if f.time > k.time {
		k.time = f.time
	}
	if f.stored > k.seen.Load() {
		s.touch(k, f.stored)
	}
	f.last, s.stage.values = k, values
	s.stage.add(k, at)
	return true, nil
}

// A stage holds admitted rows until commit queues them all under one lock.
type stage struct {
	values []float64
	runs   []run
}

// A run is consecutive rows of one key.
type run struct {
	key *key
	origin
}

func (st *stage) add(k *key, at origin) {
	if n := len(st.runs); n > 0 && st.runs[n-1].key == k && st.runs[n-1].extend(at) {
		return
	}
	st.runs = append(st.runs, run{k, at})
}

// commit moves the staged rows to their keys' queues.
func (s *Set) commit() {
	if len(s.stage.runs) == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	values := s.stage.values
	for _, r := range s.stage.runs {
		n := int(r.Rows) * s.width
		s.enqueue(r.key, values[:n], r.origin)
		values = values[n:]
	}
	s.commits, s.committedRows = s.commits+1, s.committedRows+int64(len(s.stage.values)/s.width)
	s.stage.values, s.stage.runs = s.stage.values[:0], s.stage.runs[:0]
	s.quietTicks = 0
	s.wake()
}

// awaitRoom waits until the queues hold less than limit bytes.
func (s *Set) awaitRoom(ctx context.Context, limit int64) error {
	if s.queuedBytes.Load() < limit && s.life.Err() == nil && ctx.Err() == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.promote()
	s.recall()
	return s.await(ctx, func() bool { return s.queuedBytes.Load() < limit })
}
