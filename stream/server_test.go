package stream

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"example.com/gibbs/internal/natstest"
)

// outsideServer names a nats-server program to test against, in place of the version in go.mod.
var outsideServer = natstest.Program()

// A node is a running NATS server, with the addresses of its listeners.
type node struct {
	clients, routes, leaves string
	stop                    func()
}

// configText renders the options that tests change, as every version of the server reads them.
func configText(o *server.Options) string {
	text := "listen: \"127.0.0.1:-1\"\n"
	if o.ServerName != "" {
		text += fmt.Sprintf("server_name: %q\n", o.ServerName)
	}
	if o.MaxPayload > 0 {
		text += fmt.Sprintf("max_payload: %d\n", o.MaxPayload)
	}
	if o.JetStream {
		text += fmt.Sprintf("jetstream {store_dir: %q, max_file_store: %d, domain: %q, limits {max_request_batch: %d}}\n",
			o.StoreDir, o.JetStreamMaxStore, o.JetStreamDomain, o.JetStreamLimits.MaxRequestBatch)
	}
	if o.Cluster.Name != "" {
		text += fmt.Sprintf("cluster {name: %q, listen: \"127.0.0.1:-1\", no_advertise: true, routes: [%q]}\n", o.Cluster.Name, o.Routes[0])
	}
	return text
}

// startInProcess runs the version of the server that is in go.mod.
func (b *bench) startInProcess() node {
	options := b.options.Clone()
	if b.config != "" {
		// The error may hold only warnings, of forms that older servers need.
		err := options.ProcessConfigString(b.config)
		if report, ok := err.(interface{ Errors() []error }); !ok || len(report.Errors()) > 0 { //nolint:errorlint // It is never wrapped.
			b.must(err)
		}
	}
	s, err := server.NewServer(options)
	b.must(err)
	s.Start()
	if !s.ReadyForConnections(time.Minute) {
		b.Fatal("the server did not start")
	}
	vars, err := s.Varz(nil)
	b.must(err)
	return node{s.Addr().String(), s.ClusterAddr().String(), fmt.Sprint("127.0.0.1:", vars.LeafNode.Port), func() {
		s.Shutdown()
		s.WaitForShutdown()
	}}
}

// startOutside runs outsideServer as a process.
func (b *bench) startOutside() node {
	path := filepath.Join(b.TempDir(), "nats.conf")
	b.must(os.WriteFile(path, []byte(configText(&b.options)+b.config), 0o600))
	var log logBuffer
	process := exec.Command(outsideServer, "--config", path)
	process.Stderr = &log
	b.must(process.Start())
	stop := func() {
		_ = process.Process.Signal(os.Interrupt) // These fail if it has stopped already.
		_ = process.Wait()
	}
	b.Cleanup(stop)
	address := func(kind string) (found string) {
		b.eventually(func() error {
			match := regexp.MustCompile(`Listening for ` + kind + ` connections on (\S+)\n`).FindStringSubmatch(log.text())
			if match == nil {
				return fmt.Errorf("the server takes no %s connections:\n%s", kind, log.text())
			}
			found = match[1]
			return nil
		})
		return found
	}
	started := node{clients: address("client"), stop: stop}
	if b.options.Cluster.Name != "" {
		started.routes = address("route")
	}
	if strings.Contains(b.config, leafListener) {
		started.leaves = address("leafnode")
	}
	return started
}

// leafListener is the config that lets leaf nodes connect.
const leafListener = `leafnodes {listen: "127.0.0.1:-1"}`
