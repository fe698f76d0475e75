package fold_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/fold"
	"example.com/gibbs/particles/internal/leaftest"
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/quadratic"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

const (
	rows = 2500
	sd   = 0.02 // Of the cloud: 1/√rows, about as wide as a posterior.
)

// squared is the loss of a straight line, which a quadratic fits exactly.
var squared = loss.Func(2, 2, func(theta, row []float64) float64 { return num.Square(row[0]-theta[0]-theta[1]*row[1]) / 2 })

// kinked has a kink at each row, sharp enough to matter across the cloud.
var kinked = loss.Func(1, 1, func(theta, row []float64) float64 { return 5 * math.Abs(row[0]-theta[0]) })

// ripples is nowhere near a quadratic.
var ripples = loss.Func(1, 1, func(theta, row []float64) float64 { return math.Sin(1000 * (row[0] - theta[0])) })

// A rig is a past that is folded about a normal cloud at the origin.
type rig struct {
	fold.State
	w   *work.Space
	at  fold.Site
	log *past.Log
}

// withFolded folds so many rows of standard normal values, and runs a test on them.
func withFolded(t *testing.T, l loss.Loss, n int, test func(*rig)) {
	t.Helper()
	leaftest.Run(t, func(w *work.Space, rng *rand.Rand) {
		o := leaftest.Objective(l, 0, false)
		cloud := leaftest.Cloud(rng, slices.Repeat([]prior.Prior{prior.Normal(0, sd)}, o.Facts.Parameters)...)
		r := &rig{w: w, at: fold.Site{Objective: o, Cloud: cloud, Alpha: 1, Rand: rng}}
		r.log = leaftest.Log(t, o, past.MemoryStore{}, leaftest.Normals(rng, n*o.Width))
		r.rebuild()
		test(r)
	})
}

func (r *rig) exact() *past.Logged { return leaftest.Whole(r.w, r.at.Objective, r.log) }

// rebuild tries a few times, as the sampler's reviews would: screening is random, and may miss a kink in a tail.
func (r *rig) rebuild() {
	for range 4 {
		if r.Rebuild(r.w, r.at, r.exact()); r.Folded() {
			return
		}
	}
}

// audit also corrects a surrogate that passes.
func (r *rig) audit() fold.Finding {
	found, correction := r.Audit(r.w, r.at, r.exact())
	if !found.Fails() {
		r.Correct(r.w, &correction, r.log.Len())
	}
	return found
}

func (r *rig) strayed() bool { return r.Strayed(r.w, r.at.Cloud, r.at.Alpha) }

// add logs new rows and folds them in.
func (r *rig) add(values []float64) {
	from := r.log.Len()
	r.log.Append(loss.Rows{Values: values, Stride: r.at.Objective.Width})
	block := r.Block(r.w, r.at, r.log.Since(from), 1)
	r.Merge(r.w, 1, &block)
}

// moveCloud stretches the cloud's first coordinate, and shifts it by so many sds.
func (r *rig) moveCloud(stretch, sds float64) {
	u := r.at.Cloud.U.Parameter(0)
	vec.Affine(u, u, stretch, sds*sd)
}

// trueError returns the mean and sd of the exact potential less the surrogate, at 256 particles.
func (r *rig) trueError() (bias, misfit float64) {
	u := r.at.Cloud.Thin(r.w, loss.Tile, 0.5)
	exact, folded := r.w.Take(u.N), r.w.Take(u.N)
	r.exact().Eval(r.w, exact, u)
	r.Potential(r.w, r.at.Objective).Eval(r.w, folded, u)
	floats.Sub(exact, folded)
	return stat.MeanStdDev(exact, nil)
}

func TestAQuadraticLossIsFoldedExactlyWhereverTheCloudGoes(t *testing.T) {
	withFolded(t, squared, rows, func(r *rig) {
		for range 3 {
			r.moveCloud(1.2, 10)
			r.add(leaftest.Normals(r.at.Rand, 2*300))
		}
		bias, misfit := r.trueError()
		if found := r.audit(); r.Kept.Len() > 0 || math.Hypot(bias, misfit) > 1e-6 || found.Misfit > 1e-6 {
			t.Errorf("%d rows are kept, the error is %g ± %g, and an audit finds %g", r.Kept.Len(), bias, misfit, found.Misfit)
		}
	})
}

func TestOnlyRowsWithAKinkInTheCloudAreKept(t *testing.T) {
	withFolded(t, kinked, rows, func(r *rig) {
		for i := range r.Kept.Len() {
			leaftest.Near(t, "a kept row", r.Kept.Row(i)[0], 0, 20*sd)
		}
		bias, misfit := r.trueError()
		if !r.Folded() || r.Kept.Len() == 0 || math.Hypot(bias, misfit) > 0.12 {
			t.Errorf("folded %v with %d rows kept, and the error is %g ± %g", r.Folded(), r.Kept.Len(), bias, misfit)
		}
	})
}

func TestAnAuditMeasuresAWrongCurvature(t *testing.T) {
	for misfit, fails := range map[float64]bool{0.01: false, 0.25: true} {
		withFolded(t, squared, rows, func(r *rig) {
			r.Quadratic.Terms[2] += misfit // That of z₀·z₁, whose sd is 1.
			before := r.Region
			found := r.audit()
			if found.Misfit < 0.6*misfit { // It may be far more, since the check points lie further out than the cloud.
				t.Errorf("misfit %v: the audit finds %v", misfit, found.Misfit)
			}
			if moved := r.Region != before; found.Fails() != fails || moved == fails {
				t.Errorf("misfit %v: fails %v, region moved %v", misfit, found.Fails(), moved)
			}
		})
	}
}

func TestAnAuditMeasuresASmallWrongSlopeAndMendsALargeOne(t *testing.T) {
	for slope, left := range map[float64]float64{0.03: 0.03, 0.25: 0, 10: 0} { // In nats per sd, so it is the true misfit.
		withFolded(t, squared, rows, func(r *rig) {
			r.Quadratic.Terms[quadratic.TermCount(2)-1] += slope
			found := r.audit()
			_, misfit := r.trueError()
			leaftest.Near(t, "misfit found", found.Misfit, 1.3*left, 0.7*left+1e-6) // The worst of several noisy estimates.
			leaftest.Near(t, "true misfit", misfit, left, 0.2*left+1e-6)
		})
	}
}

func TestADraftOfALongPastIsUnauditedAndMissesNoRow(t *testing.T) {
	const many = 8 * past.SegmentRows
	for name, row := range map[string][]float64{"ordinary": {0, 0}, "pulls hard": {1e6, 1}, "decides the slope": {0, 1e3}} {
		withFolded(t, squared, many, func(r *rig) {
			r.at.Alpha = float64(rows) / many // The cloud is then as wide as the posterior.
			r.log.Append(loss.Rows{Values: row, Stride: 2})
			if !r.Draft(r.w, r.at, r.exact()) || !r.Unaudited || !r.IsDraft() {
				t.Fatalf("%s: no draft, or it passes for audited", name)
			}
			if bias, misfit := r.trueError(); r.at.Alpha*math.Hypot(bias, misfit) > 0.2 {
				t.Errorf("%s: the draft's error is %g ± %g", name, r.at.Alpha*bias, r.at.Alpha*misfit)
			}
			if found := r.audit(); found.Fails() {
				r.rebuild()
			}
			if r.Unaudited || r.IsDraft() {
				t.Errorf("%s: still a draft after an audit", name)
			}
		})
	}
}

func TestADraftOfKinksHasTheirCurvatureFarAway(t *testing.T) {
	gentle := loss.Func(1, 1, func(theta, row []float64) float64 { return math.Abs(row[0] - theta[0]) })
	for name, draft := range map[string]func(*rig){
		"by a pass": func(r *rig) { r.Draft(r.w, r.at, r.exact()) },
		"by smoothing": func(r *rig) {
			block := r.Block(r.w, r.at, loss.Rows{Values: []float64{9}, Stride: 1}, 1)
			r.Smooth(r.w, r.at, &block)
		},
	} {
		withFolded(t, gentle, 4*rows, func(r *rig) {
			draft(r)
			u, v := r.w.Points(loss.Lanes, 1), r.w.Take(loss.Lanes)
			copy(u.Values, []float64{0.5, 0.6, 0.7}) // 30 sds away.
			r.Potential(r.w, r.at.Objective).Eval(r.w, v, u)
			// Σ|y − θ| curves by 2·n·density, and some 400 rows have their kink in the cloud.
			leaftest.Near(t, name+": curvature/expected", (v[0]-2*v[1]+v[2])/0.01/(2*4*rows/math.Sqrt(2*math.Pi)), 1, 0.3)
		})
	}
}

func TestFoldingIsHopelessOnlyIfNearlyAllRowsAreKeptAndDiffer(t *testing.T) {
	for _, c := range []struct {
		loss.Loss
		grain float64
		want  bool
	}{{ripples, 1e-9, true}, {ripples, 0.01, false}, {kinked, 1e-9, false}} {
		withFolded(t, c.Loss, fold.LeastRows, func(r *rig) {
			sample := loss.Rows{Values: leaftest.Normals(r.at.Rand, past.ReservoirRows), Stride: 1}
			for i, x := range sample.Values {
				sample.Values[i] = c.grain * math.Round(x/c.grain)
			}
			if got := fold.Hopeless(r.w, r.at, sample); got != c.want {
				t.Errorf("rows rounded to %g: hopeless is %v", c.grain, got)
			}
		})
	}
}

func TestAWrongLevelIsABiasAndNoMisfit(t *testing.T) {
	withFolded(t, squared, rows, func(r *rig) {
		r.Quadratic.Terms[0] += 7
		found := r.audit()
		if bias, _ := r.trueError(); found.Fails() || math.Abs(bias) > 1e-6 {
			t.Errorf("an audit finds a misfit of %g, and leaves a bias of %g", found.Misfit, bias)
		}
	})
}

func TestASurrogateFailsItsAuditFarAwayUntilItIsRebuilt(t *testing.T) {
	withFolded(t, kinked, rows, func(r *rig) {
		r.moveCloud(1, 50)
		if found := r.audit(); !r.strayed() || !found.Gross() {
			t.Errorf("strayed %v, and an audit finds %g", r.strayed(), found.Misfit)
		}
		r.rebuild()
		if _, misfit := r.trueError(); !r.Folded() || r.strayed() || misfit > 0.12 {
			t.Errorf("after a rebuild: strayed %v, with a misfit of %g", r.strayed(), misfit)
		}
	})
}

func TestACloudStraysByTravelOrByChangingSize(t *testing.T) {
	for _, c := range []struct {
		stretch, sds float64
		want         bool
	}{{1, 0, false}, {1, 2.5, false}, {1, -3.5, true}, {1.3, 0, false}, {1.6, 0, true}, {0.6, 0, false}, {0.4, 0, true}} {
		withFolded(t, squared, rows, func(r *rig) { // The first trust radius is 3 sds.
			if r.moveCloud(c.stretch, c.sds); r.strayed() != c.want {
				t.Errorf("%+v, with a radius of %v", c, r.Region.Radius)
			}
		})
	}
}

func TestThePenaltySparesTheCloudAndStopsFarPoints(t *testing.T) {
	withFolded(t, squared, rows, func(r *rig) {
		inside, outside := r.w.Zeros(r.at.Cloud.U.N), r.w.Zeros(loss.Lanes)
		r.Penalty().Subtract(r.w, inside, r.at.Cloud.U)
		far := smc.Whiten(r.w, r.at.Cloud).Colour(r.w, r.w.Repeat([]float64{0, r.Region.Boundary + 10}))
		r.Penalty().Subtract(r.w, outside, far)
		leaftest.Near(t, "penalty in the cloud", slices.Min(inside), 0, 0)
		leaftest.Near(t, "penalty 10 sds past the boundary", -outside[0], 100.0/2+10_000.0/200, 1e-6)
	})
}

func TestNothingIsFoldedIfNoQuadraticFitsOrRowsAreFew(t *testing.T) {
	for name, c := range map[string]struct {
		loss.Loss
		rows int
	}{"ripples": {ripples, fold.LeastRows}, "few rows": {squared, fold.LeastRows - 1}} {
		withFolded(t, c.Loss, c.rows, func(r *rig) {
			if r.Folded() || r.Penalty() != nil {
				t.Errorf("%s: folded, with a misfit of %g", name, r.Misfit)
			}
		})
	}
}

func TestACopyAndTheUndoLogTakeBackABlock(t *testing.T) {
	withFolded(t, kinked, rows, func(r *rig) {
		bias, misfit := r.trueError()
		residuals, before, log, mark := slices.Clone(r.Checks.Residuals), r.State, *r.log, r.w.Mark()
		r.Keep(r.w)
		undo := r.w.KeptSince(mark)
		r.moveCloud(2, 0)
		r.add(leaftest.Normals(r.at.Rand, 500))
		r.moveCloud(0.5, 0)
		r.State, *r.log = before, log
		undo.Restore()
		if b, m := r.trueError(); b != bias || m != misfit || !slices.Equal(r.Checks.Residuals, residuals) {
			t.Errorf("the error was %g ± %g, and is %g ± %g", bias, misfit, b, m)
		}
	})
}
