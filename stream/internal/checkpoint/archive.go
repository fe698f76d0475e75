package checkpoint

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/model"
)

// An Archive is what a [Backup] holds of one model.
type Archive struct {
	Heads map[Slot]Head

	lineage Lineage
	blobs   []*zip.File
}

// OpenBackup returns a backup's models, by name.
func OpenBackup(from io.ReaderAt, size int64) (map[string]*Archive, error) {
	file, err := zip.NewReader(from, size)
	if err != nil {
		return nil, fmt.Errorf("it is not a backup, or is cut short: %w", err)
	} else if file.Comment != backupComment {
		return nil, errors.New("it is not a backup that this release can read")
	}
	all := map[string]*Archive{}
	for _, entry := range file.File {
		if key, ok := strings.CutPrefix(entry.Name, headsFolder); ok {
			name, _, _ := strings.Cut(key, ".")
			if all[name] == nil {
				all[name] = &Archive{Heads: map[Slot]Head{}}
			}
			if err := all[name].readRecord(key, entry); err != nil {
				return nil, fmt.Errorf("its record %s is unreadable: %w", key, err)
			}
		}
	}
	for name, a := range all {
		if a.lineage.Serving == nil || len(a.Heads) != a.lineage.Serving.Partitions {
			return nil, fmt.Errorf("it is %w: it lacks a record of model %s", ErrDamaged, name)
		}
	}
	for _, entry := range file.File {
		subject, isBlob := strings.CutPrefix(entry.Name, blobsFolder+StatePrefix)
		if tokens := strings.Split(subject, "."); isBlob && len(tokens) > 2 {
			at, _ := ParseSlot(strings.Join(tokens[:len(tokens)-2], "."))
			if a := all[at.Model]; a != nil && a.Heads[at].Current != nil {
				a.blobs = append(a.blobs, entry)
			}
		}
	}
	return all, nil
}

func (a *Archive) readRecord(key string, entry *zip.File) error {
	data, err := readEntry(entry)
	if err != nil {
		return err
	}
	if at, isHead := ParseSlot(key); isHead {
		a.Heads[at], err = DecodeHead(data)
	} else {
		a.lineage, err = unseal[Lineage](data)
	}
	return err
}

// readEntry checks the entry's checksum too.
func readEntry(entry *zip.File) ([]byte, error) {
	r, err := entry.Open()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}

// Restore stores a model that has no heads. They come last, so after an error it may be tried again.
// Persist makes a call of NATS, and repeats it through an election.
func (a *Archive) Restore(ctx context.Context, js jetstream.JetStream, heads jetstream.KeyValue, name string, persist func(context.Context, func(context.Context) error) error) error {
	err := each(ctx, inFlight, a.blobs, func(ctx context.Context, entry *zip.File) error {
		data, err := readEntry(entry)
		if err != nil {
			return fmt.Errorf("the backup is %w: %s: %w", ErrDamaged, entry.Name, err)
		}
		return persist(ctx, func(ctx context.Context) error {
			_, err := js.Publish(ctx, strings.TrimPrefix(entry.Name, blobsFolder), data)
			return err
		})
	})
	if err != nil {
		return err
	}
	if err := a.restoreLineage(ctx, js, heads, name); err != nil {
		return err
	}
	for at, h := range a.Heads {
		if h.Reached() == nil {
			continue
		}
		h.Reached().Restored = true
		h.Previous = h.Current
		value, err := h.Encode()
		if err == nil {
			_, err = heads.Create(ctx, at.String(), value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// restoreLineage keeps the spans that the store has forgotten since, so that they are at least not read again.
func (a *Archive) restoreLineage(ctx context.Context, js jetstream.JetStream, heads jetstream.KeyValue, name string) error {
	now, err := ReadLineage(ctx, js, name)
	if err != nil && !IsUnreadable(err) {
		return err
	}
	l := a.lineage
	for _, span := range now.Forgotten {
		if !slices.ContainsFunc(l.Forgotten, func(s model.Span) bool { return s.From.Equal(span.From) && s.To.Equal(span.To) }) {
			l.Forgotten = append(l.Forgotten, span)
		}
	}
	l.Revision, l.Base, l.Serving.Spans = now.Revision, max(now.Base, l.Serving.Number), len(l.Forgotten)
	return l.Write(ctx, heads, name)
}
