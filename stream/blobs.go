package stream

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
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
	// replyRoom is left in max_payload for what the server adds to a chunk that it sends back.
	replyRoom = 1 << 10

	inFlight      = 16 // States, or chunks of one blob, being written or read at once.
	deletesAtOnce = 64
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
	windows windows
	trouble *troubles
	renew   func(context.Context) error // Proves the slot's lease. Nil for one who only looks.

	writer  uint64
	written atomic.Uint64
}

func newBlobs(js jetstream.JetStream, stream jetstream.Stream, s slot, w windows, trouble *troubles) *blobs {
	return &blobs{js: js, stream: stream, prefix: statePrefix + s.String() + ".", windows: w, trouble: trouble, writer: rand.Uint64()}
}

func (b *blobs) subject(ref blobRef, chunk uint32) string {
	return fmt.Sprintf("%s%s.%d", b.prefix, ref, chunk)
}

// chunkSize is no more than half the window, so that one chunk does not hold up a slow link. A chunk must also
// fit max_payload when it comes back in base64, or a leaf node drops its link.
func (b *blobs) chunkSize() int {
	payload := int(b.js.Conn().MaxPayload())
	return min(chunkBytes, b.windows.out.bytes()/2, max(payload-replyRoom, payload/2)*3/4)
}

// write returns once JetStream has acknowledged all of data.
func (b *blobs) write(ctx context.Context, data []byte) (blobRef, error) {
	chunks := slices.Collect(slices.Chunk(data, b.chunkSize()))
	ref := blobRef{Writer: b.writer, Number: b.written.Add(1), Size: uint64(len(data)), Chunks: uint32(len(chunks)), Checksum: checksum(data)}
	return ref, each(ctx, inFlight, ref.chunkNumbers(), func(ctx context.Context, i uint32) error {
		return b.transfer(ctx, "writing to the store", b.windows.out, len(chunks[i]), func(ctx context.Context) error {
			_, err := b.js.Publish(ctx, b.subject(ref, i), chunks[i])
			return err
		})
	})
}

// read returns a blob. Its error matches errDamaged if the blob is missing or altered.
func (b *blobs) read(ctx context.Context, ref blobRef) ([]byte, error) {
	if data, err := b.assemble(ctx, ref, b.fromAnyReplica); err == nil {
		return data, nil
	}
	return b.assemble(ctx, ref, b.fromLeader) // Only the leader's word is final.
}

func (b *blobs) fromAnyReplica(ctx context.Context, subject string, size int) (chunk []byte, err error) {
	err = b.windows.in.transfer(ctx, size, func(ctx context.Context) error {
		message, err := b.stream.GetLastMsgForSubject(ctx, subject)
		if err == nil {
			chunk = message.Data
		}
		return err
	})
	return chunk, err
}

func (b *blobs) fromLeader(ctx context.Context, subject string, size int) ([]byte, error) {
	var message *storedMessage
	err := b.transfer(ctx, "reading from the store", b.windows.in, base64.StdEncoding.EncodedLen(size), func(ctx context.Context) (err error) {
		message, err = askLeader(ctx, b.js, stateStream, lookup{LastFor: subject})
		return err
	})
	if err != nil {
		return nil, err
	} else if message == nil {
		return nil, b.missing(ctx, subject)
	}
	return message.Data, nil
}

// transfer retries op, each time through a window. The window sets the deadline, so that waiting for room is no failure.
func (b *blobs) transfer(ctx context.Context, doing string, w *window, size int, op func(context.Context) error) error {
	return b.retry(ctx, doing, func(context.Context) error { return w.transfer(ctx, size, op) })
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

// assemble has fetch get each chunk, of about the given size, and checks the whole.
func (b *blobs) assemble(ctx context.Context, ref blobRef, fetch func(ctx context.Context, subject string, size int) ([]byte, error)) ([]byte, error) {
	chunks := make([][]byte, ref.Chunks)
	err := each(ctx, inFlight, ref.chunkNumbers(), func(ctx context.Context, i uint32) (err error) {
		chunks[i], err = fetch(ctx, b.subject(ref, i), int(ref.Size/uint64(ref.Chunks)))
		return err
	})
	if err != nil {
		return nil, err
	}
	data := bytes.Join(chunks, nil)
	if err := ref.verify(data); err != nil {
		return nil, fmt.Errorf("%w: %s%s %w", errDamaged, b.prefix, ref, err)
	}
	return data, nil
}

func (r blobRef) chunkNumbers() []uint32 {
	numbers := make([]uint32, r.Chunks)
	for i := range r.Chunks {
		numbers[i] = i
	}
	return numbers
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

// each calls do on every item, so many at once, until one fails.
func each[T any](ctx context.Context, atOnce int, items []T, do func(context.Context, T) error) error {
	if len(items) == 1 {
		return do(ctx, items[0])
	}
	group, inner := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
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
