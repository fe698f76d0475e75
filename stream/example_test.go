package stream_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"log/slog"
	"os"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/model"
	"example.com/gibbs/stream"
)

// A service on the caller's own JetStream handle, and a client that feeds and asks it.
func Example() {
	js, disconnect := connect()
	defer disconnect()
	ctx, stop := context.WithCancel(context.Background())

	service, err := stream.New(js, stream.Config{Logger: slog.New(slog.DiscardHandler)}, model.Spec{
		Name: "signup", Loss: "bernoulli", Target: "joined", Alpha: 1, Priors: map[string]string{"p": "beta(1, 1)"},
	})
	check(err)
	stopped := make(chan error)
	go func() { stopped <- service.Run(ctx) }()
	for service.Ready() != nil {
		time.Sleep(10 * time.Millisecond)
	}

	client := stream.NewClient(js)
	subject, err := stream.Subject("signup", "", "blue")
	check(err)
	writer := client.NewWriter(subject)
	for i := range 1000 {
		check(writer.Write(ctx, fmt.Appendf(nil, `{"joined": %t}`, i%4 == 0)))
	}
	check(writer.Flush(ctx))

	var posterior model.Posterior
	for ; posterior.N < 1000; time.Sleep(10 * time.Millisecond) {
		if reply, err := client.Ask(ctx, "posterior", "signup", []byte(`{"key": "blue"}`)); err == nil {
			check(json.Unmarshal(reply, &posterior))
		}
	}
	fmt.Printf("n = %d, p = %.2f\n", posterior.N, posterior.Parameters[0].Mean)

	stop()
	check(<-stopped)
	// Output: n = 1000, p = 0.25
}

// connect starts a NATS server inside this process.
func connect() (js jetstream.JetStream, disconnect func()) {
	dir, err := os.MkdirTemp("", "example")
	check(err)
	node, err := server.NewServer(&server.Options{DontListen: true, NoSigs: true, JetStream: true, JetStreamMaxStore: 1 << 40, StoreDir: dir})
	check(err)
	node.Start()
	node.ReadyForConnections(time.Minute)
	nc, err := nats.Connect("", nats.InProcessServer(node), nats.MaxReconnects(-1))
	check(err)
	js, err = jetstream.New(nc)
	check(err)
	return js, func() {
		nc.Close()
		node.Shutdown()
		node.WaitForShutdown()
		os.RemoveAll(dir)
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
