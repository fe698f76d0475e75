// Package stream runs models on NATS JetStream: it reads their rows exactly once,
// checkpoints their state, spreads their partitions over however many processes
// run them, and answers queries.
//
//	svc, err := stream.New(js, stream.Config{}, specs...)
//	registry.MustRegister(svc)
//	err = svc.Run(ctx)
//
// JetStream is the only infrastructure. Each partition of a model has a head in a
// key-value bucket, which is both its lease and its commit record. The owner reads
// the input stream from the head's position, writes changed states as blobs under
// names that are never reused, and commits by a compare-and-swap of the head. A
// process that has lost its lease therefore cannot commit, and whoever follows it
// replays the input from the last commit to the very same state.
//
// A [Client] publishes rows and asks queries, from any process.
package stream
