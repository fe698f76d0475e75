package input

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/model"
	"example.com/gibbs/stream/internal/fault"
	"example.com/gibbs/stream/internal/jet"
)

const (
	readAheadBytes = 2 << 20
	heartbeat      = 2 * time.Second
	stallLimit     = 3 * time.Second // Unread messages that fail to come for this long call for a new consumer.

	doingRead = "reading the input"
)

var errReopen = errors.New("the consumer must be replaced")

// A Sink takes what a Reader reads. A [model.Set] is one.
type Sink interface {
	Ingest(ctx context.Context, m model.Message) error
	RaiseGap()
	SetLag(messages int64)
	SetRead(sequence uint64)
}

// ReaderConfig holds what a Reader needs.
type ReaderConfig struct {
	Source  Source
	Sink    Sink
	Without []model.Span // Rows stored in these are passed over.
	Name    string       // For the description of its consumers.

	Tick      time.Duration // How often it looks at the stream.
	HoldLimit time.Duration // How long the sink may hold one message up before that is a fault.

	// Furthest returns the last message that this or an earlier owner is known to have read, or nil.
	Furthest func() *jet.Mark
	// Floors says what must not be purged. It is nil if another Reader makes room in the stream.
	Floors func(context.Context) ([]Floor, error)

	Faults *fault.Tracker
	Log    *slog.Logger
}

// A Reader hands a Sink every message of the input stream once, in order, from a position.
//
// Its consumers are throwaway and acknowledge nothing. They are not the client library's
// ordered kind, which would carry on by itself in a stream that has been replaced.
type Reader struct {
	cfg ReaderConfig
	js  jetstream.JetStream

	mu sync.Mutex // Held while a message is being taken in.
	at Position

	read    atomic.Uint64 // at.Sequence, without the wait.
	last    atomic.Uint64 // The stream's last sequence, as far as known.
	matched atomic.Int64  // When it last took a message on the model's subject, since began.
	began   time.Time

	latest       latest
	furthestLost atomic.Bool
	resendable   resendable
	ahead        readAhead

	fill     atomic.Uint64 // Of the stream, as the bits of a float64.
	blocking bool          // The stream is full, and that has been told.
}

// NewReader returns a Reader that goes on from a position.
func NewReader(cfg ReaderConfig, from Position) *Reader {
	r := &Reader{cfg: cfg, js: cfg.Source.JS, at: from, began: time.Now()}
	r.read.Store(from.Sequence)
	return r
}

// Progress returns the last sequence read, and the stream's last, which is 0 until the stream has been opened.
func (r *Reader) Progress() (read, last uint64) { return r.read.Load(), r.last.Load() }

// Quiet returns how long it is since the Reader began, or last took a message on the model's subject.
func (r *Reader) Quiet() time.Duration { return time.Since(r.began) - time.Duration(r.matched.Load()) }

// Between calls do between two messages, with the position there.
func (r *Reader) Between(do func(at Position)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do(r.at)
}

// Run reads until ctx ends or the sink fails.
func (r *Reader) Run(ctx context.Context) error {
	defer r.cfg.Faults.Drop(doingRead)
	r.resendable.unseen(r.at.Time)
	var waiting backlogClock
	var cause error // Why the last consumer was replaced.
	for {
		var stream jetstream.Stream
		var consumer jetstream.Consumer
		err := r.cfg.Faults.Retry(ctx, "opening the input", func(ctx context.Context) (err error) {
			stream, consumer, err = r.open(ctx)
			return err
		})
		if err != nil {
			return err
		}
		if waited := waiting.observe(r.read.Load(), r.last.Load()); waited > stallLimit {
			r.cfg.Faults.Raise(fault.Stalled, doingRead, fmt.Errorf("stream %s holds unread messages, and delivers none: %w", stream.CachedInfo().Config.Name, cause))
		} else if waited == 0 {
			r.cfg.Faults.Clear(doingRead)
		}
		cause = r.consume(ctx, stream, consumer)
		r.discard(ctx, stream, consumer)
		if !errors.Is(cause, errReopen) {
			return cause
		}
		r.cfg.Log.Debug("reopening the input", "cause", cause)
		if !errors.Is(cause, errResize) {
			jet.Sleep(ctx, jet.RetryPause)
		}
	}
}

// A backlogClock times how long unread messages have waited with none being read.
type backlogClock struct {
	read  uint64
	since time.Time // Zero if none was waiting.
}

// observe returns zero if none waits, if one has been read since the last call, or if they have only now come.
func (c *backlogClock) observe(read, last uint64) time.Duration {
	switch {
	case read >= last:
		*c = backlogClock{}
	case read != c.read || c.since.IsZero():
		*c = backlogClock{read, time.Now()}
	default:
		return time.Since(c.since)
	}
	return 0
}

// open creates a consumer, and only then checks the position, so that both are of one stream.
func (r *Reader) open(ctx context.Context) (jetstream.Stream, jetstream.Consumer, error) {
	r.mu.Lock()
	at := r.at
	r.mu.Unlock()
	stream, err := r.cfg.Source.Find(ctx, at.Stream)
	if err != nil {
		return nil, nil, err
	}
	consumer, err := jet.CreateConsumer(ctx, stream, jetstream.ConsumerConfig{
		Description:   "updater, partition " + r.cfg.Name,
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy,
		OptStartSeq:   at.Sequence + 1,
	})
	if err != nil {
		return nil, nil, err
	}
	next, gap, err := Locate(ctx, r.js, stream, at)
	if furthest := r.cfg.Furthest(); err == nil && furthest != nil && furthest.Time > at.Time && !r.furthestLost.Load() {
		var lost error
		lost, err = checkFurthest(ctx, r.js, stream, *furthest)
		r.furthestLost.Store(lost != nil)
		gap = cmp.Or(gap, lost)
	}
	if err != nil {
		r.discard(ctx, stream, consumer)
		return nil, nil, err
	}
	r.mu.Lock()
	r.last.Store(stream.CachedInfo().State.LastSeq)
	r.advance(next, gap)
	r.mu.Unlock()
	if next.Sequence < at.Sequence {
		r.discard(ctx, stream, consumer)
		return r.open(ctx)
	}
	return stream, consumer, nil
}

func (r *Reader) discard(ctx context.Context, stream jetstream.Stream, consumer jetstream.Consumer) {
	jet.Discard(ctx, r.js, stream, consumer, r.cfg.Tick/2)
}

// consume takes messages in until the consumer cannot be trusted.
func (r *Reader) consume(ctx context.Context, stream jetstream.Stream, consumer jetstream.Consumer) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	reopen := func(cause error) { stop(fmt.Errorf("%w: %w", errReopen, cause)) }

	limit := r.ahead.open(stream.CachedInfo().State.Bytes, stream.CachedInfo().State.Msgs)
	var delivered uint64
	messages, err := consumer.Consume(func(message jetstream.Msg) {
		meta, err := message.Metadata()
		if delivered++; err != nil || meta.Sequence.Consumer != delivered {
			reopen(errors.New("a message was lost on its way"))
		} else if err := r.take(ctx, message, meta); err != nil {
			stop(err)
		} else if limit != noLimit && r.ahead.tooSmall(len(message.Data())+envelopeBytes, meta.NumPending) {
			reopen(errResize)
		}
	},
		pullSize(consumer, limit, readAheadBytes+2*int(r.js.Conn().MaxPayload())),
		jetstream.PullHeartbeat(heartbeat),
		jetstream.ConsumeErrHandler(func(_ jetstream.ConsumeContext, err error) { reopen(err) }),
	)
	if err != nil {
		return fmt.Errorf("%w: %w", errReopen, err)
	}
	defer messages.Stop()
	reopen(r.watch(ctx, stream))
	return context.Cause(ctx)
}

// pullSize asks for so many messages and bytes at a time, within the server's max_request_batch.
func pullSize(consumer jetstream.Consumer, messages, bytes int) jetstream.PullConsumeOpt {
	if messages = min(messages, cmp.Or(consumer.CachedInfo().Config.MaxRequestBatch, noLimit)); messages != noLimit {
		return jetstream.PullMaxMessagesWithBytesLimit(messages, bytes)
	}
	return jetstream.PullMaxBytes(bytes)
}

func (r *Reader) take(ctx context.Context, message jetstream.Msg, meta *jetstream.MsgMetadata) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := ctx.Err(); err != nil || meta.Sequence.Stream <= r.at.Sequence {
		return err
	}
	next, taken := r.at, jet.MarkOf(meta)
	if gap := next.passOver(taken.Sequence - 1); next != r.at {
		r.advance(next, gap)
	}
	next.pass(taken)
	if key, ok := r.cfg.Source.Pattern.Match(message.Subject()); ok && next.Time > next.After {
		m := model.Message{Key: key, Data: message.Data(), Sequence: next.Sequence, Time: meta.Timestamp}
		if m.Forget = keyToForget(message.Headers(), r.cfg.Source.Model); slices.ContainsFunc(r.cfg.Without, func(s model.Span) bool { return s.Holds(m.Time) }) {
			m.Data = nil
		}
		if err := r.cfg.Sink.Ingest(ctx, m); err != nil {
			return err
		}
		r.matched.Store(int64(time.Since(r.began)))
	}
	if last := next.Sequence + meta.NumPending; last > r.last.Load() {
		r.last.Store(last)
	}
	if id := message.Headers().Get(jetstream.MsgIDHeader); id != "" {
		r.resendable.note(id, taken)
	}
	r.latest.set(taken)
	r.advance(next, nil)
	return nil
}

// advance moves the position, over a gap if there is one. The caller holds mu.
func (r *Reader) advance(to Position, gap error) {
	if gap != nil {
		r.cfg.Sink.RaiseGap()
		r.cfg.Faults.Report(fault.Gap, "rows may be missing", gap)
	}
	r.at = to
	r.read.Store(to.Sequence)
	r.cfg.Sink.SetRead(to.Sequence)
	r.cfg.Sink.SetLag(Distance(to.Sequence, r.last.Load()))
}

// Distance counts the sequences after from, up to to.
func Distance(from, to uint64) int64 { return max(int64(to-from), 0) }

// watch follows the stream's lag and fill, and returns when a new consumer is called for.
func (r *Reader) watch(ctx context.Context, stream jetstream.Stream) error {
	nc := r.js.Conn()
	reconnects := nc.Stats().Reconnects
	moved, before := time.Now(), r.read.Load()
	var waiting backlogClock
	for jet.Sleep(ctx, r.cfg.Tick) {
		read, asked := r.read.Load(), time.Now()
		err := jet.Attempt(ctx, jet.RequestTimeout, func(ctx context.Context) error {
			_, err := stream.Info(ctx)
			return err
		})
		jammed := r.ahead.tooLarge(time.Since(asked))
		last := stream.CachedInfo().State.LastSeq
		busy := r.busy()
		if read != before || last == read {
			r.cfg.Faults.Clear(doingRead)
		}
		if read != before || last == read || busy {
			moved, before = time.Now(), read
		}
		// If another fault stands, that is why the model waits.
		if limit := r.cfg.HoldLimit; waiting.observe(read, last) > limit && busy && r.cfg.Faults.Err() == nil {
			r.cfg.Faults.Raise(fault.Stalled, doingRead, fmt.Errorf("the model has taken in no message for over %s", limit))
		}
		switch {
		case err != nil:
			return err
		case nc.Stats().Reconnects != reconnects:
			return errors.New("the connection was lost")
		case last < read:
			return errors.New("the stream went back")
		case time.Since(moved) > stallLimit:
			return errors.New("unread messages do not come")
		case jammed:
			return errResize
		}
		if err := checkInput(stream.CachedInfo().Config, r.cfg.Source.Pattern); err != nil {
			return err
		}
		r.last.Store(last)
		r.cfg.Sink.SetLag(Distance(r.read.Load(), last))
		r.relieve(ctx, stream)
	}
	return ctx.Err()
}

// busy reports whether the sink is holding a message up.
func (r *Reader) busy() bool {
	if !r.mu.TryLock() {
		return true
	}
	r.mu.Unlock()
	return false
}
