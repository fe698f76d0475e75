package effects

import (
	"gonum.org/v1/gonum/stat"

	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/pool"
	"example.com/gibbs/particles/loss"
)

// auditedStrips is how many strips of particles an audit tries.
const auditedStrips = 4

// Audit returns the sd, over some particles, of α times their exact loss less the one that they were drawn by.
// The loss must have no noise.
func (s *Sample) Audit(m *pool.Model, r *pool.Result, source pool.Source) float64 {
	theta, eta, losses := vec.Make(s.Size*lanes), vec.Make(chunk*lanes), vec.Make(chunk*lanes)
	errors := vec.Make(min(s.N, auditedStrips*lanes))
	var x vec.Sparse
	var noise loss.Noise
	for particle := 0; particle < len(errors); particle += lanes {
		sum := errors[particle:][:lanes]
		vec.Affine(sum, s.Losses[particle:][:lanes], -1, 0)
		s.load(theta, particle, 0)
		source(func(all loss.Rows) {
			for from := 0; from < all.Len(); from += chunk {
				rows := all.Slice(from, min(from+chunk, all.Len()))
				m.Design(&x, &s.Layout, rows)
				x.Times(eta[:rows.Len()*lanes], 0, theta)
				m.Link.Each(losses, eta, rows, &noise)
				vec.AddRows(sum, rows.Len(), losses[:rows.Len()*lanes], pool.WeightsOf(rows))
			}
		})
	}
	return r.Alpha * stat.StdDev(errors, nil)
}
