package checkpoint

import (
	"bytes"
	"os"
	"path/filepath"
	"sync/atomic"
)

// A cache keeps the blobs that have been read in local files, so that later passes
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
	_, err = data.ReadFrom(file)
	return data.Bytes(), err == nil && ref.verify(data.Bytes()) == nil
}

func (c *cache) remove(ref BlobRef) {
	if os.Remove(c.path(ref)) == nil {
		c.room.Add(int64(ref.Size))
	}
}
