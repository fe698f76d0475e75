package concentration

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/loss"
)

// A whitening is a set of axes in which a posterior with one mode has unit covariance.
type whitening struct {
	axes   [][]float64   // Their outer products sum to the posterior's covariance.
	logDet float64       // Of the matrix of axes.
	scores *mat.SymDense // Covariance over rows of the loss's slopes along the axes.
}

// whiteningOf factors the cloud's covariance, or returns nil if
// it is singular. It takes the last column first, so that axis j moves only parameters
// 0 to j. Axis 0 is then a regression's intercept alone, and the slopes along it are the residuals.
func whiteningOf(c cloud, mean []float64) *whitening {
	k, n := len(mean), num.Pad(c.len())
	s := vec.Borrow()
	defer s.Release()
	roots, columns, factor := s.Take(n), s.Take(k*n), make([]float64, k*k)
	clear(roots[copy(roots, c.weights):])
	vec.Sqrt(roots, roots)
	for j, values := range c.theta {
		column := columns[(k-1-j)*n:][:n]
		clear(column[copy(column, values):])
		vec.Affine(column, column, 1, -mean[j])
		vec.Mul(column, column, roots)
	}
	num.Orthonormalise(columns, k, factor)
	f := &whitening{axes: make([][]float64, k)}
	for j := range k {
		f.axes[j] = make([]float64, k)
		for i := range j + 1 {
			f.axes[j][i] = factor[(k-1-i)*k+k-1-j]
		}
		f.logDet += math.Log(f.axes[j][j])
	}
	if !num.Finite(f.logDet) {
		return nil
	}
	return f
}

// secants are a centre and pairs of points. The loss's slope across a pair stands in
// for its derivative, which a loss need not have.
type secants struct {
	points [][]float64 // The centre, then each pair.
	widths []float64
}

// secants returns a pair for each axis: one standard deviation either side of the
// mean, or less if that would leave the cloud, and so perhaps the prior's support.
func (f *whitening) secants(c cloud, mean []float64) secants {
	room := make([]float64, len(mean))
	for j, column := range c.theta {
		low, high := extremes(column)
		room[j] = min(high-mean[j], mean[j]-low)
	}
	p := secants{points: [][]float64{mean}}
	for _, axis := range f.axes {
		step := 1.0
		for j, x := range axis {
			step = min(step, room[j]/math.Abs(x))
		}
		up, down := slices.Clone(mean), slices.Clone(mean)
		floats.AddScaled(up, step, axis)
		floats.AddScaled(down, -step, axis)
		p.points, p.widths = append(p.points, up, down), append(p.widths, 2*step)
	}
	return p
}

// secantsTowards pairs the centre with a few of the cloud's points, where there is no whitening.
func secantsTowards(c cloud, centre []float64) secants {
	p := secants{points: [][]float64{centre}}
	pairs := min(4, c.len())
	for i := range pairs {
		p.points, p.widths = append(p.points, c.point(nil, i*c.len()/pairs), centre), append(p.widths, 1)
	}
	return p
}

// series holds, for every row, the loss at the centre and then each pair's slope.
type series [][]float64

func (p secants) on(l rowLoss, rows loss.Rows) series {
	s := make(series, 1+len(p.widths))
	for j := range s {
		s[j] = make([]float64, rows.Len())
	}
	forEachRow(l, cloudOf(p.points...), rows, func(first, row int, losses []float64) {
		for i := first; i < min(first+len(losses), len(p.points)); i++ {
			switch x := losses[i-first]; {
			case i == 0:
				s[0][row] = x
			case i%2 == 1:
				s[(i+1)/2][row] = x
			default:
				s[i/2][row] = (s[i/2][row] - x) / p.widths[i/2-1]
			}
		}
	})
	return s
}

// covariance returns that of the slopes, for rows with these shares of the weight.
func (s series) covariance(shares []float64) *mat.SymDense {
	slopes := s[1:]
	cov := mat.NewSymDense(len(slopes), nil)
	centred := make([][]float64, len(slopes))
	weighted := make([]float64, len(shares))
	for j, x := range slopes {
		centred[j] = slices.Clone(x)
		floats.AddConst(-floats.Dot(x, shares), centred[j])
		floats.MulTo(weighted, centred[j], shares)
		for i := range j + 1 {
			cov.SetSym(i, j, floats.Dot(centred[i], weighted))
		}
	}
	return cov
}

// criticalRho is the order above which d turns negative near the minimiser. There,
//
//	d(θ0 + u) ≈ uᵀ(H − ρV)u / 2,
//
// where H is the risk's Hessian and V the covariance of one row's gradient. So the critical
// order is 1/λ, for the largest eigenvalue λ of H⁻¹V. In whitened axes, H = I/(αn).
// Clusters raise V by their design effect.
func (a *assessment) criticalRho() float64 {
	if a.whitening == nil {
		return math.NaN()
	}
	k := float64(a.whitening.scores.SymmetricDim())
	mean := mat.Trace(a.whitening.scores) / k
	if mean == 0 {
		return math.Inf(1)
	}
	edge := (1 + math.Sqrt((k-1)/a.sampleSize)) * (1 + math.Sqrt((k-1)/a.ESS))
	top := mean * beyondNoise(topEigenvalueRatio(a.whitening.scores, mean), edge)
	return 1 / (a.Alpha * a.Weight * max(top*a.clustering.mean, mean*a.clustering.worst))
}

// beyondNoise corrects the ratio of the largest eigenvalue to the mean. Noise alone spreads equal
// eigenvalues up to edge², where edge is about 1 + √(k/m) for m samples (Marchenko and Pastur 1967).
func beyondNoise(ratio, edge float64) float64 { return max(1, ratio-(edge*edge-1)) }

// topEigenvalueRatio returns the largest eigenvalue of a covariance over their mean, or NaN.
// It factors cov/mean + I, because gonum panics on a block of tiny entries.
func topEigenvalueRatio(cov *mat.SymDense, mean float64) float64 {
	if !num.Finite(mean) || !num.Finite(1/mean) {
		return math.NaN()
	}
	var shifted mat.SymDense
	shifted.ScaleSym(1/mean, cov)
	for j := range shifted.SymmetricDim() {
		shifted.SetSym(j, j, shifted.At(j, j)+1)
	}
	var eigen mat.EigenSym
	if !eigen.Factorize(&shifted, false) {
		return math.NaN()
	}
	return floats.Max(eigen.Values(nil)) - 1
}
