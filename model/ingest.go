package model

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"example.com/gibbs/internal/rows"
	"example.com/gibbs/model/internal/schedule"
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
// the queues are full, unless they are full of slow keys' rows, which move to disk.
// A bad row is no error: it goes to [OnReject], and the rest count.
// After an error, nothing of m has been taken.
func (s *Set) Ingest(ctx context.Context, m Message) error {
	s.admitting.Lock()
	defer s.admitting.Unlock()
	// A model that does not use keys has no other rows to make way for, so its backlog may as well wait at its source.
	keyless := s.keys.len() == 1 && s.keys.lookup(nil) != nil
	if err := s.scheduler.AwaitRoom(ctx, maxQueueBytes, !keyless && !s.options.onDemand); err != nil {
		return err
	}
	if m.Time.IsZero() {
		m.Time = time.Now()
	}
	s.keys.expire(m.Time.UnixNano())
	f := s.messages
	if f.setKey(m.Key); !f.ours && len(f.keys) == 0 {
		return nil
	}
	f.stored, f.arrival = m.Time.UnixNano(), rows.Seconds(m.Time)
	reader := f.reader.(*rows.Reader)
	reader.Reset(m.Data)
	for err := reader.Next(); err != io.EOF; err = reader.Next() { //nolint:errorlint // EOF is never wrapped.
		at := schedule.Origin{Sequence: m.Sequence, Position: int64(reader.Row()), Rows: 1}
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
	f := &Feed{extractor: s.newExtractor(r), set: s, ours: s.keys.owns("")}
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
		f.ours, f.badKey = f.set.keys.owns(key), checkKey(f.key)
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
		if err := s.scheduler.AwaitRoom(ctx, min(fileQueueBytes+fileQueueBytesByKey*int64(s.keys.len()), maxQueueBytes), false); err != nil {
			return err
		}
	}
	_, err := f.admit(schedule.Origin{Position: int64(f.reader.Line()), Rows: 1})
	if err != nil {
		s.rejected[reasonOf(err)].Add(1)
	}
	return err
}

// admit stages the current row, and reports whether it got as far as a key of this Set.
func (f *Feed) admit(at schedule.Origin) (keyed bool, err error) {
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
		if k = s.keys.lookup(f.key); k == nil && !s.keys.owns(string(f.key)) {
			return false, nil
		}
	}
	end := len(s.stage.values)
	values := slices.Grow(s.stage.values, s.width)[:end+s.width]
	if err := f.read(values[end:]); err != nil {
		return true, err
	}
	if k != nil && f.clock != nil && s.spec.KeyTTL > 0 && f.time-k.time > s.spec.KeyTTL.Seconds() {
		s.keys.retire(k)
		k = nil
	}
	if k == nil {
		if k, err = s.keys.create(string(f.key), f.time); err != nil {
			return true, f.reader.Reject(-1, err)
		}
	}
	if f.time > k.time {
		k.time = f.time
	}
	if f.stored > k.seen.Load() {
		s.keys.touch(k, f.stored)
	}
	f.last, s.stage.values = k, values
	s.stage.add(k, at)
	return true, nil
}

// A stage holds admitted rows until commit queues them all under one lock.
type stage struct {
	values []float64
	runs   []schedule.Run
}

func (st *stage) add(k *key, at schedule.Origin) {
	if n := len(st.runs); n > 0 && st.runs[n-1].Entry == k.entry && st.runs[n-1].Extend(at) {
		st.runs[n-1].Latest = k.time
		return
	}
	st.runs = append(st.runs, schedule.Run{Entry: k.entry, Origin: at, Latest: k.time})
}

// commit moves the staged rows to their keys' queues.
func (s *Set) commit() {
	if len(s.stage.runs) > 0 {
		s.scheduler.Enqueue(s.stage.runs, s.stage.values)
		s.stage.values, s.stage.runs = s.stage.values[:0], s.stage.runs[:0]
	}
}
