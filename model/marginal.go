package model

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"slices"
)

const (
	atomCount        = 256
	marginalsPerPage = 200 // Their JSON fits one reply.
)

// A marginal is one parameter's posterior in one key, as a comparison needs it.
type marginal struct {
	Heading
	Atoms *atoms `json:"atoms"`
}

// atoms stand for a distribution by the means of equally probable slices of it.
type atoms struct {
	values [atomCount]float64 // In rising order.
	mean   float64
}

func (a *atoms) MarshalText() ([]byte, error) {
	return base64.StdEncoding.AppendEncode(nil, appendFloats(nil, a.values[:])), nil
}

func (a *atoms) UnmarshalText(text []byte) error {
	data, err := base64.StdEncoding.AppendDecode(nil, text)
	if err == nil {
		_, err = binary.Decode(data, order, a.values[:])
	}
	a.findMean()
	return err
}

func newAtoms(values, weights []float64) *atoms {
	type particle struct{ value, weight float64 }
	cloud := make([]particle, 0, len(values))
	for i, x := range values {
		if weights[i] > 0 {
			cloud = append(cloud, particle{max(-1e300, min(x, 1e300)), weights[i] * atomCount})
		}
	}
	slices.SortFunc(cloud, func(a, b particle) int { return cmp.Compare(a.value, b.value) })
	a, i := new(atoms), 0
	for slice := range a.values {
		// Offsets from the slice's first value keep a slice of equal values exact.
		first, offset := cloud[i].value, 0.0
		for room := 1.0; room > 1e-9; {
			taken := min(room, cloud[i].weight)
			if i == len(cloud)-1 {
				taken = room
			}
			offset, room, cloud[i].weight = offset+taken*(cloud[i].value-first), room-taken, cloud[i].weight-taken
			if cloud[i].weight <= 1e-9 && i < len(cloud)-1 {
				i++
			}
		}
		a.values[slice] = first + offset
	}
	a.findMean()
	return a
}

func (a *atoms) findMean() {
	middle, sum := a.values[atomCount/2], 0.0
	for _, x := range a.values {
		sum += x - middle
	}
	a.mean = middle + sum/atomCount
}

// marginals returns those of the keys of q that are in this Set, or of all that have rows, in order.
// A limit of 0 means none.
func (s *Set) marginals(ctx context.Context, q Query, limit int) (found []*marginal, _ error) {
	j, err := s.parameter(q.Parameter)
	if err != nil {
		return nil, badRequest("%v", err)
	}
	keys, viewOf := s.list(), s.awaitView
	if len(q.Keys) > 0 {
		keys, viewOf = nil, s.viewOf
		for _, name := range slices.Compact(slices.Sorted(slices.Values(q.Keys))) {
			if k := s.find(name); k != nil {
				keys = append(keys, k)
			}
		}
	}
	for _, k := range keys {
		if q.After != nil && k.name <= *q.After {
			continue
		}
		v, err := viewOf(ctx, k)
		if err != nil {
			return nil, err
		}
		m, err := v.marginal(ctx, j)
		if errors.Is(err, errExpired) || err == nil && m.N == 0 && len(q.Keys) == 0 {
			continue
		} else if err != nil {
			return nil, err
		}
		m.Key, m.Flags = k.name, s.withGap(m.Flags)
		if found = append(found, &m); len(found) == limit {
			break
		}
	}
	return found, nil
}

// marginal returns that of parameter j, whose atoms it keeps until the next snapshot or another parameter is asked for.
func (v *view) marginal(ctx context.Context, j int) (marginal, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.atoms == nil || v.atomsOf != j {
		cloud, err := v.readCloud(ctx)
		if err != nil {
			return marginal{}, err
		}
		v.atoms, v.atomsOf = newAtoms(cloud.Theta[j], cloud.Weights), j
	}
	return marginal{Heading{N: v.state.N, Flags: v.state.Flags}, v.atoms}, nil
}
