package particles

import (
	"slices"

	"example.com/gibbs/particles/prior"
)

// A Flag names something that makes a snapshot less than trustworthy.
type Flag string

// The sampler's flags.
const (
	PoorMixing      Flag = "poor_mixing"      // The moves did not mix, or a mode that the cloud lacks may hold mass.
	Moving          Flag = "moving"           // The cloud is travelling faster than audits can follow.
	Unverified      Flag = "unverified"       // Rows that a pass needed are lost.
	Failed          Flag = "failed"           // The posterior could not be sampled; this is the last good estimate.
	PriorConflict   Flag = "prior_conflict"   // The posterior sits in the far tail of a prior.
	AlphaUnresolved Flag = "alpha_unresolved" // The rows do not settle α: too few, too alike, or ruled by outliers.
	Changed         Flag = "changed"          // The posterior mixes rows from before and after a change.
	Approximate     Flag = "approximate"      // With terms, more rows needed their exact loss than there was room for.
)

// Trusted reports whether the sampler vouches for the cloud.
func (s *Snapshot) Trusted() bool {
	return !slices.ContainsFunc(s.Flags, func(f Flag) bool { return f != PriorConflict && f != AlphaUnresolved && f != Changed })
}

// A flagList holds flags in the order in which they were raised.
type flagList []Flag

func (l *flagList) raise(f Flag, raised bool) {
	if raised {
		*l = append(*l, f)
	}
}

func (s *step) flags(snap *Snapshot, unresolved bool) (flags flagList) {
	flags.raise(PoorMixing, s.cloud.Unmixed || !s.failed() && s.candidates.Threaten(s.w, &s.cloud, s.sampler.posterior()))
	flags.raise(Moving, s.fold.Moving)
	flags.raise(Unverified, s.faults.LostUntil > s.First)
	flags.raise(Failed, s.failed())
	flags.raise(PriorConflict, anyConflicts(s.cfg.Priors, snap.Uncalibrated, snap.Weights))
	flags.raise(AlphaUnresolved, unresolved)
	flags.raise(Changed, s.mixesChange())
	return flags
}

// anyConflicts reports whether any parameter conflicts with its prior.
func anyConflicts(priors []prior.Prior, theta [][]float64, weights []float64) bool {
	for j, p := range priors {
		if conflicts(p, theta[j], weights) {
			return true
		}
	}
	return false
}

// farTail is the prior probability beyond which a value is a surprise: 3.7 sds of a normal.
const farTail = 1e-4

// conflicts reports whether most of a parameter's posterior lies in a far tail of
// its prior. Next to a natural end of the support, a small tail alone is no
// conflict: a rate of 1e-6 is at ease under beta(1, 1).
func conflicts(p prior.Prior, values, weights []float64) bool {
	mean, _ := meanOf(values, weights)
	below := p.CDF(mean)
	if farTail <= below && below <= 1-farTail {
		return false
	}
	end, high := p.Support()
	if below > 0.5 {
		end = high
	}
	natural := end == 0 || end == 1
	return !natural || p.LogProb(mean) < p.LogProb(p.Quantile(0.5))-4
}
