package broker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A rig is a broker on a folder, with a client and a stream that holds the subject "rows".
type rig struct {
	*Broker
	js     jetstream.JetStream
	stream jetstream.Stream
	dir    string // The stream's.
	stop   func()
}

func startRig(t testing.TB, path string, cfg Config) *rig {
	folder, err := Lock(path)
	must(t, err)
	cfg.Logger = slog.New(slog.DiscardHandler)
	r := &rig{dir: filepath.Join(streamsDir(path), "ROWS")}
	r.Broker, err = Start(folder, cfg)
	must(t, err)
	r.stop = sync.OnceFunc(func() {
		r.Close()
		must(t, folder.Close())
	})
	t.Cleanup(r.stop)
	r.js = r.connect(t)
	r.stream, err = r.js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "ROWS", Subjects: []string{"rows"}})
	must(t, err)
	return r
}

func (r *rig) connect(t testing.TB) jetstream.JetStream {
	options := []nats.Option{nats.NoReconnect()}
	if r.URL == "" {
		options = append(options, nats.InProcessServer(r))
	}
	nc, err := nats.Connect(r.URL, options...)
	must(t, err)
	t.Cleanup(nc.Close)
	js, err := jetstream.New(nc, jetstream.WithDefaultTimeout(time.Minute))
	must(t, err)
	return js
}

func (r *rig) publish(t testing.TB, messages, size int) {
	for range messages {
		_, err := r.js.Publish(t.Context(), "rows", make([]byte, size))
		must(t, err)
	}
}

// crash stops the broker, and leaves its folder as a process that was killed would.
func (r *rig) crash() {
	r.server.Shutdown()
	r.server.WaitForShutdown()
	r.gate.close()
	close(r.syncer.wanted)
	<-r.syncer.ended
	r.syncer = nil
	r.stop()
}

// A disk records how much of each file has been synced, and which names each directory then had.
type disk struct {
	mu      sync.Mutex
	files   []os.FileInfo
	entries map[string]bool // By path.
	failure error
}

func watchDisk(t *testing.T) *disk {
	if !canShareSyncs(lockedFolder(t)) {
		t.Skip("syncs cannot be shared here")
	}
	d := &disk{entries: map[string]bool{}}
	syncOpened = func(file *os.File) error {
		info, err := file.Stat()
		names, _ := file.Readdirnames(0)
		d.mu.Lock()
		defer d.mu.Unlock()
		d.files = append(d.files, info)
		for _, name := range names {
			d.entries[filepath.Join(file.Name(), name)] = true
		}
		return errors.Join(err, d.failure)
	}
	t.Cleanup(func() { syncOpened = (*os.File).Sync })
	return d
}

func lockedFolder(t *testing.T) string {
	folder, err := Lock(t.TempDir())
	must(t, err)
	must(t, folder.Close())
	return folder.path
}

// requireSynced requires that a power cut would spare all of a stream's files, and the way to them from root.
func (d *disk) requireSynced(t *testing.T, root, dir string) (blocks int) {
	t.Helper()
	d.mu.Lock()
	defer d.mu.Unlock()
	paths, err := filepath.Glob(filepath.Join(dir, "msgs", "*.blk"))
	must(t, err)
	for _, path := range append(paths, filepath.Join(dir, "meta.inf"), filepath.Join(dir, "meta.sum")) {
		info, err := os.Stat(path)
		must(t, err)
		synced := int64(-1)
		for _, file := range d.files {
			if os.SameFile(file, info) {
				synced = file.Size()
			}
		}
		if synced != info.Size() {
			t.Fatalf("%s has %d bytes, of which %d are synced", path, info.Size(), synced)
		}
		for ; path != root; path = filepath.Dir(path) {
			if !d.entries[path] {
				t.Fatalf("the name %s is not synced", path)
			}
		}
	}
	return len(paths)
}

func TestWhatIsAcknowledgedIsOnDisk(t *testing.T) {
	for name, listen := range map[string]string{"over TCP": "127.0.0.1:0", "in process": ""} {
		t.Run(name, func(t *testing.T) {
			d, root := watchDisk(t), t.TempDir()
			r := startRig(t, root, Config{Listen: listen})
			blocks := 0
			for range 40 {
				r.publish(t, 1, 500_000)
				blocks = d.requireSynced(t, root, r.dir)
			}
			if blocks < 3 {
				t.Fatalf("only %d blocks were written", blocks)
			}

			// This removes the first block, and has the server replace the second.
			must(t, r.stream.Purge(t.Context(), jetstream.WithPurgeSequence(30)))
			blocks = d.requireSynced(t, root, r.dir)
			if spares, _ := filepath.Glob(spare(r.dir, "*.blk")); len(spares) != blocks {
				t.Errorf("%d blocks have the spares %v", blocks, spares)
			}
			must(t, r.stream.Purge(t.Context()))
			r.publish(t, 1, 10)
			d.requireSynced(t, root, r.dir)

			cfg := r.stream.CachedInfo().Config
			must(t, r.js.DeleteStream(t.Context(), cfg.Name))
			_, err := r.js.CreateStream(t.Context(), cfg)
			must(t, err)
			r.publish(t, 1, 10)
			d.requireSynced(t, root, r.dir)

			r.stop()
			if _, err := os.Stat(spare(r.dir, "")); err == nil {
				t.Error("the spares outlast a clean stop, and would double the size of a backup")
			}
		})
	}
}

func TestAFailedSyncIsNeverAcknowledged(t *testing.T) {
	d := watchDisk(t)
	r := startRig(t, t.TempDir(), Config{})
	d.mu.Lock()
	d.failure = errors.New("input/output error")
	d.mu.Unlock()
	if _, err := r.js.Conn().Request("rows", []byte("1"), time.Minute); !errors.Is(err, nats.ErrConnectionClosed) {
		t.Errorf("publishing gave %v, and not a closed connection", err)
	}
	d.mu.Lock()
	d.failure = nil
	d.mu.Unlock()
	if err := r.Watch(t.Context(), nil); err == nil || !strings.Contains(err.Error(), "input/output error") {
		t.Errorf("Watch returned %v", err)
	}
}

func TestAFileThatAPowerCutEmptiedAsItWasReplacedComesBack(t *testing.T) {
	watchDisk(t)
	for _, name := range []string{"1.blk", "meta.inf", "meta.sum"} {
		root := t.TempDir()
		r := startRig(t, root, Config{})
		r.publish(t, 10, 100)
		r.crash()
		empty := filepath.Join(root, "empty")
		must(t, os.WriteFile(empty, nil, 0o600))
		must(t, os.Rename(empty, original(r.dir, name)))

		created := r.stream.CachedInfo().Created
		if info := startRig(t, root, Config{}).stream.CachedInfo(); info.State.Msgs != 10 || !info.Created.Equal(created) {
			t.Errorf("with %s emptied, the stream has %d messages of 10, and dates from %s, not %s", name, info.State.Msgs, info.Created, created)
		}
	}
}

func TestDroppedMessagesAreReported(t *testing.T) {
	queuedMessages = 1
	defer func() { queuedMessages = 0 }()
	r := startRig(t, t.TempDir(), Config{Listen: "127.0.0.1:0"})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	var flood sync.WaitGroup
	defer flood.Wait()
	defer cancel()
	flood.Go(func() {
		for ctx.Err() == nil && r.js.Conn().Publish("rows", nil) == nil {
		}
	})
	var dropped string
	must(t, r.Watch(ctx, func(stream string) {
		dropped = stream
		cancel()
	}))
	if dropped != "ROWS" {
		t.Errorf("the drops were in stream %q", dropped)
	}
}

// BenchmarkAcknowledgements publishes one row a message, from goroutines that each wait for every
// acknowledgement, and from a few that keep many messages on their way.
func BenchmarkAcknowledgements(b *testing.B) {
	const connections = 8
	for _, sync := range []Sync{SyncShared, SyncSecond, SyncAlways} {
		for _, load := range []struct{ publishers, ahead int }{{1, 1}, {64, 1}, {512, 1}, {connections, 500}} {
			b.Run(fmt.Sprintf("%s/%dx%d", sync, load.publishers, load.ahead), func(b *testing.B) {
				r := startRig(b, b.TempDir(), Config{Listen: "127.0.0.1:0", Sync: sync})
				var clients []jetstream.JetStream
				for range connections {
					clients = append(clients, r.connect(b))
				}
				b.ResetTimer()
				publishConcurrently(b, clients, load.publishers, load.ahead)
				b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "acks/s")
			})
		}
	}
}

func publishConcurrently(b *testing.B, clients []jetstream.JetStream, publishers, ahead int) {
	row := []byte(`{"key": "checkout", "latency": 123.456, "region": "eu-west", "status": 200}`)
	var sent atomic.Int64
	var all sync.WaitGroup
	for i := range publishers {
		all.Go(func() {
			var pending []jetstream.PubAckFuture
			for more := true; more || len(pending) > 0; {
				if more = more && sent.Add(1) <= int64(b.N); more {
					ack, err := clients[i%len(clients)].PublishAsync("rows", row)
					if err != nil {
						b.Error(err)
						return
					}
					pending = append(pending, ack)
				}
				if len(pending) == ahead || !more && len(pending) > 0 {
					select {
					case <-pending[0].Ok():
					case err := <-pending[0].Err():
						b.Error(err)
					}
					pending = pending[1:]
				}
			}
		})
	}
	all.Wait()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
