package monitor_test

import (
	"context"
	"fmt"
	"log"
	"math"
	"math/rand/v2"

	"github.com/prometheus/client_golang/prometheus"

	"example.com/gibbs/monitor"
	"example.com/gibbs/particles"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

// A median was deployed as 100, and the latencies' median is now 120.
func ExampleMonitor_Assess() {
	ctx, rng := context.Background(), rand.New(rand.NewPCG(1, 2))
	post, err := particles.New(particles.Config{
		Loss: loss.Quantile(0, 0.5), Priors: []prior.Prior{prior.Cauchy(0, 1000)}, Reference: []float64{100},
	})
	if err != nil {
		log.Fatal(err)
	}
	for range 2000 {
		if _, err := post.Observe(ctx, []float64{120 * math.Exp(rng.NormFloat64()/2)}); err != nil {
			log.Fatal(err)
		}
	}
	snap, err := post.Snapshot(ctx)
	if err != nil {
		log.Fatal(err)
	}

	mon, err := monitor.New(monitor.Config{})
	if err != nil {
		log.Fatal(err)
	}
	report := mon.Assess(snap)
	fmt.Println(report.Flags, report.Bounds[monitor.MeanDivergence].Certified)
	// Output: [reference_beaten] true
}

// The bounds need only a few numbers, which may come from any sampler.
func ExampleTerms() {
	terms := monitor.Terms{N: 1000, Alpha: 0.5, Rho: 0.5, T: -math.Log(0.05), KL: 3.5, Loss: 501, CentreLoss: 500, LowLoss: 500}
	fmt.Printf("mean divergence at most %.4f\n", terms.MeanDivergence())
	fmt.Printf("95%% of the mass within %.4f\n", terms.Radius(0.05))
	// Output:
	// mean divergence at most 0.0140
	// 95% of the mass within 0.0200
}

type oneModel monitor.ModelState

func (m oneModel) States() []monitor.ModelState { return []monitor.ModelState{monitor.ModelState(m)} }

func ExampleNewCollector() {
	registry := prometheus.NewRegistry()
	registry.MustRegister(monitor.NewCollector(oneModel{Name: "checkout", Observations: 42}))
	families, err := registry.Gather()
	if err != nil {
		log.Fatal(err)
	}
	for _, f := range families {
		if f.GetName() == "gibbs_observations_total" {
			fmt.Println(f.GetName(), f.GetMetric()[0].GetCounter().GetValue())
		}
	}
	// Output: gibbs_observations_total 42
}
