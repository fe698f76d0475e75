package model

import "example.com/gibbs/model/internal/schedule"

// DefaultMemory is the memory for a model, in bytes, without [WithMemory].
const DefaultMemory = 160 << 20

// KeyMemory is about what each key holds even when its posterior is on disk, in bytes.
const KeyMemory = 1100

// LeastMemory returns the bytes that a [Set] of the model needs, whatever [WithMemory]
// says: enough to work on two keys at once. It allocates none of them.
func (s Spec) LeastMemory() (int64, error) {
	p, err := newPlan(s)
	if err != nil {
		return 0, err
	}
	return schedule.MinWorkers * p.workerMemory(), nil
}

// mayBeLight reports whether a key's posterior can be [particles.Posterior.Light].
func (p *plan) mayBeLight() bool { return len(p.Parameters) == 1 }

// workerMemory is the most that work on one key needs: its posterior, the sampler's
// working memory, and two copies, which are its view and a saved state.
func (p *plan) workerMemory() int64 { return 3*p.footprint.Resident + p.footprint.Working }
