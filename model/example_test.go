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

func ExampleOnEvent() {
	set, err := model.New(model.Spec{
		Name: "errors", Loss: "bernoulli", Target: "failed", Trials: "requests", Alpha: 1,
		Priors: map[string]string{"p": "beta(1, 1)"}, Watch: map[string]string{"high": "p > 0.01"},
	}, model.OnEvent(func(e model.Event) {
		if e.Kind == model.WatchEvent {
			fmt.Println(e.Key, e.Name, e.State, "after", e.N, "requests")
		}
	}))
	if err != nil {
		log.Fatal(err)
	}
	defer set.Close()

	ctx := context.Background()
	for _, row := range []string{`{"requests": 1000, "failed": 30}`, `{"requests": 9000, "failed": 10}`} {
		if err := set.Ingest(ctx, model.Message{Key: "eu", Data: []byte(row)}); err != nil {
			log.Fatal(err)
		}
		if err := set.Flush(ctx); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// eu high holds after 1000 requests
	// eu high cleared after 10000 requests
}
