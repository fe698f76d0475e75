package particles

import (
	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
)

// An Anchor is the shape of the α-posterior as it was after a set number of observations. A law fitted to it
// may serve as the prior for the rows that follow, in a bound that then does not grow with their number.
// There are none under forgetting, with clusters, or for a finite set.
type Anchor struct {
	Index  int       // j, from 1. It is taken at the first block's end with 2048·8^(j−1) observations or more.
	Weight float64   // Snapshot.Weight at that time.
	Alpha  float64   // Snapshot.Alpha at that time.
	Mean   []float64 // Of the parameters.
	Cov    []float64 // Their covariance, row after row.
}

// anchorIndex returns the index of the last anchor that is due by so many observations.
func anchorIndex(count int64) (j int) {
	for due := int64(2048); due <= count; due *= 8 {
		j++
	}
	return j
}

// takeAnchor records an anchor, if the step has passed the place of one. It keeps the last two.
func (s *step) takeAnchor() {
	index := anchorIndex(s.Count)
	if index == anchorIndex(s.start.Count) || s.failed() || s.finite() || s.cfg.Forgets() || s.cfg.Clustered {
		return
	}
	if s.fold.Unaudited { // Bounds rest on the anchor for a long time.
		s.sampler.strict = true
		if s.audit(); s.failed() {
			return
		}
	}
	w, d := s.w, s.d
	defer w.Release(w.Mark())
	a := Anchor{index, s.Weight, s.alpha, make([]float64, d), make([]float64, d*d)}
	weights, centred, products := s.cloud.Weights(w), w.PointsLike(s.cloud.U), w.Take(s.cloud.U.N)
	for j := range d {
		x := centred.Parameter(j)
		s.objective.ConstrainParameter(j, x, s.cloud.U.Parameter(j))
		a.Mean[j] = num.Expectation(weights, x)
		vec.Affine(x, x, 1, -a.Mean[j])
		for k := range j + 1 {
			vec.Mul(products, x, centred.Parameter(k))
			a.Cov[j*d+k] = num.Expectation(weights, products)
			a.Cov[k*d+j] = a.Cov[j*d+k]
		}
	}
	if n := len(s.anchors); n > 0 {
		s.anchors = []Anchor{s.anchors[n-1], a}
	} else {
		s.anchors = []Anchor{a}
	}
}
