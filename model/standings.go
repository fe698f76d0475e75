package model

import (
	"context"
	"errors"
	"slices"
	"time"

	"example.com/gibbs/internal/wire"
)

const (
	standingsRest = 50 * time.Millisecond
	peersTimeout  = 10 * time.Second
	// fewBaselines is the most that are fetched between two updates of the standings. A key that is asked for goes ahead of others.
	fewBaselines = 16
)

// A chore is work that is repeated as the keys change, within a share of a core.
type chore struct {
	share  time.Duration // It takes at most one part in this, after a burst.
	period time.Duration // The longest rest if there are other partitions, whose changes cannot be seen from here.

	revision     int64
	keys         int
	last, paidAt time.Time
}

// attend does a chore if it is due.
func (s *Set) attend(c *chore, work func()) {
	const burst, longestRest = time.Second, time.Minute
	start, revision, keys := time.Now(), s.revision.Load(), len(s.keys.list())
	othersDue := s.isOneOfSeveral() && start.Sub(c.last) >= c.period
	if c.paidAt.Sub(start) > burst || revision == c.revision && keys == c.keys && !othersDue {
		return
	}
	work()
	c.revision, c.keys, c.last = revision, keys, start
	c.paidAt = start.Add(max(c.paidAt.Sub(start), 0) + min(c.share*time.Since(start), longestRest))
}

// keepStandings keeps the exported comparison current. Verdicts cost far less, and are announced, so they are renewed in between.
func (s *Set) keepStandings() {
	ranking, judging := &chore{share: 20, period: time.Second, revision: -1}, &chore{share: 10, period: 200 * time.Millisecond}
	var foreign []string // The keys of other partitions, when they were last reached.
	reached := false
	for tick := 1; ; tick++ {
		select {
		case <-s.life.Done():
			return
		case <-time.After(standingsRest):
		}
		if tick%2 == 0 {
			s.attend(ranking, func() {
				if keys, ok := s.updateStandings(s.life); ok {
					foreign, reached = keys, true
				}
			})
		}
		if reached && s.Compare.Baseline != "" {
			s.attend(judging, func() { s.updateVerdicts(s.life, foreign) })
		}
	}
}

// isOneOfSeveral reports whether other partitions hold the rest of the keys.
func (s *Set) isOneOfSeveral() bool { return s.options.partition >= 0 && s.Partitions > 1 }

// updateStandings updates the verdicts, and the standings of the exported keys. It returns the keys of other
// partitions, and whether any keys were compared. It withdraws the standings if any partition cannot be reached.
func (s *Set) updateStandings(ctx context.Context) (foreign []string, ok bool) {
	s.ranking.Lock()
	defer s.ranking.Unlock()
	var standings []wire.Standing
	defer func() { s.standings.Store(&standings) }()
	if s.Compare.Category != "" {
		standings = s.levelStandings(ctx)
		return nil, false
	}
	gather := s.ownMarginals(ctx)
	if s.isOneOfSeveral() {
		if s.options.peers == nil {
			return nil, false
		}
		ctx, cancel := context.WithTimeout(ctx, peersTimeout)
		defer cancel()
		gather = func(q Query) ([]*marginal, error) { return s.mergeMarginals(ctx, q, s.options.peers) }
	}
	spec, groups := s.judgeKeys(gather)
	exported := map[string]bool{}
	for _, k := range s.exported() {
		exported[k.name] = true
	}
	for _, g := range groups {
		for _, c := range g.rank(spec) {
			if !s.keys.owns(c.Key) {
				foreign = append(foreign, c.Key)
			} else if exported[c.Key] {
				c = g.setAgainstBaseline(c, spec)
				standings = append(standings, wire.Standing{
					Key: c.Key, Group: c.Group, ProbabilityBest: c.ProbabilityBest, ExpectedRegret: c.ExpectedRegret,
					Lift: c.Lift, Always: c.Always, Verdict: c.Verdict,
				})
			}
		}
	}
	return foreign, len(groups) > 0
}

// judgeKeys gives this Set's keys their verdicts, and announces those that are new. It returns no groups if it cannot gather the keys.
func (s *Set) judgeKeys(gather gatherer) (CompareSpec, []*group) {
	spec, groups, _ := s.gatherGroups(Query{}, gather)
	for _, g := range groups {
		for _, m := range g.members {
			if k := s.keys.find(m.Key); k != nil {
				k.judged.Store(g.judgement(m, spec))
				s.review(k.name)
			}
		}
	}
	return spec, groups
}

// updateVerdicts judges this Set's keys as they are now. Of other partitions it asks only for the baselines:
// their other keys are just counted, so their names will do.
func (s *Set) updateVerdicts(ctx context.Context, foreign []string) {
	s.ranking.Lock()
	defer s.ranking.Unlock()
	ctx, cancel := context.WithTimeout(ctx, peersTimeout)
	defer cancel()
	s.judgeKeys(func(q Query) ([]*marginal, error) {
		all, err := s.marginals(ctx, q, 0)
		if err != nil || !s.isOneOfSeveral() {
			return all, err
		}
		baselines, err := s.foreignBaselines(ctx, q, all)
		all = append(all, baselines...)
		for _, name := range foreign {
			if !slices.ContainsFunc(baselines, func(b *marginal) bool { return b.Key == name }) {
				all = append(all, &marginal{Heading: Heading{Key: name}})
			}
		}
		return all, err
	})
}

var errManyBaselines = errors.New("too many baselines to fetch")

// foreignBaselines fetches those of some keys' baselines that other partitions have rows for.
func (s *Set) foreignBaselines(ctx context.Context, q Query, keys []*marginal) ([]*marginal, error) {
	grouping, needed := s.grouping(), map[int]bool{}
	for _, m := range keys {
		if name := grouping.sibling(m.Key, s.Compare.Baseline); !s.keys.owns(name) {
			if q.Keys, needed[s.PartitionOf(name)] = appendNew(q.Keys, name), true; len(q.Keys) > fewBaselines {
				return nil, errManyBaselines
			}
		}
	}
	found, err := s.mergeMarginals(ctx, q, func(ctx context.Context, partition int, q Query) ([]byte, error) {
		if !needed[partition] {
			return []byte("[]"), nil
		}
		return s.options.peers(ctx, partition, q)
	})
	return slices.DeleteFunc(found, func(m *marginal) bool { return m.N == 0 }), err
}
