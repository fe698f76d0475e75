package model

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"slices"

	"example.com/gibbs/particles"
)

var errExpired = &Error{CodeUnknownKey, "the key has just expired"}

// bytes returns the memory that park would free.
func (v *view) bytes() int64 {
	const answerBytes = 4 << 10 // With its report.
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.parked || v.trail == nil {
		return 0
	}
	d := len(v.state.Parameters)
	size := len(v.trail.points) * (256 + 64*d)
	if v.light && v.of.keepsAnswers {
		return int64(size + cap(v.saved))
	} else if v.light {
		return int64(size + cap(v.saved) + answerBytes)
	}
	size += 8 * (d + 1) * len(v.cloud.Weights)
	for _, l := range v.cloud.Levels {
		size += l.Bytes()
	}
	return int64(size)
}

// park moves the saved posterior or the cloud to the shelf, and cuts the trail.
func (v *view) park(ctx context.Context) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.parked || v.trail == nil {
		return nil
	}
	if !v.light {
		return v.parkCloud(ctx)
	}
	if err := v.of.shelf.put(ctx, v.of.id, publishedSlot, v.saved); err != nil {
		return err
	}
	v.parked, v.saved, v.trail = true, nil, nil
	v.dropCloud()
	v.dropState()
	return nil
}

func (v *view) parkCloud(ctx context.Context) error {
	shelf, id := v.of.shelf, v.of.id
	if err := shelf.write(ctx, id, publishedSlot, func(b *bytes.Buffer) error {
		for _, column := range append([][]float64{v.cloud.Weights}, v.cloud.Theta...) {
			b.Write(appendFloats(b.AvailableBuffer(), column))
		}
		return nil
	}); err != nil {
		return err
	}
	if levels := v.cloud.Levels; levels != nil {
		if err := shelf.write(ctx, id, levelsSlot, func(b *bytes.Buffer) error { return gob.NewEncoder(b).Encode(levels) }); err != nil {
			return err
		}
	}
	v.parked, v.cloud = true, nil
	v.trail.shrink()
	return nil
}

// unpark gives a copy of the view what the shelf holds for it. It needs v.mu.
func (v *view) unpark(ctx context.Context, c *view) (err error) {
	shelf, id := v.of.shelf, v.of.id
	switch {
	case c.saved != nil:
	case !v.parked:
		return errExpired
	case v.light:
		err = shelf.read(ctx, id, publishedSlot, func(data []byte) error {
			c.saved = slices.Clone(data)
			return nil
		})
	default:
		c.cloud = new(particles.Snapshot)
		err = shelf.read(ctx, id, publishedSlot, func(data []byte) error {
			values := make([]float64, len(data)/8)
			_, err := binary.Decode(data, order, values)
			columns := slices.Collect(slices.Chunk(values, len(values)/(len(v.state.Parameters)+1)))
			c.cloud.Weights, c.cloud.Theta = columns[0], columns[1:]
			return err
		})
		if len(v.state.Terms) > 0 {
			err = errors.Join(err, shelf.read(ctx, id, levelsSlot, func(data []byte) error { return gob.NewDecoder(bytes.NewReader(data)).Decode(&c.cloud.Levels) }))
		}
	}
	return err
}

// clear ends the view of a key that has expired.
func (v *view) clear() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.parked, v.cloud, v.saved, v.trail = false, nil, nil, nil
	v.markLoaded()
}
