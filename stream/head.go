package stream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/particles"
)

// formatVersion covers the head, the manifest and the names of blobs.
const formatVersion = 1

var (
	errDamaged = errors.New("damaged")
	errNewer   = particles.ErrNewer

	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

// A slot is one partition of one model.
type slot struct {
	Model     string
	Partition int
}

// String returns the key of the slot's head, which is also its part of a subject.
func (s slot) String() string { return s.Model + "." + strconv.Itoa(s.Partition) }

func parseSlot(key string) slot {
	name, number, _ := strings.Cut(key, ".")
	partition, _ := strconv.Atoi(number)
	return slot{name, partition}
}

// A head is a slot's lease and its commit record.
type head struct {
	Owner      string `json:"owner"` // Empty once released.
	Claim      string `json:"claim"` // Random, and new at each claim.
	Epoch      uint64 `json:"epoch"` // Counts the claims.
	Partitions int    `json:"partitions"`
	Reset      bool   `json:"reset,omitempty"` // It follows a head that was deleted on purpose.

	Origin   *position   `json:"origin,omitempty"` // Where the first owner began to read.
	Current  *checkpoint `json:"current,omitempty"`
	Previous *checkpoint `json:"previous,omitempty"`
	Furthest *mark       `json:"furthest,omitempty"` // The last message read, committed or not, as of the last renewal.
}

// A checkpoint is the state of a slot after the input up to a position.
type checkpoint struct {
	Position position `json:"position"`
	Manifest blobRef  `json:"manifest"`
}

// floor returns the earliest position from which the slot may have to replay, or nil before it has one.
func (h head) floor() *position {
	if h.Previous != nil {
		return &h.Previous.Position
	}
	return h.Origin
}

type sealedHead struct {
	Version  int             `json:"version"`
	Checksum uint32          `json:"crc32c"`
	Head     json.RawMessage `json:"head"`
}

func (h head) encode() ([]byte, error) {
	body, err := json.Marshal(h)
	if err != nil {
		return nil, err
	}
	return json.Marshal(sealedHead{formatVersion, checksum(body), body})
}

func decodeHead(data []byte) (head, error) {
	var sealed sealedHead
	var h head
	switch err := json.Unmarshal(data, &sealed); {
	case err == nil && sealed.Version > formatVersion:
		return h, fmt.Errorf("unreadable: %w, in format %d", errNewer, sealed.Version)
	case err != nil || sealed.Version != formatVersion || checksum(sealed.Head) != sealed.Checksum || json.Unmarshal(sealed.Head, &h) != nil:
		return head{}, errDamaged
	}
	return h, nil
}

// readHead returns a head and its revision, which is zero if there is none.
// The answer may come from a replica that lags: only a swap proves anything.
func readHead(ctx context.Context, heads jetstream.KeyValue, key string) (head, uint64, error) {
	entry, err := heads.Get(ctx, key)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return head{}, 0, nil
	} else if err != nil {
		return head{}, 0, err
	}
	h, err := decodeHead(entry.Value())
	if err != nil {
		err = fmt.Errorf("the head %s in bucket %s is %w", key, headBucket, err)
	}
	return h, entry.Revision(), err
}

// isUnreadable reports whether err is about what is stored, and not about reaching it.
func isUnreadable(err error) bool { return errors.Is(err, errDamaged) || errors.Is(err, errNewer) }

// headKeys lists the heads that match a filter, as the bucket's leader knows them. Some may be deleted ones.
func headKeys(ctx context.Context, js jetstream.JetStream, filter string) ([]string, error) {
	const prefix = "$KV." + headBucket + "."
	subjects, err := listSubjects(ctx, js, "KV_"+headBucket, prefix+filter)
	var keys []string
	for subject := range subjects {
		keys = append(keys, subject[len(prefix):])
	}
	return keys, err
}
