package model

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// Draws are equally weighted draws from a key's posterior.
type Draws struct {
	Heading
	Parameters []string             `json:"parameters"`
	Draws      []map[string]float64 `json:"draws,omitzero"`
}

// draws gives a key that has no rows the prior's, so that a bandit can try a new arm.
// It writes them itself, as a map for each draw would take ten times as long.
func (s *Set) draws(ctx context.Context, q Query) ([]byte, error) {
	n, labels, size := cmp.Or(q.N, 1), make([][]byte, len(s.Parameters)), 3
	for j, name := range s.Parameters {
		labels[j], _ = jsontext.AppendQuote(nil, name) // Bytes that are not UTF-8 are replaced.
		size += len(labels[j]) + len(":-1.2345678901234567e-100,")
	}
	if most := maxReplyBytes/size - 2; n > most {
		return nil, badRequest("n is %d, and an answer holds %d draws of this model", n, most)
	}
	v, err := s.lookUp(ctx, q.Key)
	if err != nil && q.Key != "" && AsError(err).Code == CodeUnknownKey {
		v, err = s.prior()
	}
	if err != nil {
		return nil, err
	}
	state, cloud, err := v.particles(ctx)
	if err != nil {
		return nil, err
	}
	out, err := encode(Draws{Heading: s.heading(state, q.Key), Parameters: s.Parameters}, nil)
	if err != nil {
		return nil, err
	}
	out = append(out[:len(out)-1], `,"draws":[`...)
	for _, theta := range cloud.Draws(q.generator(), n) {
		out = append(out, '{')
		for j, x := range theta {
			x = max(-math.MaxFloat64, min(x, math.MaxFloat64)) // A very wide prior can overflow.
			out = append(strconv.AppendFloat(append(append(out, labels[j]...), ':'), x, 'g', -1, 64), ',')
		}
		out = append(out[:len(out)-1], "},"...)
	}
	return append(out[:len(out)-1], "]}"...), nil
}

// generator returns the one for a query's draws, which are fresh unless it has a seed.
func (q Query) generator() *rand.Rand {
	seed := rand.Uint64()
	if q.Seed != nil {
		seed = *q.Seed
	}
	return rand.New(rand.NewPCG(seed, hashKey(q.Key)))
}
