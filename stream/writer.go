package stream

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	batchBytes = 256 << 10
	headerRoom = 256 // What a message's headers may take of max_payload.

	// A batch that may have been stored is sent again only for this long: well within the
	// two minutes for which a stream, by default, knows a repeat by its Nats-Msg-Id.
	writerPatience = 30 * time.Second
)

// A Writer sends rows to one subject, in order and exactly once, in acknowledged
// batches of JSON Lines. It is not safe for concurrent use.
type Writer struct {
	// OnFull, if set, is called once for each batch that has to wait for room in the stream.
	OnFull func()

	js      jetstream.JetStream
	subject string
	batch   []byte
	pending int
	sent    int64
}

// NewWriter returns a Writer to a subject, such as one that [Subject] gave.
func (c *Client) NewWriter(subject string) *Writer {
	return &Writer{js: c.js, subject: subject}
}

// Check returns an error if a row is too large for any message.
func (w *Writer) Check(row []byte) error {
	if len(row) >= w.room() {
		return fmt.Errorf("a row of %d bytes, with %d for headers, does not fit the NATS server's max_payload of %d", len(row), headerRoom, w.room()+headerRoom)
	}
	return nil
}

func (w *Writer) room() int { return int(w.js.Conn().MaxPayload()) - headerRoom }

// Write adds one row, a line of JSON, to the batch, and first sends the batch if
// it is full. It does not keep row.
func (w *Writer) Write(ctx context.Context, row []byte) error {
	if err := w.Check(row); err != nil {
		return err
	}
	if len(w.batch)+len(row) >= min(batchBytes, w.room()) {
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

// Flush sends the batch and waits for its acknowledgement, for as long as the
// stream is full. After an error the batch may or may not have been stored, and
// the Writer must not be used again.
func (w *Writer) Flush(ctx context.Context) error {
	if w.pending == 0 {
		return nil
	}
	id, waited := jetstream.WithMsgID(rand.Text()), false
	for deadline := time.Now().Add(writerPatience); ; {
		err := attempt(ctx, 2*requestTimeout, func(ctx context.Context) error {
			_, err := w.js.Publish(ctx, w.subject, w.batch, id)
			return err
		})
		switch {
		case err == nil:
			w.sent += int64(w.pending)
			w.batch, w.pending = w.batch[:0], 0
			return nil
		case isFull(err):
			if !waited && w.OnFull != nil {
				w.OnFull()
			}
			waited, deadline = true, time.Now().Add(writerPatience)
		case errors.Is(err, jetstream.ErrNoStreamResponse) && w.noStream(ctx):
			return fmt.Errorf("no JetStream stream holds the subject %s", w.subject)
		case !isTransient(err) || time.Now().After(deadline):
			return fmt.Errorf("publishing to %s: %w", w.subject, err)
		}
		if !sleep(ctx, retryPause) {
			return ctx.Err()
		}
	}
}

// noStream tells a missing stream from one that is electing a leader.
func (w *Writer) noStream(ctx context.Context) bool {
	_, err := w.js.StreamNameBySubject(ctx, w.subject)
	return errors.Is(err, jetstream.ErrStreamNotFound)
}
