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
)

// Trusted reports whether the sampler vouches for the cloud.
func (s *Snapshot) Trusted() bool {
	return !slices.ContainsFunc(s.Flags, func(f Flag) bool { return f != PriorConflict && f != AlphaUnresolved && f != Changed })
}

func (s *step) flags(snap *Snapshot, unresolved bool) (flags []Flag) {
	raise := func(f Flag, raised bool) {
		if raised {
			flags = append(flags, f)
		}
	}
	conflict := false
	for j, p := range s.cfg.Priors {
		conflict = conflict || conflicts(p, snap.Uncalibrated[j], snap.Weights)
	}
	raise(PoorMixing, s.cloud.Unmixed || !s.failed() && s.candidates.Threaten(s.w, &s.cloud, s.sampler.posterior()))
	raise(Moving, s.fold.Moving)
	raise(Unverified, s.faults.LostUntil > s.First)
	raise(Failed, s.failed())
	raise(PriorConflict, conflict)
	raise(AlphaUnresolved, unresolved)
	raise(Changed, s.mixesChange())
	return flags
}

// farTail is the prior probability beyond which a value is a surprise: 3.7 sds of a normal.
const farTail = 1e-4

// conflicts reports whether most of a parameter's posterior lies in a far tail of
// its prior. Next to a natural end of the support, a small tail alone is no
// conflict: a rate of 1e-6 is at ease under beta(1, 1).
func conflicts(p prior.Prior, values, weights []float64) bool {
	mean, _ := moments(values, weights)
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
