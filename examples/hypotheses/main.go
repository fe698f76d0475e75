// Hypotheses weighs three candidate error rates exactly, with no sampling.
package main

import (
	"context"
	"fmt"
	"log"

	"example.com/gibbs/particles"
	"example.com/gibbs/particles/loss"
)

func main() {
	ctx := context.Background()
	post, err := particles.New(particles.Config{
		Loss:  loss.Binomial(),
		Alpha: 1,
		Hypotheses: []particles.Hypothesis{
			{Theta: []float64{0.01}, Prior: 0.8},
			{Theta: []float64{0.02}, Prior: 0.1},
			{Theta: []float64{0.05}, Prior: 0.1},
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	// Rows are (errors, requests).
	if _, err := post.Observe(ctx, []float64{3, 100, 4, 200}); err != nil {
		log.Fatal(err)
	}
	snap, err := post.Snapshot(ctx)
	if err != nil {
		log.Fatal(err)
	}
	for i, rate := range snap.Theta[0] {
		fmt.Printf("P(rate = %.2f) = %.3f\n", rate, snap.Weights[i])
	}
}
