package model

import "hash/maphash"

// A directory finds keys by name. A map from names would lead the garbage collector to a million keys in random
// order, which doubles its work. This one's map holds no pointers, and its keys lie in the order of their making.
type directory struct {
	seed     maphash.Seed
	places   map[uint32]int32 // In keys, by the hash of the name.
	keys     []*key
	vacant   []int32
	collided map[string]*key // Those whose hash was taken.
}

func newDirectory(size int) directory {
	return directory{seed: maphash.MakeSeed(), places: make(map[uint32]int32, size), collided: map[string]*key{}}
}

func (d *directory) len() int { return len(d.places) + len(d.collided) }

// get returns nil if no key has this name.
func (d *directory) get(name []byte) *key {
	if at, ok := d.places[uint32(maphash.Bytes(d.seed, name))]; ok && d.keys[at].name == string(name) {
		return d.keys[at]
	}
	return d.collided[string(name)]
}

func (d *directory) add(k *key) {
	hash := uint32(maphash.String(d.seed, k.name))
	if _, taken := d.places[hash]; taken {
		d.collided[k.name] = k
	} else if n := len(d.vacant); n > 0 {
		at := d.vacant[n-1]
		d.places[hash], d.keys[at], d.vacant = at, k, d.vacant[:n-1]
	} else {
		d.places[hash], d.keys = int32(len(d.keys)), append(d.keys, k)
	}
}

func (d *directory) remove(k *key) {
	if d.collided[k.name] == k {
		delete(d.collided, k.name)
		return
	}
	hash := uint32(maphash.String(d.seed, k.name))
	d.keys[d.places[hash]], d.vacant = nil, append(d.vacant, d.places[hash])
	delete(d.places, hash)
}
