package model

import (
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestADirectoryAgreesWithAMap(t *testing.T) {
	const names = 600_000 // So many that dozens share a hash.
	d, want, rng := newDirectory(0), map[string]*key{}, rand.New(rand.NewPCG(1, 0))
	var collided int
	for range 3 * names {
		name := strconv.Itoa(rng.IntN(names))
		k := want[name]
		if d.get([]byte(name)) != k {
			t.Fatalf("%s has the wrong key", name)
		}
		if k == nil {
			want[name] = &key{name: name}
			d.add(want[name])
		} else if rng.IntN(3) == 0 {
			delete(want, name)
			d.remove(k)
		}
		collided = max(collided, len(d.collided))
	}
	if d.len() != len(want) || collided == 0 {
		t.Errorf("it holds %d keys of %d, and %d collided", d.len(), len(want), collided)
	}
}
