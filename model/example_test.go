package model_test

import (
	"context"
	"fmt"
	"log"

	"example.com/gibbs/model"
)

func Example() {
	set, err := model.New(model.Spec{
		Name: "signup", Loss: "bernoulli", Target: "joined", Trials: "visits", Key: []string{"page"},
		Alpha: 1, Priors: map[string]string{"p": "beta(1, 1)"},
	}, model.OnReject(func(r model.Rejection) { fmt.Println("row", r.Position, "is rejected:", r.Reason) }))
	if err != nil {
		log.Fatal(err)
	}
	defer set.Close()

	ctx := context.Background()
	if err := set.Ingest(ctx, model.Message{Data: []byte(`[
		{"page": "old", "visits": 5000, "joined": 500},
		{"page": "new", "visits": 5000},
		{"page": "new", "visits": 5000, "joined": 550}
	]`)}); err != nil {
		log.Fatal(err)
	}
	if err := set.Flush(ctx); err != nil {
		log.Fatal(err)
	}

	comparison, err := model.Ask[model.Comparison](ctx, set, model.Query{})
	if err != nil {
		log.Fatal(err)
	}
	for _, page := range comparison.Keys {
		fmt.Printf("%s: rate %.2f, probably best: %v\n", page.Key, page.Mean, page.ProbabilityBest > 0.9)
	}
	// Output:
	// row 2 is rejected: missing
	// new: rate 0.11, probably best: true
	// old: rate 0.10, probably best: false
}

func ExampleSpec_Check() {
	spec := model.Spec{Name: "latency", Loss: "quantile", Tau: 99, Target: "ms"}
	fmt.Println(spec.Check())
	// Output: tau: 99 is not between 0 and 1; the 99th percentile is 0.99
}
