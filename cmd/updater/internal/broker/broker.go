// Package broker runs the embedded NATS server, and guards its data folder.
package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

const (
	urlFile      = "url"
	syncInterval = time.Second

	// The server reserves each stream's size limit out of this sum. Its own default follows
	// the free disk, and would then refuse at a restart the streams that it held before.
	unlimitedStore = 1 << 60
)

// queuedMessages is how many messages a stream may have yet to store before it drops more.
// Zero means the server's default, 100,000. Tests lower it.
var queuedMessages = 0

// Sync says when the server's writes reach the disk.
type Sync string

// With SyncShared and SyncAlways, a power cut loses no message that was acknowledged.
const (
	SyncShared Sync = "shared" // Before a client hears of them, in syncs that all clients share.
	SyncAlways Sync = "always" // One message at a time.
	SyncSecond Sync = "1s"     // Every second.
)

// Config describes an embedded server.
type Config struct {
	Listen string // Host and port; port 0 picks a free one. Empty serves only this process.
	Sync   Sync   // Empty means SyncShared.

	// What clients must present: a token, or a user and password, or nothing.
	Token, User, Password string

	Logger *slog.Logger
}

// A Broker is a running server. It is a nats.InProcessConnProvider.
type Broker struct {
	URL string // Where clients on this machine reach it.

	server   *server.Server
	log      *logger
	listener net.Listener // Nil if it serves only this process.
	gate     *gate
	syncer   *syncer // Nil unless syncs are shared.
}

// Start runs a server with JetStream in the folder, and returns once it accepts clients.
func Start(folder *Folder, cfg Config) (*Broker, error) {
	b := &Broker{log: newLogger(cfg.Logger)}
	if err := b.start(folder, cfg); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

func (b *Broker) start(folder *Folder, cfg Config) (err error) {
	if cfg.Listen != "" {
		if b.listener, err = net.Listen("tcp", cfg.Listen); err != nil {
			return err
		}
	}
	if err := eachStream(folder.path, restoreSpares); err != nil {
		return err
	}
	if cfg.Sync = cmp.Or(cfg.Sync, SyncShared); cfg.Sync == SyncShared && !canShareSyncs(folder.path) {
		cfg.Sync = SyncAlways
		cfg.Logger.Warn("syncs cannot be shared on this system, so each message takes one; publish rows in batches")
	}
	synced := func() error { return nil }
	if cfg.Sync == SyncShared {
		b.syncer = startSyncer(folder.path)
		synced = b.syncer.wait
	}
	// Before the server starts too, so that what it replaces then has a spare.
	if err := synced(); err != nil {
		return err
	}
	b.server, err = server.NewServer(&server.Options{
		ServerName:            "updater",
		DontListen:            true, // Clients come through the gate.
		NoSigs:                true,
		JetStream:             true,
		JetStreamMaxStore:     unlimitedStore,
		StoreDir:              folder.path,
		SyncInterval:          syncInterval,
		SyncAlways:            cfg.Sync == SyncAlways,
		StreamMaxBufferedMsgs: queuedMessages,
		Authorization:         cfg.Token,
		Username:              cfg.User,
		Password:              cfg.Password,
	})
	if err != nil {
		return err
	}
	b.server.SetLogger(b.log, false, false)
	b.server.Start()
	if err := b.await(); err != nil {
		return err
	}
	b.gate = newGate(b.server.InProcessConn, synced)
	if b.listener == nil {
		return nil
	}
	b.gate.serve(b.listener)
	b.URL = "nats://" + Reachable(b.listener.Addr())
	return os.WriteFile(filepath.Join(folder.path, urlFile), []byte(b.URL), 0o600)
}

func (b *Broker) await() error {
	for {
		select {
		case cause := <-b.log.fatal:
			return errors.New(cause)
		default:
			if b.server.ReadyForConnections(100 * time.Millisecond) {
				return nil
			}
		}
	}
}

// InProcessConn connects a client in this process, through the gate like any other.
func (b *Broker) InProcessConn() (net.Conn, error) {
	near, far := net.Pipe()
	return near, b.gate.relay(far)
}

// Watch returns nil when ctx ends, or sooner the reason why the server no longer works. After a failed
// write, as on a full disk, a stream takes nothing more until a restart. Meanwhile it calls dropped with
// the name of each stream whose messages came faster than the server could store them, and were dropped.
func (b *Broker) Watch(ctx context.Context, dropped func(stream string)) error {
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return nil
		case stream := <-b.log.dropped:
			dropped(stream)
		case <-ticks:
			if err := b.failure(); err != nil {
				return fmt.Errorf("the embedded NATS server can store no more: %w", err)
			}
		}
	}
}

func (b *Broker) failure() error {
	if health := b.server.Healthz(nil); strings.Contains(health.Error, "write error") || !b.server.JetStreamEnabled() {
		return errors.New(health.Error)
	}
	if b.syncer != nil {
		return b.syncer.wait()
	}
	return nil
}

// Close stops the server, and returns once its files are written.
func (b *Broker) Close() {
	if b.listener != nil {
		b.listener.Close()
	}
	if b.server != nil {
		b.server.Shutdown()
		b.server.WaitForShutdown()
	}
	if b.gate != nil {
		b.gate.close()
	}
	if b.syncer != nil {
		if err := b.syncer.close(); err != nil {
			b.log.Error("the last sync failed", "error", err)
		}
	}
}

// Reachable returns the host and port at which this machine reaches a TCP listener.
func Reachable(listener net.Addr) string {
	address := listener.(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		return net.JoinHostPort("127.0.0.1", strconv.Itoa(address.Port))
	}
	return address.String()
}
