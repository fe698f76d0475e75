package particles_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distmv"

	"example.com/gibbs/particles"
	"example.com/gibbs/particles/loss"
)

// An answer is a posterior worked out from every row, without the sampler.
type answer struct {
	mean, sd []float64
	logZ     float64
}

// A problem is a posterior to work out. Alpha must be set.
type problem struct {
	particles.Config
	rows []float64
}

// weightedRows returns the rows with their own weights, times those that a half-life or a fixed window gives them.
func (p problem) weightedRows() loss.Rows {
	fields := p.Loss.Facts().Fields
	rows := loss.Rows{Values: p.rows, Stride: fields}
	for _, present := range []bool{p.Weighted, p.Clustered, p.Timed} {
		if present {
			rows.Stride++
		}
	}
	if !p.Forgets() && !p.Weighted {
		return rows
	}
	now, times := math.Inf(-1), make([]float64, rows.Len())
	for i := range times {
		if times[i] = float64(i); p.Timed {
			times[i] = rows.Row(i)[rows.Stride-1]
		}
		now = max(now, times[i])
	}
	weighted := loss.Rows{Stride: rows.Stride}
	for i, time := range times {
		weight := math.Exp2((time - now) / cmp.Or(p.HalfLife, math.Inf(1)))
		if weight < 1e-9 || p.Window > 0 && time <= now-p.Window {
			continue
		}
		if p.Weighted {
			weight *= rows.Row(i)[fields]
		}
		weighted.Values, weighted.Weights = append(weighted.Values, rows.Row(i)...), append(weighted.Weights, weight)
	}
	return weighted
}

// weigh turns points in unconstrained coordinates, which stand for these log
// volumes, into an answer and normalised weights.
func (p problem) weigh(u [][]float64, logVolume []float64) (answer, []float64) {
	n, rows := len(logVolume), p.weightedRows()
	theta, logW, sums := make([][]float64, len(u)), slices.Clone(logVolume), make([]float64, n)
	for j, law := range p.Priors {
		theta[j] = make([]float64, n)
		law.LogDensity(theta[j], u[j])
		floats.Add(logW, theta[j])
		law.Constrain(theta[j], u[j])
	}
	buf := make([]float64, loss.Tile*len(u))
	for from := 0; from < n; from += loss.Tile {
		to := min(n, from+loss.Tile)
		for row := 0; row < rows.Len(); row += 4096 {
			p.Loss.Sum(sums[from:to], loss.Gather(buf, theta, from, to), rows.Slice(row, min(rows.Len(), row+4096)))
		}
	}
	for i, sum := range sums {
		if logW[i] -= p.Alpha * sum; math.IsNaN(logW[i]) {
			logW[i] = math.Inf(-1)
		}
	}
	a := answer{logZ: floats.LogSumExp(logW)}
	for i := range logW {
		logW[i] = math.Exp(logW[i] - a.logZ)
	}
	for _, values := range theta {
		mean, sd := stat.PopMeanStdDev(values, logW)
		a.mean, a.sd = append(a.mean, mean), append(a.sd, sd)
	}
	if offsetter, ok := p.Loss.(loss.Offsetter); ok {
		a.logZ -= p.Alpha * offsetter.Offset(rows)
	}
	return a, logW
}

// quadrature integrates over a box of unconstrained coordinates, in one or two
// dimensions. It shrinks the box to where the mass is, so it sees every mode inside.
func (p problem) quadrature(box ...[2]float64) answer {
	side, n := 1024, 1024
	if box = slices.Clone(box); len(box) == 2 {
		side, n = 192, 192*192
	}
	for {
		u, logVolume := make([][]float64, len(box)), make([]float64, n)
		for j, ends := range box {
			step := (ends[1] - ends[0]) / float64(side)
			floats.AddConst(math.Log(step), logVolume)
			for i := range n {
				u[j] = append(u[j], ends[0]+step*(0.5+float64([]int{i % side, i / side}[j])))
			}
		}
		a, weights := p.weigh(u, logVolume)
		shrunk := false
		for j, ends := range box {
			low, high, margin := ends[1], ends[0], 2*(ends[1]-ends[0])/float64(side)
			for i, weight := range weights {
				if weight > 1e-12 {
					low, high = min(low, u[j][i]-margin), max(high, u[j][i]+margin)
				}
			}
			if high-low < (ends[1]-ends[0])/4 {
				box[j], shrunk = [2]float64{low, high}, true
			}
		}
		if !shrunk {
			return a
		}
	}
}

// importance is adaptive importance sampling, for a posterior with one mode. The
// snapshot only says where to begin: if it is wrong, the proposal walks away from it.
func (p problem) importance(t testing.TB, start *particles.Snapshot) answer {
	t.Helper()
	const n = 4096
	d, rng := len(p.Priors), rand.New(rand.NewPCG(7, 7))
	points, weights := mat.NewDense(len(start.Weights), d, nil), slices.Clone(start.Weights)
	units := make([]float64, d) // Points are in these, which keeps their covariance well conditioned.
	for j, values := range start.Theta {
		for i, x := range values {
			points.Set(i, j, p.Priors[j].Coordinate(x))
		}
		units[j] = stat.PopStdDev(mat.Col(nil, j, points), weights)
		points.SetCol(j, floats.ScaleTo(make([]float64, len(values)), 1/units[j], mat.Col(nil, j, points)))
	}
	for range 20 {
		mean, covariance := make([]float64, d), mat.NewSymDense(d, nil)
		floats.Scale(n, weights)
		for j := range mean {
			mean[j] = stat.Mean(mat.Col(nil, j, points), weights)
		}
		stat.CovarianceMatrix(covariance, points, weights)
		proposal, ok := distmv.NewStudentsT(mean, covariance, float64(4+d), rng)
		if !ok {
			break
		}
		points = mat.NewDense(n, d, nil)
		u, logVolume := make([][]float64, d), make([]float64, n)
		for i := range n {
			logVolume[i] = -proposal.LogProb(proposal.Rand(points.RawRowView(i))) - math.Log(n)
		}
		for j := range u {
			u[j] = mat.Col(nil, j, points)
			floats.Scale(units[j], u[j])
			floats.AddConst(math.Log(units[j]), logVolume)
		}
		var a answer
		if a, weights = p.weigh(u, logVolume); 1/floats.Dot(weights, weights) > n/4 {
			return a
		}
	}
	t.Fatal("importance sampling did not settle")
	return answer{}
}

// errors returns the worst error of a mean in sds, the worst ratio of sds, and the error of log Z.
func (a answer) errors(s *particles.Snapshot) (mean, sdRatio, logZ float64) {
	sdRatio = 1
	for j := range a.mean {
		got := particles.Summarize(s.Uncalibrated[j], s.Weights)
		mean = max(mean, math.Abs(got.Mean-a.mean[j])/a.sd[j])
		if ratio := got.SD / a.sd[j]; !(math.Abs(math.Log(ratio)) <= math.Abs(math.Log(sdRatio))) {
			sdRatio = ratio
		}
	}
	return mean, sdRatio, s.LogZ - a.logZ
}

// shortfall describes how a snapshot misses the answer, or is empty.
func (a answer) shortfall(s *particles.Snapshot) string {
	mean, sdRatio, logZ := a.errors(s)
	if mean <= 0.2 && sdRatio >= 0.85 && sdRatio <= 1.18 && math.Abs(logZ) <= 0.5+float64(len(a.mean))/20+1e-12*math.Abs(a.logZ) {
		return ""
	}
	return fmt.Sprintf("n = %d, %s, flags %v: a mean is %.2f sd off, an sd ×%.2f, log Z %+.2f (want means %.5g, sds %.3g)",
		s.N, s.Mode, s.Flags, mean, sdRatio, logZ, a.mean, a.sd)
}

// require fails unless the snapshot is both right and trusted.
func (a answer) require(t testing.TB, s *particles.Snapshot) {
	t.Helper()
	if miss := a.shortfall(s); miss != "" {
		t.Error(miss)
	} else if !s.Trusted() {
		t.Errorf("n = %d: right, but flagged %v", s.N, s.Flags)
	}
}
