package schedule

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestChainsInAPileActAsSlicesAndReuseTheirChunks(t *testing.T) {
	const count, longest = 500, 1000
	var p pile
	rng, source := rand.New(rand.NewPCG(1, 2)), rand.NewChaCha8([32]byte{})
	chains, want := make([]chain, count), make([][]byte, count)
	for range 100_000 {
		i, data := rng.IntN(count), make([]byte, rng.IntN(2*chunkBytes+2))
		_, _ = source.Read(data)
		before := chains[i]
		p.append(&chains[i], data)
		if !bytes.Equal(p.appendTo(nil, before), want[i]) {
			t.Fatal("a copy of a chain has changed")
		}
		if want[i] = append(want[i], data...); !bytes.Equal(p.appendTo(nil, chains[i]), want[i]) {
			t.Fatal("a chain differs from what was appended")
		}
		if len(want[i]) > longest || rng.IntN(10) == 0 {
			p.release(&chains[i])
			want[i] = nil
		}
	}
	if p.made > count*longest/chunkBytes {
		t.Errorf("%d chunks were made", p.made)
	}
	for i := range chains {
		p.release(&chains[i])
	}
	if p.slabs != nil {
		t.Errorf("an empty pile holds %d slabs", len(p.slabs))
	}
}
