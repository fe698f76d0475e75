package particles

import (
	"hash/fnv"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"

	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/loss"
)

// Levels are the effects of one term in a [Snapshot], at the same particles as its Theta. They never change.
type Levels struct {
	Names  []string // In order of first appearance, unless levels have been forgotten.
	Counts []int64  // The observations of each.

	Effects []float32 // Level k at particle i is Effects[k*len(SD)+i].
	SD      []float64 // The effects' sd at each particle.

	once   sync.Once
	byName []int
}

// ByName returns the positions of the levels, in order of name. The caller must not change them.
func (l *Levels) ByName() []int {
	l.once.Do(func() {
		l.byName = make([]int, len(l.Names))
		for k := range l.byName {
			l.byName[k] = k
		}
		slices.SortFunc(l.byName, func(a, b int) int { return strings.Compare(l.Names[a], l.Names[b]) })
	})
	return l.byName
}

// Bytes returns roughly how much memory the levels hold.
func (l *Levels) Bytes() int { return 4*len(l.Effects) + 8*len(l.SD) + 32*len(l.Names) }

// Find returns the position of a level among the names.
func (l *Levels) Find(name string) (k int, ok bool) {
	at, ok := slices.BinarySearchFunc(l.ByName(), LevelName(name), func(k int, name string) int { return strings.Compare(l.Names[k], name) })
	if !ok {
		return 0, false
	}
	return l.byName[at], true
}

// At returns the effect of level k at each particle.
func (l *Levels) At(k int) []float64 {
	effect := vec.Make(len(l.SD))
	for i, v := range l.Effects[k*len(effect):][:len(effect)] {
		effect[i] = float64(v)
	}
	return effect
}

// Summary describes the effect of level k.
func (l *Levels) Summary(k int) Summary {
	values := slices.Clone(l.Effects[k*len(l.SD):][:len(l.SD)])
	var sum, squares float64
	for _, v := range values {
		gap := float64(v) - float64(values[0])
		sum, squares = sum+gap, squares+gap*gap
	}
	n := len(values)
	s := Summary{Mean: float64(values[0]) + sum/float64(n), SD: math.Sqrt(max(0, squares-sum*sum/float64(n)) / float64(n))}
	s.Q50 = nth(values, (n-1)/2)
	s.Q05, s.Q95 = nth(values[:n/2], (n-1)/20), nth(values[n/2:], (19*n-1)/20-n/2)
	return s
}

// nth returns the value that sorting would put at place k, and leaves no larger one before that place. It is
// quickselect with no branch in its loop, and several times as fast as [Quantiles], which levels are too many for.
func nth(values []float32, k int) float64 {
	for len(values) > 1 {
		pivot, less := values[0], 0
		for i, v := range values[1:] {
			values[i+1], values[less+1] = values[less+1], v
			step := 0
			if v < pivot {
				step = 1
			}
			less += step
		}
		values[0], values[less] = values[less], pivot
		switch {
		case k == less:
			return float64(pivot)
		case k < less:
			values = values[:less]
		default:
			values, k = values[less+1:], k-less-1
		}
	}
	return float64(values[0])
}

// Effect returns the effect of a term's level at each particle. That of a level which has not been seen is
// drawn from the term's law, and always the same for one name.
func (s *Snapshot) Effect(term int, level string) (effect []float64, seen bool) {
	l := s.Levels[term]
	if k, ok := l.Find(level); ok {
		return l.At(k), true
	}
	hash := fnv.New64a()
	hash.Write([]byte(level))
	rng, effect := rand.New(rand.NewPCG(hash.Sum64(), uint64(term))), vec.Make(len(l.SD))
	for i, sd := range l.SD {
		effect[i] = sd * rng.NormFloat64()
	}
	return effect, false
}

// Fitted returns the fitted value of a posterior with terms at each particle, given a row's features and
// its level of each term. It also returns the terms whose level has not been seen.
func (s *Snapshot) Fitted(features []float64, levels []string) (fitted []float64, unseen []int) {
	fitted = slices.Clone(s.Theta[0])
	for j, x := range features {
		vec.AddScaled(fitted, s.Theta[1+j], x)
	}
	for t, term := range s.Config.Terms {
		effect, seen := s.Effect(t, levels[t])
		if !seen {
			unseen = append(unseen, t)
		}
		multiplier := 1.0
		if term.Slope > 0 {
			multiplier = features[term.Slope-1]
		}
		vec.AddScaled(fitted, effect, multiplier)
	}
	link, _ := loss.LinkOf(s.Config.Loss)
	link.Fit(fitted)
	return fitted, unseen
}
