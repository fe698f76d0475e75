package checkpoint

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
)

// A cache keeps what has been read from blobs in local files, each with a checksum, so that later passes
// spare NATS. Passes run in order, which defeats eviction: when it is full it takes no more.
// A file that cannot be written or read is only a miss.
type cache struct {
	dir  string // Empty keeps nothing.
	room atomic.Int64
}

func (c *cache) path(ref BlobRef) string { return filepath.Join(c.dir, ref.String()) }

// put reports whether it took the blob.
func (c *cache) put(ref BlobRef, data []byte) bool {
	if c.dir == "" {
		return false
	}
	data = binary.LittleEndian.AppendUint32(slices.Clip(data), checksum(data))
	if c.room.Add(-int64(len(data))) >= 0 && os.WriteFile(c.path(ref), data, 0o600) == nil {
		return true
	}
	c.room.Add(int64(len(data)))
	_ = os.Remove(c.path(ref)) // It may be half written.
	return false
}

func (c *cache) has(ref BlobRef) bool {
	_, err := os.Stat(c.path(ref))
	return c.dir != "" && err == nil
}

// get appends a blob to buf[:0].
func (c *cache) get(ref BlobRef, buf []byte) ([]byte, bool) {
	if c.dir == "" {
		return nil, false
	}
	file, err := os.Open(c.path(ref))
	if err != nil {
		return nil, false
	}
	defer file.Close()
	data := bytes.NewBuffer(buf[:0])
	data.Grow(int(ref.Size) + bytes.MinRead)
	if _, err := data.ReadFrom(file); err != nil || data.Len() < crc32.Size {
		return nil, false
	}
	body := data.Next(data.Len() - crc32.Size)
	return body, checksum(body) == binary.LittleEndian.Uint32(data.Bytes())
}

func (c *cache) remove(ref BlobRef) {
	if info, err := os.Stat(c.path(ref)); c.dir != "" && err == nil && os.Remove(c.path(ref)) == nil {
		c.room.Add(info.Size())
	}
}
