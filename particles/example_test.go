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
