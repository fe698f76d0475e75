package stream

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/internal/natstest"
	"example.com/gibbs/stream/internal/checkpoint"
	"example.com/gibbs/stream/internal/jet"
)

// newCluster returns three servers in one cluster, by name.
func newCluster(t *testing.T) map[string]*bench {
	nodes := map[string]*bench{}
	// A clustered server must name a route, even the first.
	nobody, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { nobody.Close() })
	seed := "nats://" + nobody.Addr().String()
	for i := range 3 {
		name := fmt.Sprint("node", i)
		nodes[name] = newBench(t, func(o *server.Options) {
			o.ServerName, o.Routes = name, server.RoutesFromStr(seed)
			o.Cluster = server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: server.RANDOM_PORT, NoAdvertise: true}
		})
		nodes[name].needsVersion("2.10.23")
		seed = "nats://" + nodes["node0"].node.routes
	}
	if outsideServer != "" && !natstest.Replicates(nodes["node0"].js) {
		for _, node := range nodes {
			node.stopServer()
		}
		return newCluster(t)
	}
	return nodes
}

func TestReplicasOutlastTheirLeader(t *testing.T) {
	t.Parallel()
	nodes, spec, cfg := newCluster(t), median("m"), quick
	cfg.Replicas = 3
	b := nodes["node0"]
	r := b.run(cfg, spec)
	b.publish("gibbs.obs.m", rows(1, 5000, 1))
	b.await("m", "", 5000)
	r.stop()
	for _, name := range []string{"KV_" + checkpoint.HeadBucket, checkpoint.StateStream, "GIBBS_OBS_m"} {
		if replicas := b.stream(name).CachedInfo().Config.Replicas; replicas != 3 {
			t.Errorf("%s has %d replicas", name, replicas)
		}
	}
	b.purgeInput()

	leader := b.stream(checkpoint.StateStream).CachedInfo().Cluster.Leader
	if leader == "node0" {
		b = nodes["node1"]
	}
	nodes[leader].stopServer()
	b.run(cfg, spec)
	writer := NewClient(b.js).NewWriter("gibbs.obs.m")
	b.must(writer.Write(t.Context(), rows(2, 5000, 1)))
	b.must(writer.Flush(t.Context()))
	if flags := b.expect(spec, rows(1, 5000, 1), rows(2, 5000, 1)); slices.Contains(flags, "input_gap") {
		t.Error(flags)
	}
}

func TestClusterLearnsEveryRowOfAPublisherThatOutrunsIt(t *testing.T) {
	t.Parallel()
	b, spec, cfg := newCluster(t)["node0"], median("m"), Config{Replicas: 3, InputBytes: 4 << 20, Lease: 2 * time.Second}
	b.run(cfg, spec).stop()
	writer, full, done := NewClient(b.js).NewWriter("gibbs.obs.m"), make(chan struct{}), make(chan error, 1)
	writer.OnFull = sync.OnceFunc(func() { close(full) })
	var sent [][]byte
	for i := range uint64(30) {
		sent = append(sent, append(rows(i, 10, 1), padded(200_000)...))
	}
	go func() {
		var err error
		for i := 0; i < len(sent) && err == nil; i++ {
			err = writer.Write(t.Context(), sent[i])
		}
		done <- errors.Join(err, writer.Flush(t.Context()))
	}()
	select {
	case <-full:
	case err := <-done:
		t.Fatal("the stream never filled: ", err)
	}
	b.run(cfg, spec)
	b.must(<-done)
	if flags := b.expect(spec, sent...); slices.Contains(flags, "input_gap") {
		t.Error(flags)
	}
}

func TestAnOutageIsNotCalledAFullBuffer(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	nc, err := nats.Connect(b.url(), nats.SetCustomDialer(b), nats.MaxReconnects(-1), nats.ReconnectBufSize(-1))
	b.must(err)
	defer nc.Close()
	b.stopServer()
	b.eventually(func() error { return unless(nc.IsReconnecting(), "still connected") })
	err = jet.Attempt(t.Context(), jet.RequestTimeout, func(context.Context) error { return nc.Publish("events", nil) })
	b.must(mentions(err, "not connected"))
	b.must(unless(jet.IsTransient(err), "%v is taken to last", err))
}

// A cluster lists a stream that another updater has just created, and for a moment denies that it exists.
func TestStartingOutlastsAStreamBeingCreated(t *testing.T) {
	t.Parallel()
	answers := []error{fmt.Errorf("stream GIBBS_OBS_m: %w", jetstream.ErrStreamNotFound), nil}
	err := patiently(t.Context(), func(context.Context) (err error) {
		err, answers = answers[0], answers[1:]
		return err
	})
	if err != nil {
		t.Error(err)
	}
}
