package model

import (
	"context"
	"time"

	"example.com/gibbs/internal/wire"
)

const (
	standingsRest   = 100 * time.Millisecond
	standingsPeriod = time.Second // With other partitions, whose changes cannot be seen from here.
	peersTimeout    = 10 * time.Second
)

// keepStandings keeps the exported comparison current, within a twentieth of a core.
func (s *Set) keepStandings() {
	ranked, exported, last := int64(-1), 0, time.Time{}
	for rest := standingsRest; ; {
		select {
		case <-s.life.Done():
			return
		case <-time.After(rest):
		}
		start, revision, keys := time.Now(), s.revision.Load(), len(s.keys.list())
		othersDue := s.isOneOfSeveral() && start.Sub(last) >= standingsPeriod
		if rest = standingsRest; revision == ranked && keys == exported && !othersDue {
			continue
		}
		s.updateStandings(s.life)
		ranked, exported, last, rest = revision, keys, start, max(rest, min(20*time.Since(start), time.Minute))
	}
}

// isOneOfSeveral reports whether other partitions hold the rest of the keys.
func (s *Set) isOneOfSeveral() bool { return s.options.partition >= 0 && s.Partitions > 1 }

// updateStandings updates the standings of the exported keys. It withdraws them if any partition cannot be reached.
func (s *Set) updateStandings(ctx context.Context) {
	s.ranking.Lock()
	defer s.ranking.Unlock()
	var standings []wire.Standing
	defer func() { s.standings.Store(&standings) }()
	if s.Compare != nil && s.Compare.Category != "" {
		standings = s.levelStandings(ctx)
		return
	}
	gather := s.ownMarginals(ctx)
	if s.isOneOfSeveral() {
		if s.options.peers == nil {
			return
		}
		ctx, cancel := context.WithTimeout(ctx, peersTimeout)
		defer cancel()
		gather = func(q Query) ([]*marginal, error) { return s.mergeMarginals(ctx, q, s.options.peers) }
	}
	spec, groups, err := s.gatherGroups(Query{}, gather)
	if err != nil {
		return
	}
	for _, g := range groups {
		for _, m := range g.members {
			if k := s.keys.find(m.Key); k != nil {
				k.judged.Store(g.judgement(m, spec))
				s.review(k.name)
			}
		}
	}
	exported := map[string]bool{}
	for _, k := range s.exported() {
		exported[k.name] = true
	}
	for _, g := range groups {
		for _, c := range g.rank(spec) {
			if exported[c.Key] {
				c = g.setAgainstBaseline(c, spec)
				standings = append(standings, wire.Standing{
					Key: c.Key, Group: c.Group, ProbabilityBest: c.ProbabilityBest, ExpectedRegret: c.ExpectedRegret,
					Lift: c.Lift, Always: c.Always, Verdict: c.Verdict,
				})
			}
		}
	}
}
