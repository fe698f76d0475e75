package model

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"example.com/gibbs/internal/rows"
	"example.com/gibbs/model/internal/schedule"
)

// Rows wait in their keys' queues, up to these sizes in all. With few keys a service has more
// room than a file, so that it can read past a slow key's backlog to other keys' rows.
const (
	maxQueueBytes       = 16 << 20
	queueBytesByKey     = 128 // On top of that. A key that is out of memory is worth loading for a few dozen rows, but not for one.
	fileQueueBytes      = 1 << 20
	fileQueueBytesByKey = 4 << 10
	fileQueueExtra      = 64 << 20 // Nobody waits for a file's answers, so its many keys may each learn their rows in one go.

	stageValues = 4096 // A file's rows are handed to the queues in lots of this many values.
)

// messageGrace is how long a message may go on after its context has ended. The largest takes a tenth of it, but for expressions.
const messageGrace = 2 * time.Second

// queues is what admission needs of the scheduler.
type queues interface {
	Enqueue(runs []schedule.Run, values []float64)
	AwaitRoom(ctx context.Context, limit int64, overflow bool) error
}

// An admission decides, in the order of the input, which rows count and for which key, and
// queues them. It alone begins and ends keys. It never sees a posterior.
type admission struct {
	plan     *plan
	keys     *keyTable
	queues   queues
	counters *counters
	notify   func(key string, at schedule.Origin, cause error) // Of each bad row in a message.
	overflow bool                                              // Slow keys' rows may move to disk, to make room.

	mu       sync.Mutex // Guards this group, and the changing of keys.
	reader   *rows.Reader
	messages *source // Of reader.
	stage    stage
	handover handover
	message  messageMark // The one being admitted.
	forgot   bool        // A key has been forgotten since the last cut.
}

// A source is one reader of rows, with what admission remembers of it.
type source struct {
	*extractor
	ours   bool  // This partition accounts for rows that end before a key is found in them.
	badKey error // What is wrong with the given key.
	stored int64 // When the current message was stored, in Unix nanoseconds; 0 for a file.
	last   *key  // Of the previous row.

	numbersRows bool            // A file's origins tell the rows of one line apart, by their Sequence.
	origin      schedule.Origin // Of a file's current row.
}

func (a *admission) newSource(r Rows) *source {
	src := &source{extractor: a.plan.newExtractor(r), ours: a.keys.owns("")}
	if src.findsKeys() {
		src.ours = a.keys.partition <= 0
	}
	return src
}

func (a *admission) queueLimit() int64 { return maxQueueBytes + queueBytesByKey*int64(a.keys.len()) }

// setKey gives the key of the rows to come, unless they hold their own.
func (a *admission) setKey(src *source, key string) {
	if !src.findsKeys() && key != string(src.key) {
		src.key = append(src.key[:0], key...)
		src.ours, src.badKey = a.keys.owns(key), checkKey(src.key)
	}
}

// ingest admits the rows of a message. If it gives up part of the way through, it calls fail before any other can see that.
func (a *admission) ingest(ctx context.Context, m Message, fail func(error)) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	// A model that does not use keys has no other rows to make way for, so its backlog may as well wait at its source.
	keyless := a.keys.len() == 1 && a.keys.lookup(nil) != nil
	if err := a.queues.AwaitRoom(ctx, a.queueLimit(), a.overflow && !keyless); err != nil {
		return err
	}
	if m.Time.IsZero() {
		m.Time = time.Now()
	}
	a.keys.expire(m.Time.UnixNano())
	if a.messages == nil {
		a.reader = rows.NewMessageReader(a.plan.Fields)
		a.messages = a.newSource(a.reader)
	}
	src := a.messages
	a.message = messageMark{m.Sequence, m.Time.UnixNano()}
	a.handover = a.handover.from(a.message)
	if a.setKey(src, m.Key); a.plan.PartitionStreams { // No other partition sees the message.
		src.ours = true
	} else if src.findsKeys() {
		src.ours = a.keys.partition <= 0 && !a.handover.covers(0, a.message)
	} else if !src.ours || a.inherited(src.key) {
		return nil
	}
	if m.Forget != nil && src.findsKeys() {
		a.forget([]byte(*m.Forget))
		return nil
	} else if m.Forget != nil {
		a.forget(src.key)
		return nil
	}
	src.stored, src.arrival = m.Time.UnixNano(), rows.Seconds(m.Time)
	if a.reader.Reset(m.Data); len(m.Values) > 0 {
		a.reader.ResetNumbers(m.Values)
	}
	var giveUpAt time.Time
	for err := a.reader.Next(); err != io.EOF; err = a.reader.Next() { //nolint:errorlint // EOF is never wrapped.
		if ctx.Err() != nil {
			if giveUpAt.IsZero() {
				giveUpAt = time.Now().Add(messageGrace)
			} else if time.Now().After(giveUpAt) {
				err = fmt.Errorf("model %s stopped at row %d of a message whose expressions are slow: %w", a.plan.Name, a.reader.Row(), ctx.Err())
				fail(err)
				return err
			}
		}
		at := schedule.Origin{Sequence: m.Sequence, Position: int64(a.reader.Row()), Rows: 1}
		keyed := !src.findsKeys()
		if err == nil {
			keyed, err = a.admit(src, at)
		}
		if err != nil && keyed {
			a.reject(string(src.key), at, err)
		} else if err != nil && src.ours {
			a.reject("", at, err)
		}
	}
	a.commit()
	return nil
}

// passOver deals with a row whose key another partition holds, and answers as admit does.
func (a *admission) passOver(src *source) (keyed bool, err error) {
	if !a.plan.PartitionStreams {
		return false, nil
	}
	key := string(src.key)
	return true, src.reader.Reject(-1, refusal{ReasonMisrouted,
		fmt.Errorf("the key %q belongs to partition %d, and the row is in the stream of partition %d", key, a.plan.PartitionOf(key), a.keys.partition)})
}

// inherited reports whether the partition that held a key before a change of partitions had read this message.
func (a *admission) inherited(key []byte) bool {
	return a.handover != nil && a.handover.covers(partitionByHash(unescapeKey(string(key), a.keys.fields), len(a.handover)), a.message)
}

func (a *admission) forget(name []byte) {
	if k := a.keys.lookup(name); k != nil && !a.inherited(name) {
		a.keys.retire(k)
		a.forgot = true
	}
}

func (a *admission) reject(key string, at schedule.Origin, cause error) {
	a.counters.rejected[reasonOf(cause)].Add(1)
	a.notify(key, at, cause)
}

// addFileRow admits the current row of a file. It takes no lock, as a file has the admission to itself.
func (a *admission) addFileRow(ctx context.Context, src *source) error {
	if len(a.stage.values) >= stageValues {
		a.commit()
		if err := a.queues.AwaitRoom(ctx, min(fileQueueBytes+fileQueueBytesByKey*int64(a.keys.len()), a.queueLimit()+fileQueueExtra), false); err != nil {
			return err
		}
	}
	at := schedule.Origin{Position: int64(src.reader.Line()), Rows: 1}
	if src.numbersRows && at.Position == src.origin.Position {
		at.Sequence = src.origin.Sequence + 1
	}
	src.origin = at
	_, err := a.admit(src, at)
	if err != nil {
		a.counters.rejected[reasonOf(err)].Add(1)
	}
	return err
}

// admit stages the current row, and reports whether it got as far as a key of this partition.
func (a *admission) admit(src *source, at schedule.Origin) (keyed bool, err error) {
	if wanted, err := src.choose(); !wanted {
		if err == nil && src.ours {
			a.counters.filtered.Add(1)
		}
		return !src.findsKeys(), err
	}
	if src.badKey != nil {
		return true, src.reader.Reject(-1, src.badKey)
	}
	if a.inherited(src.key) {
		return false, nil
	}
	k := src.last
	if k == nil || k.retired.Load() || k.name != string(src.key) {
		if k = a.keys.lookup(src.key); k == nil && !a.keys.owns(string(src.key)) {
			return a.passOver(src)
		}
	}
	end, width := len(a.stage.values), src.width
	values := slices.Grow(a.stage.values, width)[:end+width]
	if err := src.read(values[end:]); err != nil {
		return true, err
	}
	if k != nil && k.leap != nil {
		k, values = a.judgeLeap(k, src.time, values)
	}
	if k == nil {
		if k, err = a.keys.create(string(src.key), src.time); err != nil {
			return true, src.reader.Reject(-1, err)
		}
	}
	if src.clock != nil && a.keys.ttl > 0 && src.time-k.time > a.keys.ttl.Seconds() {
		k.leap = &leap{src.time, appendFloats(nil, values[len(values)-width:]), at}
	} else if src.time > k.time {
		k.time = src.time
	}
	if src.stored > k.seen.Load() {
		a.keys.touch(k, src.stored)
	}
	src.last, a.stage.values = k, values
	a.stage.add(k, at)
	return true, nil
}

// commit moves the staged rows to their keys' queues.
func (a *admission) commit() {
	if len(a.stage.runs) > 0 {
		a.queues.Enqueue(a.stage.runs, a.stage.values)
		a.stage.values, a.stage.runs = a.stage.values[:0], a.stage.runs[:0]
	}
}

// pause queues every row admitted so far, and admits no more until resume.
func (a *admission) pause() {
	a.mu.Lock()
	a.commit()
}

func (a *admission) resume() { a.mu.Unlock() }

// A stage holds admitted rows until commit queues them all under one lock.
type stage struct {
	values []float64
	runs   []schedule.Run
}

func (st *stage) add(k *key, at schedule.Origin) {
	if n := len(st.runs); n > 0 && st.runs[n-1].Entry == &k.entry && st.runs[n-1].Extend(at) {
		st.runs[n-1].Latest = k.time
		return
	}
	st.runs = append(st.runs, schedule.Run{Entry: &k.entry, Origin: at, Latest: k.time})
}
