package concentration

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/loss"
)

// With clusters, the independent unit is a cluster's summed loss, and d is the sum of the
// clusters' divergences over the number of rows. The bounds' event then holds at each single
// n, provided that which rows arrive does not depend on their values. It is no martingale,
// since clusters stay open.

// clustersOf lists the rows of each cluster, or returns nil if the model has none. Each cluster
// takes the place of a random one of its rows, so that the order says nothing about its size.
func (a *assessment) clustersOf(rows loss.Rows) (clusters [][]int) {
	if !a.Config.Clustered {
		return nil
	}
	column, index := a.loss.fields, map[float64]int{}
	if a.loss.weighted {
		column++
	}
	for i := range rows.Len() {
		name := rows.Row(i)[column]
		if _, seen := index[name]; !seen {
			index[name], clusters = len(clusters), append(clusters, nil)
		}
		clusters[index[name]] = append(clusters[index[name]], i)
	}
	rng := fixedRandom()
	for _, members := range clusters {
		i := rng.IntN(len(members))
		members[0], members[i] = members[i], members[0]
	}
	slices.SortFunc(clusters, func(a, b []int) int { return cmp.Compare(a[0], b[0]) })
	return clusters
}

// units returns the number of a stretch's independent units: its clusters, or else its rows.
func (s stretch) units() int {
	if s.clusters == nil {
		return s.rows.Len()
	}
	return len(s.clusters)
}

// unitScores returns the scores of those units.
func (s stretch) unitScores() series {
	if s.clusters == nil {
		return s.scores
	}
	sums := make(series, len(s.scores))
	for j, x := range s.scores {
		sums[j] = make([]float64, len(s.clusters))
		for c, members := range s.clusters {
			for _, i := range members {
				sums[j][c] += x[i]
			}
		}
	}
	return sums
}

// A designEffect is the factor by which clusters raise the variance of the summed slopes of the
// loss, over that of independent observations (Kish 1965). It is 1 without clusters.
type designEffect struct{ mean, worst float64 } // Over the directions in θ.

// designEffect compares the sampler's sandwich, whose batches hold whole clusters and cover
// every row, with the sandwich of single observations.
func (a *assessment) designEffect(sample stretch, singles series) designEffect {
	switch {
	case !a.Config.Clustered:
		return designEffect{1, 1}
	case a.Sandwich == nil || a.whitening == nil:
		return a.sampledDesignEffect(sample, singles)
	}
	ratios, k := a.Sandwich.Ratios, float64(a.facts.Parameters)
	ofSingles := a.Alpha * a.Alpha * a.squaredWeight() * mat.Trace(a.whitening.scores) / k
	mean := floats.Sum(ratios) / k
	if !num.Finite(mean/ofSingles) || mean == 0 {
		return designEffect{1, 1}
	}
	worst := mean * beyondNoise(floats.Max(ratios)/mean, 1+math.Sqrt((k-1)/a.Sandwich.Units))
	return designEffect{max(1, mean/ofSingles), max(1, worst/ofSingles)}
}

// sampledDesignEffect serves where there is no sandwich. It goes by the pairs of sampled rows that
// share a cluster. Such pairs are rarer in the sample than in the stream, by the share of the rows that are sampled.
func (a *assessment) sampledDesignEffect(sample stretch, singles series) designEffect {
	effect := designEffect{1, 1}
	observations, variances := sample.observations(), singles.covariance(a.shares)
	var weight, squaredWeight, total, pooled float64
	for i, size := range sample.sizes {
		w := sample.rows.Weight(i)
		weight, squaredWeight = weight+w*size, squaredWeight+w*w*size
	}
	for j, x := range sample.slopes {
		var mean, own, pairs float64
		for i := range x {
			mean += sample.rows.Weight(i) * x[i] / weight
		}
		for _, members := range sample.clusters {
			var sum float64
			for _, i := range members {
				term := sample.rows.Weight(i) * (x[i] - mean*sample.sizes[i])
				own, pairs, sum = own+term*term, pairs+2*term*sum, sum+term
			}
		}
		variance := (own + pairs*max(1, a.Weight/observations)) / squaredWeight
		total, pooled = total+variance, pooled+variances.At(j, j)
		if ratio := variance / variances.At(j, j); ratio > effect.worst && !math.IsInf(ratio, 0) {
			effect.worst = ratio
		}
	}
	if ratio := total / pooled; ratio > 1 {
		effect.mean = min(ratio, effect.worst)
	}
	return effect
}
