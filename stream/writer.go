package stream

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/stream/internal/input"
	"example.com/gibbs/stream/internal/jet"
)

var (
	writerBackoff = jet.Backoff{Timeout: 2 * jet.RequestTimeout, LongestTimeout: 8 * jet.RequestTimeout}

	errClosed    = errors.New("the stream is closed, as its model has turned partition_streams on or off; ask for the model's route again")
	errIDPending = errors.New("the stream has seen the batch's id, and has not stored the batch")
)

// A Writer sends rows to one subject, in order and exactly once, in acknowledged
// batches of JSON Lines. It is not safe for concurrent use.
type Writer struct {
	// OnFull, if set, is called once for each batch that has to wait for room in the stream.
	OnFull func()

	js      jetstream.JetStream
	subject string
	target  *target // Nil until Open.
	name    string
	ids     uint64 // How many it has used.

	batch    []byte
	pending  int
	sent     int64
	sequence uint64
}

// NewWriter returns a Writer to a subject, such as one that [Subject] gave.
func (c *Client) NewWriter(subject string) *Writer {
	return &Writer{js: c.js, subject: subject, name: rand.Text()}
}

// Open learns the settings of the stream that holds the subject, and refuses one that
// acknowledges nothing. Write calls it if need be; call it first so that Check knows the stream's limit.
func (w *Writer) Open(ctx context.Context) error {
	if w.target == nil {
		// A publisher that may ask nothing still publishes, as to a stream with the default settings.
		to, _ := askTarget(ctx, w.js, w.subject)
		w.target = &to
	}
	if w.target.MaxMessageBytes == input.ClosedSize {
		return errClosed
	}
	if w.target.NoAck {
		return fmt.Errorf(`the stream %[1]s has no_ack set, so nothing shows whether rows were stored; `+
			`turn it off with "nats stream edit %[1]s --ack"`, w.target.Stream)
	}
	return nil
}

// Check returns an error if a row is too large for any message.
func (w *Writer) Check(row []byte) error {
	if limit, setting := w.messageLimit(); len(row)+input.HeaderRoom >= limit {
		return fmt.Errorf("a row of %d bytes, with %d for headers, does not fit %s of %d; raise that, or shorten the row", len(row), input.HeaderRoom, setting, limit)
	}
	return nil
}

// messageLimit returns the size of the largest message, and the setting that fixes it.
func (w *Writer) messageLimit() (limit int, setting string) {
	limit = int(w.js.Conn().MaxPayload())
	if to := w.target; to != nil && 0 < to.MaxMessageBytes && to.MaxMessageBytes < limit {
		return to.MaxMessageBytes, "the stream's max_msg_size"
	}
	return limit, "the NATS server's max_payload"
}

// Write adds one row, a line of JSON, to the batch, and first sends the batch if
// it is full. It does not keep row.
func (w *Writer) Write(ctx context.Context, row []byte) error {
	if err := w.Open(ctx); err != nil {
		return err
	}
	if err := w.Check(row); err != nil {
		return err
	}
	if limit, _ := w.messageLimit(); len(w.batch)+len(row) >= min(input.BatchBytes, limit-input.HeaderRoom) {
		if err := w.Flush(ctx); err != nil {
			return err
		}
	}
	w.batch = append(w.batch, row...)
	if len(row) == 0 || row[len(row)-1] != '\n' {
		w.batch = append(w.batch, '\n')
	}
	w.pending++
	return nil
}

// Sent returns the number of rows that JetStream has acknowledged.
func (w *Writer) Sent() int64 { return w.sent }

// Sequence returns that of the last batch that JetStream has acknowledged. A query with it as [model.Query.After] covers every row sent.
func (w *Writer) Sequence() uint64 { return w.sequence }

// Flush sends the batch and waits for its acknowledgement, for as long as the
// stream is full. After an error the batch may or may not have been stored, and
// the Writer must not be used again.
func (w *Writer) Flush(ctx context.Context) error {
	if w.pending == 0 {
		return nil
	}
	w.ids++
	sending := delivery{heard: time.Now()}
	waited := false
	err := writerBackoff.Retry(ctx, func(ctx context.Context) error {
		if err := sending.checkRepeat(w.target.DuplicateWindow); err != nil {
			return err
		}
		began, err := time.Now(), w.publish(ctx)
		if newID := sending.note(began, err); newID {
			w.ids++
		}
		return err
	}, func(err error) bool {
		if jet.IsFull(err) && !waited && w.OnFull != nil {
			waited = true
			w.OnFull()
		}
		return jet.IsFull(err) || (jet.IsTransient(err) || errors.Is(err, errIDPending)) && time.Since(sending.heard) < input.WriterPatience
	})
	switch {
	case err == nil:
		w.sent += int64(w.pending)
		w.batch, w.pending = w.batch[:0], 0
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	}
	return fmt.Errorf("publishing to %s: %w", w.subject, err)
}

// publish sends the batch once. Its error is nil only if the stream holds the batch.
func (w *Writer) publish(ctx context.Context) error {
	ack, err := w.js.Publish(ctx, w.subject, w.batch, jetstream.WithMsgID(input.BatchID(w.name, w.ids)))
	switch {
	case jet.ErrorCode(err) == jet.CodeIDInProcess || err == nil && ack.Sequence == 0: // The second is how NATS 2.10 says it.
		return errIDPending
	case err == nil:
		w.sequence = ack.Sequence
	case errors.Is(err, jetstream.ErrNoStreamResponse) || jet.ErrorCode(err) == jet.CodeMessageTooLarge:
		// The stream is missing or closed, or else it is electing a leader.
		if to, err := askTarget(ctx, w.js, w.subject); err == nil && to.Stream == "" {
			return errors.New("no JetStream stream holds the subject")
		} else if to.MaxMessageBytes == input.ClosedSize {
			return errClosed
		}
	}
	return err
}

// A delivery is what the tries so far have shown of one batch.
type delivery struct {
	heard   time.Time // When the batch was begun, or last refused for want of room.
	doubted time.Time // When the first try that may have been stored was sent. Zero if none may.
	refused bool      // The stream has refused the present id, and no try since may have been stored.
}

// note records how a try ended, and reports whether the batch needs a new id.
//
// A cluster of NATS 2.10 or 2.11 remembers the id of a message that a full stream refused, and takes
// it for one that awaits its quorum. The id changes only then: otherwise it is what stops a repeat.
func (d *delivery) note(sent time.Time, err error) (newID bool) {
	if jet.IsFull(err) {
		d.heard = time.Now()
	}
	switch {
	case jet.ErrorCode(err) == jet.CodeStoreFailed && jet.IsFull(err):
		// This comes after the check for repeats, so no earlier try was stored. An account's refusal may come before it.
		d.doubted, d.refused = time.Time{}, true
	case errors.Is(err, errIDPending) && d.refused:
		d.refused = false
		return true
	case jet.IsFull(err) || errors.Is(err, jetstream.ErrNoStreamResponse) || errors.Is(err, nats.ErrReconnectBufExceeded):
		// This try was not stored, and shows nothing of the others.
	case d.doubted.IsZero():
		d.doubted, d.refused = sent, false
	}
	return false
}

// checkRepeat refuses to send a batch again if the stream might store it twice.
func (d *delivery) checkRepeat(duplicateWindow time.Duration) error {
	if d.doubted.IsZero() {
		return nil
	}
	switch since := time.Since(d.doubted); {
	case since > input.WriterPatience:
		return fmt.Errorf("no acknowledgement came in %s", input.WriterPatience)
	case duplicateWindow > 0 && since > duplicateWindow/2: // The other half is for the journey.
		return fmt.Errorf("no acknowledgement came, and the stream's duplicate_window of %s is too short to try again; raise it to 2m", duplicateWindow)
	}
	return nil
}
