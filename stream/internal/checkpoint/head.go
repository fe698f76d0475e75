package checkpoint

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/particles"
	"example.com/gibbs/stream/internal/input"
	"example.com/gibbs/stream/internal/jet"
)

const (
	// formatVersion covers the head, the manifest and the names of blobs.
	formatVersion = 1
	// retiredVersion is that of a retired head, so that an older release does not take the slot for a new one.
	retiredVersion = 2
)

// ErrDamaged means that something stored is missing or altered.
var ErrDamaged = errors.New("damaged")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

// A Head is a slot's lease and its commit record.
type Head struct {
	Owner      string `json:"owner"` // Empty once released.
	Claim      string `json:"claim"` // Random, and new at each claim.
	Epoch      uint64 `json:"epoch"` // Counts the claims.
	Partitions int    `json:"partitions"`
	Reset      bool   `json:"reset,omitempty"`     // It follows a head that was deleted on purpose.
	Retired    bool   `json:"retired,omitempty"`   // A later generation has taken over, and the slot holds nothing.
	Heir       uint64 `json:"heir,omitempty"`      // The generation that is being refitted from Current, which stays as it is meanwhile.
	Scrubbing  bool   `json:"scrubbing,omitempty"` // A checkpoint has forgotten a key, whose blobs may not all be deleted yet.

	Origin   *input.Position `json:"origin,omitempty"` // Where the first owner began to read.
	Current  *Commit         `json:"current,omitempty"`
	Previous *Commit         `json:"previous,omitempty"`
	Furthest *jet.Mark       `json:"furthest,omitempty"` // The last message read, committed or not, as of the last renewal.

	Pledged  []json.RawMessage `json:"pledged,omitempty"`  // Events that may be on their way to the stream.
	Silenced bool              `json:"silenced,omitempty"` // A later generation has taken over, so no more events may be pledged.
}

// A Commit is a checkpoint: the state of a slot after the input up to a position.
type Commit struct {
	Position input.Position `json:"position"`
	Manifest BlobRef        `json:"manifest"`
}

// Floor returns the earliest position from which the slot may have to replay, or nil before it has one.
func (h Head) Floor() *input.Position {
	if h.Previous != nil {
		return &h.Previous.Position
	}
	return h.Origin
}

// Reached returns the position from which the slot's next owner would read, or nil before it has one.
func (h Head) Reached() *input.Position {
	if h.Current != nil {
		return &h.Current.Position
	}
	return h.Origin
}

type sealedHead struct {
	Version  int             `json:"version"`
	Checksum uint32          `json:"crc32c"`
	Head     json.RawMessage `json:"head"`
}

// Encode returns the head as it is stored, with its version and checksum.
func (h Head) Encode() ([]byte, error) {
	if h.Retired {
		return seal(retiredVersion, h)
	}
	return seal(formatVersion, h)
}

// DecodeHead undoes Encode. Its error satisfies [IsUnreadable].
func DecodeHead(data []byte) (Head, error) { return unseal[Head](data) }

func seal(version int, value any) ([]byte, error) {
	body, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return json.Marshal(sealedHead{version, checksum(body), body})
}

func unseal[T any](data []byte) (value T, _ error) {
	var sealed sealedHead
	switch err := json.Unmarshal(data, &sealed); {
	case err == nil && sealed.Version > retiredVersion:
		return value, fmt.Errorf("unreadable: %w, in format %d", particles.ErrNewer, sealed.Version)
	case err != nil || sealed.Version < formatVersion || checksum(sealed.Head) != sealed.Checksum || json.Unmarshal(sealed.Head, &value) != nil:
		return *new(T), ErrDamaged
	}
	return value, nil
}

// ReadHead returns a head and its revision, which is zero if there is none.
// The answer may come from a replica that lags: only a swap proves anything.
func ReadHead(ctx context.Context, heads jetstream.KeyValue, key string) (Head, uint64, error) {
	entry, err := heads.Get(ctx, key)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return Head{}, 0, nil
	} else if err != nil {
		return Head{}, 0, err
	}
	h, err := DecodeHead(entry.Value())
	if err != nil {
		err = fmt.Errorf("the head %s in bucket %s is %w", key, HeadBucket, err)
	}
	return h, entry.Revision(), err
}

// ConfirmNoHead fails unless the bucket's leader has no head for a slot.
func ConfirmNoHead(ctx context.Context, js jetstream.JetStream, at Slot) error {
	last, err := jet.AskLeader(ctx, js, headStream, jet.Lookup{LastFor: headPrefix + at.String()})
	if err == nil && last != nil && len(last.Data) > 0 { // A deletion leaves an empty message.
		return fmt.Errorf("a replica of bucket %s is behind its leader", HeadBucket)
	}
	return err
}

// IsUnreadable reports whether err is about what is stored, and not about reaching it.
func IsUnreadable(err error) bool {
	return errors.Is(err, ErrDamaged) || errors.Is(err, particles.ErrNewer)
}

// HeadKeys lists the heads that match a filter, as the bucket's leader knows them. Some may be deleted ones.
func HeadKeys(ctx context.Context, js jetstream.JetStream, filter string) ([]string, error) {
	subjects, err := jet.ListSubjects(ctx, js, headStream, headPrefix+filter)
	var keys []string
	for subject := range subjects {
		keys = append(keys, subject[len(headPrefix):])
	}
	return keys, err
}

// Floors returns how far back each slot of any model, running or not, may have to read.
func Floors(ctx context.Context, js jetstream.JetStream, heads jetstream.KeyValue) (floors []input.Floor, err error) {
	keys, err := HeadKeys(ctx, js, ">")
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
		h, _, err := ReadHead(ctx, heads, key)
		if err != nil {
			return nil, err
		}
		if h.Floor() != nil || h.Owner != "" {
			floors = append(floors, input.Floor{Partition: key, At: h.Floor()})
		}
	}
	return floors, nil
}
