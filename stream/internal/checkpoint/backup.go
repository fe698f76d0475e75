package checkpoint

import (
	"archive/zip"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/stream/internal/jet"
)

// A backup is a zip file with this comment. Its entries are the state stream's messages, by subject, and then each
// model's heads and lineage, by key. It may hold more blobs than those name.
const (
	backupComment = "gibbs backup 1"
	blobsFolder   = "state/"
	headsFolder   = "heads/"

	// backupRounds is far more than a link needs that is faster than the checkpoints.
	backupRounds = 50
	backupBatch  = 1024
	backupStall  = time.Minute // The longest wait for one message.
)

// A Backup is being written. It holds up no owner, and takes no lease.
//
// It follows the state stream as blobs are written. A checkpoint's blobs all last as long as it is kept. So if a head is
// read, the stream is then copied to its end, and the head still keeps that checkpoint, the copy holds the whole of it.
type Backup struct {
	js       jetstream.JetStream
	state    jetstream.Stream
	consumer jetstream.Consumer
	messages jetstream.MessagesContext
	copied   uint64 // The last sequence.
	file     *zip.Writer
}

// NewBackup begins one. The caller must Stop it.
func NewBackup(ctx context.Context, js jetstream.JetStream, to io.Writer) (_ *Backup, err error) {
	b := &Backup{js: js, file: zip.NewWriter(to)}
	if b.state, err = js.Stream(ctx, StateStream); err != nil {
		return nil, fmt.Errorf("stream %s: %w", StateStream, err)
	}
	b.consumer, err = b.state.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{})
	if err == nil {
		batch := cmp.Or(b.consumer.CachedInfo().Config.MaxRequestBatch, backupBatch)
		b.messages, err = b.consumer.Messages(jetstream.PullMaxMessagesWithBytesLimit(batch, jet.MaxWindow+int(js.Conn().MaxPayload())))
	}
	return b, err
}

// Stop stops reading the store.
func (b *Backup) Stop(ctx context.Context) {
	b.messages.Stop()
	jet.Discard(ctx, b.js, b.state, b.consumer, jet.RequestTimeout)
}

// Finish completes the file.
func (b *Backup) Finish() error {
	return errors.Join(b.file.SetComment(backupComment), b.file.Close())
}

// ErrReplaced means that a model was changed or reset while it was being backed up.
var ErrReplaced = errors.New("its state was replaced while it was being copied")

// Add copies a checkpoint of each slot of a model's serving generation, and returns their heads.
func (b *Backup) Add(ctx context.Context, model string, lineage Lineage) (heads []Head, err error) {
	slots := lineage.Serving.Slots(model)
	for _, at := range slots {
		h, err := b.copyCheckpoint(ctx, at)
		if err != nil {
			return nil, err
		}
		heads = append(heads, h)
	}
	if now, err := ReadLineage(ctx, b.js, model); err != nil {
		return nil, err
	} else if now.Revision != lineage.Revision && (now.Serving == nil || now.Serving.Number != lineage.Serving.Number) {
		return nil, ErrReplaced
	}
	for i, at := range slots {
		err = errors.Join(err, b.writeSealed(at.String(), heads[i]))
	}
	lineage = Lineage{Serving: lineage.Serving, Forgotten: lineage.Forgotten[:lineage.Serving.Spans]}
	return heads, errors.Join(err, b.writeSealed(lineageKey(model), lineage))
}

// copyCheckpoint returns a head that has no owner, and whose one checkpoint has been copied.
func (b *Backup) copyCheckpoint(ctx context.Context, at Slot) (Head, error) {
	var wanted Head
	for round := range backupRounds {
		h, _, err := askLeader[Head](ctx, b.js, at.String())
		if err != nil {
			return h, err
		}
		kept := func(c *Commit) bool { return c != nil && c.Manifest == wanted.Current.Manifest }
		if round > 0 && (wanted.Current == nil || slices.ContainsFunc([]*Commit{h.Current, h.Previous}, kept)) {
			return wanted, nil
		}
		wanted = Head{Epoch: h.Epoch, Partitions: h.Partitions, Origin: h.Origin, Current: h.Current}
		if err := b.catchUp(ctx); err != nil {
			return h, err
		}
	}
	return wanted, fmt.Errorf("the checkpoints of %s are written faster than they can be copied; make the backup nearer to the NATS server", at)
}

// catchUp copies all that the state stream now holds.
func (b *Backup) catchUp(ctx context.Context) error {
	info, err := b.state.Info(ctx)
	for moved := time.Now(); err == nil && b.copied < info.State.LastSeq; {
		message, nextErr := b.messages.Next(jetstream.NextMaxWait(jet.RetryPause))
		if errors.Is(nextErr, nats.ErrTimeout) { // The rest may have been deleted.
			if next, err := jet.Peek(ctx, b.js, b.state, b.copied+1); err != nil || next.Sequence == 0 || next.Sequence > info.State.LastSeq {
				return err
			} else if time.Since(moved) > backupStall {
				return fmt.Errorf("stream %s delivers none of its messages; check this user's permissions", StateStream)
			}
			continue
		} else if nextErr != nil {
			return nextErr
		}
		meta, metaErr := message.Metadata()
		if err = errors.Join(metaErr, b.write(blobsFolder+message.Subject(), message.Data()), ctx.Err()); err == nil {
			b.copied, moved = meta.Sequence.Stream, time.Now()
		}
	}
	return err
}

func (b *Backup) writeSealed(key string, value any) error {
	data, err := seal(formatVersion, value)
	return errors.Join(err, b.write(headsFolder+key, data))
}

func (b *Backup) write(name string, data []byte) error {
	entry, err := b.file.CreateHeader(&zip.FileHeader{Name: name, Modified: time.Now()}) // Blobs are packed already.
	if err == nil {
		_, err = entry.Write(data)
	}
	return err
}
