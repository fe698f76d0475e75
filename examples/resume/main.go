// Resume saves a posterior halfway through a stream, restores it, and ends exactly
// where an uninterrupted run does.
package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"math/rand/v2"

	"example.com/gibbs/particles"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

func main() {
	ctx := context.Background()
	cfg := particles.Config{Loss: loss.Quantile(0, 0.99), Priors: []prior.Prior{prior.Cauchy(0, 1000)}}
	rng, latencies := rand.New(rand.NewPCG(1, 1)), make([]float64, 20_000)
	for i := range latencies {
		latencies[i] = 50 * rng.ExpFloat64()
	}

	first := must(particles.New(cfg))
	must(first.Observe(ctx, latencies[:10_000]))
	var saved bytes.Buffer
	if err := first.Save(&saved); err != nil {
		log.Fatal(err)
	}
	second := must(particles.Restore(ctx, &saved, cfg))

	must(first.Observe(ctx, latencies[10_000:]))
	must(second.Observe(ctx, latencies[10_000:]))
	fmt.Println("identical:", must(first.Snapshot(ctx)).Summary(0) == must(second.Snapshot(ctx)).Summary(0))
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
