package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
)

const (
	chunkBytes = 512 << 10
	inFlight   = 16 // Blobs being written, read or deleted at once.
)

var errStoreGone = errors.New("the stream " + stateStream + " was deleted")

// A blobRef names a blob, and says what reading it must give.
type blobRef struct {
	Writer   uint64 `json:"writer"` // Random, so that no name is used twice.
	Number   uint64 `json:"number"`
	Size     uint64 `json:"size"`
	Chunks   uint32 `json:"chunks"`
	Checksum uint32 `json:"crc32c"`
}

func (r blobRef) String() string { return fmt.Sprintf("%016x-%012d", r.Writer, r.Number) }

// inStoredOrder sorts blobs as they were written. The server loads a whole block of
// its file to read or delete one message, so neighbours should go together.
func inStoredOrder(refs []blobRef) []blobRef {
	slices.SortFunc(refs, func(a, b blobRef) int {
		return cmp.Or(cmp.Compare(a.Writer, b.Writer), cmp.Compare(a.Number, b.Number))
	})
	return refs
}

// blobs are one slot's immutable byte strings in the state stream, a message to
// a chunk. Every call retries through outages until its context ends.
type blobs struct {
	js      jetstream.JetStream
	stream  jetstream.Stream
	prefix  string
	trouble *troubles
	renew   func(context.Context) error // Proves the slot's lease. Nil for one who only looks.

	writer  uint64
	written atomic.Uint64
}

func newBlobs(js jetstream.JetStream, stream jetstream.Stream, s slot, trouble *troubles) *blobs {
	return &blobs{js: js, stream: stream, prefix: statePrefix + s.String() + ".", trouble: trouble, writer: rand.Uint64()}
}

func (b *blobs) subject(ref blobRef, chunk uint32) string {
	return fmt.Sprintf("%s%s.%d", b.prefix, ref, chunk)
}

// write returns once JetStream has acknowledged all of data.
func (b *blobs) write(ctx context.Context, data []byte) (blobRef, error) {
	ref := blobRef{Writer: b.writer, Number: b.written.Add(1), Size: uint64(len(data)), Checksum: checksum(data)}
	for chunk := range slices.Chunk(data, min(chunkBytes, int(b.js.Conn().MaxPayload()))) {
		err := b.retry(ctx, "writing to the store", func(ctx context.Context) error {
			_, err := b.js.Publish(ctx, b.subject(ref, ref.Chunks), chunk)
			return err
		})
		if err != nil {
			return ref, err
		}
		ref.Chunks++
	}
	return ref, nil
}

// read appends a blob to buf[:0]. Its error matches errDamaged if the blob is missing or altered.
func (b *blobs) read(ctx context.Context, ref blobRef, buf []byte) ([]byte, error) {
	data, err := b.assemble(ref, buf, func(subject string) (chunk []byte, err error) {
		err = attempt(ctx, requestTimeout, func(ctx context.Context) error {
			message, err := b.stream.GetLastMsgForSubject(ctx, subject)
			if err == nil {
				chunk = message.Data
			}
			return err
		})
		return chunk, err
	})
	if err == nil {
		return data, nil
	}
	// Any replica may have answered that. Only the leader's word is final.
	return b.assemble(ref, buf, func(subject string) ([]byte, error) {
		var message *storedMessage
		err := b.retry(ctx, "reading from the store", func(ctx context.Context) (err error) {
			message, err = askLeader(ctx, b.js, stateStream, lookup{LastFor: subject})
			return err
		})
		if err != nil {
			return nil, err
		} else if message == nil {
			return nil, b.missing(ctx, subject)
		}
		return message.Data, nil
	})
}

// missing returns why a chunk is gone. It is no damage if a later owner had finished with it.
func (b *blobs) missing(ctx context.Context, subject string) error {
	if b.renew != nil {
		if err := b.renew(ctx); err != nil {
			return err
		}
	}
	return fmt.Errorf("%w: %s is missing", errDamaged, subject)
}

func (b *blobs) assemble(ref blobRef, buf []byte, fetch func(subject string) ([]byte, error)) ([]byte, error) {
	buf = buf[:0]
	for i := range ref.Chunks {
		chunk, err := fetch(b.subject(ref, i))
		if err != nil {
			return nil, err
		}
		buf = append(buf, chunk...)
	}
	if err := ref.verify(buf); err != nil {
		return nil, fmt.Errorf("%w: %s%s %w", errDamaged, b.prefix, ref, err)
	}
	return buf, nil
}

func (r blobRef) verify(data []byte) error {
	if uint64(len(data)) != r.Size {
		return fmt.Errorf("has %d bytes, not %d", len(data), r.Size)
	}
	if checksum(data) != r.Checksum {
		return errors.New("fails its checksum")
	}
	return nil
}

func (b *blobs) purge(ctx context.Context, subject string) error {
	return b.retry(ctx, "deleting from the store", func(ctx context.Context) error {
		return b.stream.Purge(ctx, jetstream.WithPurgeSubject(subject))
	})
}

// list returns the subjects of all of the slot's chunks.
func (b *blobs) list(ctx context.Context) (subjects map[string]uint64, err error) {
	err = b.retry(ctx, "listing the store", func(ctx context.Context) error {
		subjects, err = listSubjects(ctx, b.js, stateStream, b.prefix+">")
		return err
	})
	return subjects, err
}

// retry gives up only if the stream itself is gone.
func (b *blobs) retry(ctx context.Context, doing string, op func(context.Context) error) error {
	return b.trouble.retry(ctx, doing, func(ctx context.Context) error {
		err := op(ctx)
		if err != nil && ctx.Err() == nil {
			if _, err := b.js.Stream(ctx, stateStream); errors.Is(err, jetstream.ErrStreamNotFound) {
				return final{errStoreGone}
			}
		}
		return err
	})
}

// each calls do on every item, several at once, until one fails.
func each[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	group, inner := errgroup.WithContext(ctx)
	group.SetLimit(inFlight)
	for _, item := range items {
		if inner.Err() == nil {
			group.Go(func() error { return do(inner, item) })
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return context.Cause(ctx)
}
