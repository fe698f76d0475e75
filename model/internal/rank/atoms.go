// Package rank compares independent posteriors of one quantity: the probability that each
// is the best, its expected regret, and its difference from a baseline. It knows nothing of keys.
package rank

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"slices"
)

const (
	atomCount = 256
	// largest keeps the differences of values finite.
	largest = 1e300
	// dust is a weight, in atoms, that is only rounding error.
	dust = 1e-9
)

// Atoms stand for a distribution by the means of equally probable slices of it.
// They are small enough to send between partitions, and never change.
type Atoms struct {
	values [atomCount]float64 // In rising order.
	mean   float64
}

// NewAtoms reduces a weighted sample, whose weights sum to 1.
func NewAtoms(values, weights []float64) *Atoms {
	type particle struct{ value, weight float64 }
	cloud := make([]particle, 0, len(values))
	for i, x := range values {
		if weights[i] > 0 {
			cloud = append(cloud, particle{max(-largest, min(x, largest)), weights[i] * atomCount})
		}
	}
	slices.SortFunc(cloud, func(a, b particle) int { return cmp.Compare(a.value, b.value) })
	a, i := new(Atoms), 0
	for slice := range a.values {
		// Offsets from the slice's first value keep a slice of equal values exact.
		first, offset := cloud[i].value, 0.0
		for room := 1.0; room > dust; {
			taken := min(room, cloud[i].weight)
			if i == len(cloud)-1 {
				taken = room
			}
			offset, room, cloud[i].weight = offset+taken*(cloud[i].value-first), room-taken, cloud[i].weight-taken
			if cloud[i].weight <= dust && i < len(cloud)-1 {
				i++
			}
		}
		a.values[slice] = first + offset
	}
	a.findMean()
	return a
}

// Mean returns the distribution's mean.
func (a *Atoms) Mean() float64 { return a.mean }

func (a *Atoms) findMean() {
	middle, sum := a.values[atomCount/2], 0.0
	for _, x := range a.values {
		sum += x - middle
	}
	a.mean = middle + sum/atomCount
}

// MarshalText gives the values as little-endian float64s, in base64.
func (a *Atoms) MarshalText() ([]byte, error) {
	data, err := binary.Append(nil, binary.LittleEndian, a.values[:])
	return base64.StdEncoding.AppendEncode(nil, data), err
}

// UnmarshalText reverses MarshalText.
func (a *Atoms) UnmarshalText(text []byte) error {
	data, err := base64.StdEncoding.AppendDecode(nil, text)
	if err == nil {
		_, err = binary.Decode(data, binary.LittleEndian, a.values[:])
	}
	a.findMean()
	return err
}
