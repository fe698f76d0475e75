package model

import (
	"cmp"
	"encoding/binary"
	"slices"
	"time"

	"example.com/gibbs/model/internal/schedule"
	"example.com/gibbs/particles"
)

// staleHalfLives is the silence after which a key is stale. Each of its rows then weighs under a thousandth.
const staleHalfLives = 10

// configureFading checks how rows lose their weight, and tells the sampler.
func (p *plan) configureFading() error {
	s, cfg := p.spec, &p.sampler
	windowed := s.Window != 0 || s.WindowRows != 0 || s.AutoWindow
	switch {
	case s.HalfLife < 0 || s.HalfLifeRows != 0 && !positive(s.HalfLifeRows):
		return badSetting("half_life", "it must be positive")
	case s.HalfLife != 0 && s.HalfLifeRows != 0:
		return badSetting("half_life", "set both in rows and in time")
	case s.Window < 0 || s.WindowRows < 0:
		return badSetting("window", "it must be positive")
	case s.Window != 0 && s.WindowRows != 0 || s.AutoWindow && (s.Window != 0 || s.WindowRows != 0):
		return badSetting("window", "set in more than one way")
	case windowed && (s.HalfLife != 0 || s.HalfLifeRows != 0):
		return badSetting("window", "set together with half_life; choose one")
	}
	cfg.HalfLife, cfg.Window = cmp.Or(s.HalfLife.Seconds(), s.HalfLifeRows), cmp.Or(s.Window.Seconds(), float64(s.WindowRows))
	cfg.AutoWindow, cfg.Timed, cfg.TrustTimes = s.AutoWindow, s.HalfLife > 0 || s.Window > 0 || s.AutoWindow, s.Time == ""
	p.Forgets = cfg.Forgets()
	return nil
}

// lengthOfTime returns the setting by which rows fade with time, and the age at which they have. That is 0 if they do not.
func (s *Spec) lengthOfTime() (setting string, faded float64) {
	if s.Window > 0 {
		return "window", s.Window.Seconds()
	}
	return "half_life", staleHalfLives * s.HalfLife.Seconds()
}

// stale reports whether all of a key's rows have faded. A stream's key is judged by how long it has been silent, so
// that rows from long ago can be replayed. Behind a backlog the present is the last message read. A file's key is
// judged against the latest of any key.
func (s *Set) stale(name string) bool {
	_, faded := s.spec.lengthOfTime()
	if faded == 0 {
		return false
	}
	k := s.keys.find(name)
	if k == nil {
		return false
	}
	if seen := k.seen.Load(); seen != 0 {
		return time.Duration(cmp.Or(s.keys.viewTime(), s.keys.lastStored.Load())-seen).Seconds() >= faded
	}
	k.view.mu.Lock()
	defer k.view.mu.Unlock()
	latest := s.latestClock.Load()
	return latest != nil && k.view.n > 0 && *latest-k.view.clock >= faded
}

// noteClock follows the keys' clocks. A key with one row has nothing to bear its time out. It needs v.mu.
func (s *Set) noteClock(v *view, snapshot *particles.Snapshot) {
	v.clock = snapshot.Clock
	for snapshot.Recent.Len() > 1 {
		if latest := s.latestClock.Load(); latest != nil && *latest >= v.clock || s.latestClock.CompareAndSwap(latest, new(v.clock)) {
			return
		}
	}
}

// A leap is a row that is dated more than the key's time to live after its latest. It ends the key only if the
// next row bears it out. Until then it counts for the old key, and is kept so that the new one can begin with it.
type leap struct {
	Time   float64         `json:"time"`
	Values []byte          `json:"values"`
	Origin schedule.Origin `json:"origin"`
}

// judgeLeap returns the key for the row after a leap. That row has this time, and ends the staged values. If the key
// is a new one, the leap's row is staged before it.
func (a *admission) judgeLeap(k *key, next float64, values []float64) (*key, []float64) {
	l, ttl := k.leap, a.keys.ttl.Seconds()
	row := make([]float64, a.plan.stride())
	if k.leap = nil; next-k.time <= ttl {
		return k, values
	}
	_, err := binary.Decode(l.Values, order, row)
	a.keys.retire(k)
	if err != nil {
		return nil, values
	}
	if k, err = a.keys.create(k.name, min(l.Time, next)); err != nil {
		return nil, values
	}
	a.stage.add(k, l.Origin)
	return k, slices.Insert(values, len(values)-len(row), row...)
}
