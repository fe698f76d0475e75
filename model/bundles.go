package model

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"sync"

	"example.com/gibbs/model/internal/schedule"
)

func encodeBundle(members []schedule.Member) []byte {
	size := 0
	for _, m := range members {
		size += 2*binary.MaxVarintLen32 + len(m.State)
	}
	payload := make([]byte, 0, size)
	for _, m := range members {
		payload = append(binary.AppendUvarint(binary.AppendUvarint(payload, m.ID), uint64(len(m.State))), m.State...)
	}
	return frame(bulkFormat, payload)
}

// readMembers returns the states in a bundle's payload, which share its memory.
func readMembers(payload []byte) (members []schedule.Member, err error) {
	for r := (varints{data: payload}); len(r.data) > 0; {
		m := schedule.Member{ID: r.unsigned(), State: r.bytes()}
		if members = append(members, m); r.damaged {
			return nil, damaged("its bundle is malformed")
		}
	}
	return members, nil
}

func stateIn(members []schedule.Member, id uint64) []byte {
	if i := slices.IndexFunc(members, func(m schedule.Member) bool { return m.ID == id }); i >= 0 {
		return slices.Clone(members[i].State)
	}
	return nil
}

// openBundles are those that have been loaded, and wait on the shelf for the rest of their keys to be fetched.
type openBundles [shards]struct {
	sync.Mutex
	left map[uint64]int // Keys, by bundle.
}

// loadState returns a key's stored state, and whether it was in a bundle. A state is never both there and alone.
func (l *learner) loadState(ctx context.Context) (state []byte, bundled bool, err error) {
	id := schedule.BundleOf(l.id)
	if id == 0 || !l.plan.mayBeLight() {
		state, err = l.storage.Load(ctx, l.id)
		return state, false, err
	}
	open := &l.bundles[id%shards]
	open.Lock()
	defer open.Unlock()
	left, opened := open.left[id]
	if left > 0 {
		err = l.shelf.read(ctx, id, publishedSlot, func(payload []byte) error {
			members, err := readMembers(payload)
			state = stateIn(members, l.id)
			return err
		})
	}
	if err != nil {
		return nil, false, err
	} else if state != nil {
		if open.left[id]--; left == 1 {
			l.shelf.remove(ctx, id)
		}
		return state, true, nil
	}
	if state, err = l.storage.Load(ctx, l.id); err == nil && len(state) > 0 || opened {
		return state, false, err
	}
	payload, members, bundleErr := l.loadBundle(ctx, id)
	if state = stateIn(members, l.id); state == nil {
		return nil, false, errors.Join(err, bundleErr)
	} else if l.shelf == nil { // It belongs to no Set, and is alone.
		return state, true, nil
	}
	if open.left == nil {
		open.left = map[uint64]int{}
	}
	open.left[id] = len(members) - 1
	return state, true, l.shelf.put(ctx, id, publishedSlot, payload)
}

func (l *learner) loadBundle(ctx context.Context, id uint64) (payload []byte, members []schedule.Member, err error) {
	if payload, err = l.storage.Load(ctx, id); err == nil {
		payload, _, err = unframe(payload)
	}
	if err == nil {
		members, err = readMembers(payload)
	}
	return payload, members, err
}
