package schedule

// A pile holds the packed rows of all backlogs, in chains of equal chunks. A million slices that grow by
// doubling would leave gaps in memory, and lead the garbage collector to a million places in random order.
// The zero pile is empty.
type pile struct {
	slabs []*[slabChunks]chunk
	made  int32 // Chunks that have been handed out at least once. They are numbered from 1.
	free  int32 // The first of a chain of those that are no longer in use, or 0.
	size  int64 // Of all chains.
}

const (
	slabChunks = 256
	chunkBytes = 60 // With its link, a chunk is one cache line.
)

type chunk struct {
	next  int32
	bytes [chunkBytes]byte
}

// A chain names some bytes in a pile. A copy goes on naming them while more are appended, until the chain is released.
type chain struct{ first, last, size int32 }

func (p *pile) chunk(number int32) *chunk {
	return &p.slabs[(number-1)/slabChunks][(number-1)%slabChunks]
}

func (p *pile) newChunk() (number int32) {
	if number = p.free; number != 0 {
		p.free = p.chunk(number).next
		return number
	}
	if p.made%slabChunks == 0 {
		p.slabs = append(p.slabs, new([slabChunks]chunk))
	}
	p.made++
	return p.made
}

func (p *pile) append(c *chain, data []byte) {
	p.size += int64(len(data))
	for len(data) > 0 {
		if c.size == 0 {
			c.first = p.newChunk()
			c.last = c.first
		} else if c.size%chunkBytes == 0 {
			next := p.newChunk()
			p.chunk(c.last).next, c.last = next, next
		}
		n := copy(p.chunk(c.last).bytes[c.size%chunkBytes:], data)
		c.size, data = c.size+int32(n), data[n:]
	}
}

// appendTo appends a chain's bytes to dst.
func (p *pile) appendTo(dst []byte, c chain) []byte {
	for number, left := c.first, c.size; left > 0; left -= chunkBytes {
		at := p.chunk(number)
		dst, number = append(dst, at.bytes[:min(left, chunkBytes)]...), at.next
	}
	return dst
}

// release empties a chain. After the last one, the pile gives back its memory.
func (p *pile) release(c *chain) {
	if c.size > 0 {
		p.chunk(c.last).next, p.free, p.size = p.free, c.first, p.size-int64(c.size)
	}
	if *c = (chain{}); p.size == 0 && len(p.slabs) > 1 {
		*p = pile{}
	}
}
