// Package broker runs the embedded NATS server, and guards its data folder.
package broker

import (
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

// Config describes an embedded server.
type Config struct {
	Listen     string // Host and port; port 0 picks a free one. Empty serves only this process.
	SyncAlways bool   // Sync to disk before each acknowledgement, and not every second.

	// What clients must present: a token, or a user and password, or nothing.
	Token, User, Password string

	Logger *slog.Logger
}

// A Broker is a running server. It is a nats.InProcessConnProvider.
type Broker struct {
	*server.Server
	URL string // Where clients on this machine reach it.
}

// Start runs a server with JetStream in the folder, and returns once it accepts clients.
func Start(folder *Folder, cfg Config) (*Broker, error) {
	options := &server.Options{
		ServerName:        "updater",
		DontListen:        cfg.Listen == "",
		NoSigs:            true,
		JetStream:         true,
		JetStreamMaxStore: unlimitedStore,
		StoreDir:          folder.path,
		SyncInterval:      syncInterval,
		SyncAlways:        cfg.SyncAlways,
		Authorization:     cfg.Token,
		Username:          cfg.User,
		Password:          cfg.Password,
	}
	if !options.DontListen {
		// Tried first, as the server reads its whole store before it finds a port taken.
		probe, err := net.Listen("tcp", cfg.Listen)
		if err != nil {
			return nil, err
		}
		probe.Close()
		address := probe.Addr().(*net.TCPAddr)
		options.Host, options.Port = address.IP.String(), address.Port
		if strings.HasSuffix(cfg.Listen, ":0") {
			options.Port = server.RANDOM_PORT
		}
	}
	srv, err := server.NewServer(options)
	if err != nil {
		return nil, err
	}
	log := &logger{Logger: cfg.Logger.With("part", "nats-server"), fatal: make(chan string, 1)}
	srv.SetLogger(log, false, false)
	srv.Start()
	b := &Broker{Server: srv}
	if err = b.await(log.fatal); err == nil && !options.DontListen {
		b.URL = "nats://" + Reachable(srv.Addr())
		err = os.WriteFile(filepath.Join(folder.path, urlFile), []byte(b.URL), 0o600)
	}
	if err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

func (b *Broker) await(fatal <-chan string) error {
	for {
		select {
		case cause := <-fatal:
			return errors.New(cause)
		default:
			if b.ReadyForConnections(100 * time.Millisecond) {
				return nil
			}
		}
	}
}

// Watch returns nil when ctx ends, or sooner the reason why the server no longer works.
// After a failed write, as on a full disk, a stream takes nothing more until a restart.
func (b *Broker) Watch(ctx context.Context) error {
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
			if health := b.Healthz(nil); strings.Contains(health.Error, "write error") || !b.JetStreamEnabled() {
				return fmt.Errorf("the embedded NATS server can store no more: %s", health.Error)
			}
		}
	}
}

// Close stops the server, and returns once its files are written.
func (b *Broker) Close() {
	b.Shutdown()
	b.WaitForShutdown()
}

// Reachable returns the host and port at which this machine reaches a TCP listener.
func Reachable(listener net.Addr) string {
	address := listener.(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		return net.JoinHostPort("127.0.0.1", strconv.Itoa(address.Port))
	}
	return address.String()
}

// logger hands the server's log to slog. The server reports a failure to start only through Fatalf.
type logger struct {
	*slog.Logger
	fatal chan string
}

func (l *logger) Tracef(string, ...any)           {}
func (l *logger) Debugf(string, ...any)           {}
func (l *logger) Noticef(format string, v ...any) { l.Debug(fmt.Sprintf(format, v...)) }
func (l *logger) Warnf(format string, v ...any)   { l.Warn(fmt.Sprintf(format, v...)) }
func (l *logger) Errorf(format string, v ...any)  { l.Error(fmt.Sprintf(format, v...)) }

func (l *logger) Fatalf(format string, v ...any) {
	select {
	case l.fatal <- fmt.Sprintf(format, v...):
	default:
	}
}
