package particles_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"

	"example.com/gibbs/particles"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

// The 90th percentile of the numbers 0 to 999, seen in a scrambled order.
func Example() {
	ctx := context.Background()
	post, err := particles.New(particles.Config{
		Loss:   loss.Quantile(0, 0.9),
		Priors: []prior.Prior{prior.Cauchy(0, 1000)},
		Alpha:  0.1,
	})
	if err != nil {
		log.Fatal(err)
	}
	for i := range 1000 {
		if _, err := post.Observe(ctx, []float64{float64(i * 617 % 1000)}); err != nil {
			log.Fatal(err)
		}
	}
	snap, err := post.Snapshot(ctx)
	if err != nil {
		log.Fatal(err)
	}
	p90 := snap.Summary(0)
	fmt.Printf("n = %d: %.3g ± %.1g, flags %v\n", snap.N, math.Ceil(p90.Mean), p90.SD, snap.Flags)
	// Output: n = 1000: 900 ± 3, flags []
}

func ExamplePosterior_Observe() {
	post, err := particles.New(particles.Config{Loss: loss.Bernoulli(), Priors: []prior.Prior{prior.Beta(1, 1)}})
	if err != nil {
		log.Fatal(err)
	}
	for rows := []float64{1, 0, math.NaN(), 1}; len(rows) > 0; {
		taken, err := post.Observe(context.Background(), rows)
		if errors.Is(err, particles.ErrBadRow) {
			fmt.Println("skipped:", err)
			taken++
		} else if err != nil {
			log.Fatal(err)
		}
		rows = rows[taken:]
	}
	fmt.Println(post.N(), "rows count")
	// Output:
	// skipped: outside the loss's domain: value 1 is NaN, want a finite number
	// 3 rows count
}

// A shop with two visits and no sale is drawn towards the others.
func ExampleTerm() {
	ctx := context.Background()
	post, err := particles.New(particles.Config{
		Loss:   loss.LogisticTrials(0),
		Priors: []prior.Prior{prior.Normal(0, 3)},
		Terms:  []particles.Term{{Name: "shop", Prior: prior.HalfNormal(1)}},
		Alpha:  1,
	})
	if err != nil {
		log.Fatal(err)
	}
	var rows []float64
	shops := []string{"north", "south", "east", "west", "new"}
	for i, sales := range [][]float64{{300, 1000}, {310, 1000}, {280, 1000}, {320, 1000}, {0, 2}} {
		rows = particles.AppendLevel(append(rows, sales...), shops[i])
	}
	if _, err := post.Observe(ctx, rows); err != nil {
		log.Fatal(err)
	}
	snap, err := post.Snapshot(ctx)
	if err != nil {
		log.Fatal(err)
	}
	rate, _ := snap.Fitted(nil, []string{"new"})
	fmt.Printf("the new shop sells to about %.1f of its visitors\n", particles.Summarize(rate, snap.Weights).Q50)
	// Output: the new shop sells to about 0.3 of its visitors
}
