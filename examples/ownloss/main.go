// Ownloss fits a decay curve with a loss and a prior written in Go. One reading in
// twenty is garbage, which the loss shrugs off.
package main

import (
	"context"
	"fmt"
	"log"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/stat/distuv"

	"example.com/gibbs/particles"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

// miss is the absolute error of height·exp(−rate·t) on a row (t, y).
func miss(theta, row []float64) float64 {
	height, rate, t, y := theta[0], theta[1], row[0], row[1]
	return math.Abs(y - height*math.Exp(-rate*t))
}

func main() {
	ctx := context.Background()
	post, err := particles.New(particles.Config{
		Loss: loss.Func(2, 2, miss),
		Priors: []prior.Prior{
			prior.HalfNormal(10),
			prior.New(distuv.Weibull{K: 1.5, Lambda: 1}, 0, math.Inf(1)),
		},
	})
	if err != nil {
		log.Fatal(err)
	}

	rng := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		t := 5 * rng.Float64()
		y := 3*math.Exp(-0.7*t) + 0.02*rng.NormFloat64()
		if rng.IntN(20) == 0 {
			y = 100 * rng.NormFloat64()
		}
		if _, err := post.Observe(ctx, []float64{t, y}); err != nil {
			log.Fatal(err)
		}
	}

	snap, err := post.Snapshot(ctx)
	if err != nil {
		log.Fatal(err)
	}
	mean := snap.Mean()
	fmt.Printf("after %d rows: height %.1f, rate %.1f, flags %v\n", snap.N, mean[0], mean[1], snap.Flags)
}
