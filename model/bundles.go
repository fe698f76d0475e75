package model

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/flate"

	"example.com/gibbs/model/internal/schedule"
)

var deflaters = sync.Pool{New: func() any {
	w, _ := flate.NewWriter(nil, flate.BestSpeed) // It fails only on an unknown level.
	return w
}}

// encodeBundle deflates the states, which are much alike. A plain copy of the first tells their format without that being undone.
func encodeBundle(members []schedule.Member) []byte {
	payload, w := buffers.Get().(*bytes.Buffer), deflaters.Get().(*flate.Writer)
	defer buffers.Put(payload)
	defer deflaters.Put(w)
	var sample, heading []byte
	if len(members) > 0 {
		sample = members[0].State
	}
	payload.Reset()
	payload.Write(append(binary.AppendUvarint(nil, uint64(len(sample))), sample...))
	w.Reset(payload)
	for _, m := range members { // Writes to a buffer cannot fail.
		heading = binary.AppendUvarint(binary.AppendUvarint(heading[:0], m.ID), uint64(len(m.State)))
		_, _ = w.Write(heading)
		_, _ = w.Write(m.State)
	}
	_ = w.Close()
	return frame(bulkFormat, payload.Bytes())
}

// splitBundle returns the parts of a bundle's payload.
func splitBundle(payload []byte) (sample, deflated []byte, err error) {
	r := varints{data: payload}
	if sample = r.bytes(); r.damaged {
		return nil, nil, errMalformedBundle
	}
	return sample, r.data, nil
}

var errMalformedBundle = damaged("its bundle is malformed")

// readMembers returns the states of a bundle that has been inflated, which share its memory.
func readMembers(payload []byte) (members []schedule.Member, err error) {
	for r := (varints{data: payload}); len(r.data) > 0; {
		m := schedule.Member{ID: r.unsigned(), State: r.bytes()}
		if members = append(members, m); r.damaged {
			return nil, errMalformedBundle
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
		_, payload, err = splitBundle(payload)
	}
	if err != nil {
		return nil, nil, err
	}
	if payload, err = io.ReadAll(flate.NewReader(bytes.NewReader(payload))); err != nil {
		return nil, nil, errMalformedBundle
	}
	members, err = readMembers(payload)
	return payload, members, err
}
