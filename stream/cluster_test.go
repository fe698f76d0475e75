package stream

import (
	"fmt"
	"net"
	"slices"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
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
		seed = "nats://" + nodes["node0"].server.ClusterAddr().String()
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
	for _, name := range []string{"KV_" + headBucket, stateStream, "GIBBS_OBS_m"} {
		if replicas := b.stream(name).CachedInfo().Config.Replicas; replicas != 3 {
			t.Errorf("%s has %d replicas", name, replicas)
		}
	}
	b.purgeInput()

	leader := b.stream(stateStream).CachedInfo().Cluster.Leader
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
