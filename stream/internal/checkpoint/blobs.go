package checkpoint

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

	"example.com/gibbs/stream/internal/fault"
	"example.com/gibbs/stream/internal/jet"
)

const (
	chunkBytes = 512 << 10
	// replyRoom is left in max_payload for what the server adds to a chunk that it sends back.
	replyRoom = 1 << 10

	inFlight      = 16 // States, or chunks of one blob, being written or read at once.
	deletesAtOnce = 64
)

// ErrStoreGone means that every blob is lost.
var ErrStoreGone = errors.New("the stream " + StateStream + " was deleted")

// A BlobRef names a blob, and says what reading it must give.
type BlobRef struct {
	Writer   uint64 `json:"writer"` // Random, so that no name is used twice.
	Number   uint64 `json:"number"`
	Size     uint64 `json:"size"`
	Chunks   uint32 `json:"chunks"`
	Checksum uint32 `json:"crc32c"`
}

func (r BlobRef) String() string { return fmt.Sprintf("%016x-%012d", r.Writer, r.Number) }

// inStoredOrder sorts blobs as they were written. The server loads a whole block of
// its file to read or delete one message, so neighbours should go together.
func inStoredOrder(refs []BlobRef) []BlobRef {
	slices.SortFunc(refs, func(a, b BlobRef) int {
		return cmp.Or(cmp.Compare(a.Writer, b.Writer), cmp.Compare(a.Number, b.Number))
	})
	return refs
}

// Blobs are one slot's immutable byte strings in the state stream, a message to
// a chunk. Every call retries through outages until its context ends.
type Blobs struct {
	js      jetstream.JetStream
	stream  jetstream.Stream
	prefix  string
	windows jet.Windows
	faults  *fault.Tracker
	renew   func(context.Context) error // Proves the slot's lease. Nil for one who only looks.

	writer  uint64
	written atomic.Uint64
}

// NewBlobs returns the blobs of a slot.
func NewBlobs(js jetstream.JetStream, stream jetstream.Stream, s Slot, w jet.Windows, faults *fault.Tracker) *Blobs {
	return &Blobs{js: js, stream: stream, prefix: StatePrefix + s.String() + ".", windows: w, faults: faults, writer: rand.Uint64()}
}

// Subject returns where a chunk of a blob is stored.
func (b *Blobs) Subject(ref BlobRef, chunk uint32) string {
	return fmt.Sprintf("%s%s.%d", b.prefix, ref, chunk)
}

// chunkSize is no more than half the window, so that one chunk does not hold up a slow link. A chunk must also
// fit max_payload when it comes back in base64, or a leaf node drops its link.
func (b *Blobs) chunkSize() int {
	payload := int(b.js.Conn().MaxPayload())
	return min(chunkBytes, b.windows.Out.Bytes()/2, max(payload-replyRoom, payload/2)*3/4)
}

// Write returns once JetStream has acknowledged all of data.
func (b *Blobs) Write(ctx context.Context, data []byte) (BlobRef, error) {
	chunks := slices.Collect(slices.Chunk(data, b.chunkSize()))
	ref := BlobRef{Writer: b.writer, Number: b.written.Add(1), Size: uint64(len(data)), Chunks: uint32(len(chunks)), Checksum: checksum(data)}
	return ref, each(ctx, inFlight, ref.chunkNumbers(), func(ctx context.Context, i uint32) error {
		return b.transfer(ctx, "writing to the store", b.windows.Out, len(chunks[i]), func(ctx context.Context) error {
			_, err := b.js.Publish(ctx, b.Subject(ref, i), chunks[i])
			return err
		})
	})
}

// Read returns a blob. Its error matches ErrDamaged if the blob is missing or altered.
func (b *Blobs) Read(ctx context.Context, ref BlobRef) ([]byte, error) {
	if data, err := b.assemble(ctx, ref, b.fromAnyReplica); err == nil {
		return data, nil
	}
	return b.assemble(ctx, ref, b.fromLeader) // Only the leader's word is final.
}

func (b *Blobs) fromAnyReplica(ctx context.Context, subject string, size int) (chunk []byte, err error) {
	err = b.windows.In.Transfer(ctx, size, func(ctx context.Context) error {
		message, err := b.stream.GetLastMsgForSubject(ctx, subject)
		if err == nil {
			chunk = message.Data
		}
		return err
	})
	return chunk, err
}

func (b *Blobs) fromLeader(ctx context.Context, subject string, size int) ([]byte, error) {
	var message *jet.StoredMessage
	err := b.transfer(ctx, "reading from the store", b.windows.In, base64.StdEncoding.EncodedLen(size), func(ctx context.Context) (err error) {
		message, err = jet.AskLeader(ctx, b.js, StateStream, jet.Lookup{LastFor: subject})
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
func (b *Blobs) transfer(ctx context.Context, doing string, w *jet.Window, size int, op func(context.Context) error) error {
	return b.retry(ctx, doing, func(context.Context) error { return w.Transfer(ctx, size, op) })
}

// missing returns why a chunk is gone. It is no damage if a later owner had finished with it.
func (b *Blobs) missing(ctx context.Context, subject string) error {
	if b.renew != nil {
		if err := b.renew(ctx); err != nil {
			return err
		}
	}
	return fmt.Errorf("%w: %s is missing", ErrDamaged, subject)
}

// assemble has fetch get each chunk, of about the given size, and checks the whole.
func (b *Blobs) assemble(ctx context.Context, ref BlobRef, fetch func(ctx context.Context, subject string, size int) ([]byte, error)) ([]byte, error) {
	chunks := make([][]byte, ref.Chunks)
	err := each(ctx, inFlight, ref.chunkNumbers(), func(ctx context.Context, i uint32) (err error) {
		chunks[i], err = fetch(ctx, b.Subject(ref, i), int(ref.Size/uint64(ref.Chunks)))
		return err
	})
	if err != nil {
		return nil, err
	}
	data := bytes.Join(chunks, nil)
	if err := ref.verify(data); err != nil {
		return nil, fmt.Errorf("%w: %s%s %w", ErrDamaged, b.prefix, ref, err)
	}
	return data, nil
}

func (r BlobRef) chunkNumbers() []uint32 {
	numbers := make([]uint32, r.Chunks)
	for i := range r.Chunks {
		numbers[i] = i
	}
	return numbers
}

func (r BlobRef) verify(data []byte) error {
	if uint64(len(data)) != r.Size {
		return fmt.Errorf("has %d bytes, not %d", len(data), r.Size)
	}
	if checksum(data) != r.Checksum {
		return errors.New("fails its checksum")
	}
	return nil
}

// Purge deletes the chunk on a subject.
func (b *Blobs) Purge(ctx context.Context, subject string) error {
	return b.retry(ctx, "deleting from the store", func(ctx context.Context) error {
		return b.stream.Purge(ctx, jetstream.WithPurgeSubject(subject))
	})
}

// List returns the subjects of all of the slot's chunks.
func (b *Blobs) List(ctx context.Context) (subjects map[string]uint64, err error) {
	err = b.retry(ctx, "listing the store", func(ctx context.Context) error {
		subjects, err = jet.ListSubjects(ctx, b.js, StateStream, b.prefix+">")
		return err
	})
	return subjects, err
}

// retry gives up only if the stream itself is gone.
func (b *Blobs) retry(ctx context.Context, doing string, op func(context.Context) error) error {
	return b.faults.Retry(ctx, doing, func(ctx context.Context) error {
		err := op(ctx)
		if err != nil && ctx.Err() == nil {
			if _, err := b.js.Stream(ctx, StateStream); errors.Is(err, jetstream.ErrStreamNotFound) {
				return fault.Final(ErrStoreGone)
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
