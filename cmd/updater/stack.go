package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"golang.org/x/sync/errgroup"

	"example.com/gibbs/cmd/updater/internal/broker"
	"example.com/gibbs/cmd/updater/internal/web"
	"example.com/gibbs/model"
	"example.com/gibbs/stream"
)

// stackFlags describe the running service. Beyond Listen and HTTP, a zero field means its default.
type stackFlags struct {
	Listen    string `default:"127.0.0.1:4222" placeholder:"HOST:PORT" help:"Where the embedded NATS server listens, unless --nats names another (${default})."`
	HTTP      string `default:"127.0.0.1:9747" placeholder:"HOST:PORT" help:"Where the page, the API and the metrics are served (${default})."`
	WebConfig string `placeholder:"FILE" predictor:"file" help:"TLS and basic auth for HTTP, in Prometheus's web config format."`
	Insecure  bool   `help:"Allow listening beyond loopback with no authentication."`

	Sync               broker.Sync   `group:"Storage:" enum:"shared,always,1s" default:"shared" help:"When the embedded server syncs to disk: before it acknowledges, for many messages at once (shared) or for each (always); or every second (1s), which a power cut can undo."`
	Replicas           int           `group:"Storage:" placeholder:"N" help:"Copies of each stream in a NATS cluster (1 when created)."`
	StreamSize         byteSize      `group:"Storage:" placeholder:"SIZE" help:"Size of each input stream (1GiB when created)."`
	StateSize          byteSize      `group:"Storage:" placeholder:"SIZE" help:"Size of the stream of checkpoints and history (no limit when created)."`
	CreateStreams      bool          `group:"Storage:" help:"Create a stream for a model's own subject if none holds it."`
	Memory             byteSize      `group:"Storage:" placeholder:"SIZE" help:"Memory for posteriors and the work on them; idle keys beyond it go to disk (160MiB a model)."`
	Lease              time.Duration `group:"Storage:" placeholder:"6s" help:"How long a silent updater keeps its partitions."`
	CheckpointInterval time.Duration `group:"Storage:" placeholder:"5s" help:"Least time between checkpoints."`

	natsFlags
}

// A stack is the running service: NATS, the models and HTTP.
type stack struct {
	natsURL, httpURL string // Without credentials.
	client           *stream.Client
	service          *stream.Service
	reloaded         prometheus.Gauge

	done chan struct{}
	err  error
}

// start returns once everything listens. The stack runs until ctx ends.
func (f stackFlags) start(ctx context.Context, data string, log *slog.Logger, specs []model.Spec) (_ *stack, err error) {
	var closers []func()
	closeAll := func() {
		for i := range closers {
			closers[len(closers)-1-i]()
		}
	}
	defer func() {
		if err != nil {
			closeAll()
		}
	}()
	if err := f.check(); err != nil {
		return nil, err
	}
	folder, err := broker.Lock(data)
	if err != nil {
		return nil, err
	}
	closers = append(closers, func() {
		if err := folder.Close(); err != nil {
			log.Error("closing the data folder failed", "error", err)
		}
	})
	site, err := f.listenHTTP()
	if err != nil {
		return nil, err
	}
	closers = append(closers, func() { site.Close() })
	link, err := f.openNATS(folder, log)
	if err != nil {
		return nil, err
	}
	closers = append(closers, link.close)

	cfg := f.config()
	cfg.Name, cfg.Logger = folder.Name, log
	if cfg.Dir, err = folder.Scratch(); err != nil {
		return nil, err
	}
	s := &stack{natsURL: link.url, httpURL: site.url, client: stream.NewClient(link.js), done: make(chan struct{})}
	if s.service, err = stream.New(link.js, cfg, specs...); err != nil {
		return nil, err
	}
	registry := prometheus.NewRegistry()
	s.reloaded = prometheus.NewGauge(prometheus.GaugeOpts{Name: "gibbs_config_last_reload_successful", Help: "0 if the config was refused at the last SIGHUP."})
	s.reloaded.Set(1)
	registry.MustRegister(s.service, s.reloaded, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	server := web.NewServer(web.Config{
		Client: s.client, Metrics: registry, Healthy: s.service.Healthy, Ready: s.service.Ready, Logger: log,
		LocalOnly: f.WebConfig == "" && !f.Insecure,
	})

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer stopHTTP(server)
		return s.service.Run(ctx)
	})
	group.Go(func() error {
		if err := site.serve(server, log); !errors.Is(err, http.ErrServerClosed) {
			return fmt.Errorf("--http: %w", err)
		}
		return nil
	})
	if link.embedded != nil {
		group.Go(func() error { return link.embedded.Watch(ctx, s.service.ReportDropped) })
	}
	go func() {
		s.err = group.Wait()
		closeAll()
		close(s.done)
	}()
	return s, nil
}

func (f stackFlags) config() stream.Config {
	return stream.Config{
		Replicas: f.Replicas, InputBytes: int64(f.StreamSize), StateBytes: int64(f.StateSize), CreateStreams: f.CreateStreams,
		MemoryBytes: int64(f.Memory), Lease: f.Lease, CheckpointInterval: f.CheckpointInterval,
	}
}

// check refuses flags that are out of range, contradict each other or would go unheeded.
func (f stackFlags) check() error {
	if err := f.config().Check(); err != nil {
		return usageError{err}
	}
	if f.NATS != "" {
		if f.Sync == broker.SyncAlways {
			return usagef("--sync is for the embedded server; set sync_interval on the one that --nats names")
		}
		return nil
	}
	switch {
	case f.Replicas > 1:
		return usagef("--replicas needs a NATS cluster, named with --nats")
	case f.JSDomain != "":
		return usagef("--js-domain, or its variable, needs --nats; the embedded server has no domain")
	case f.Creds+f.Nkey+f.TLSCA+f.TLSCert+f.TLSKey != "":
		return usagef("--creds, --nkey and --tls-*, or their variables, need --nats; the embedded server takes a token, or a user and password")
	case (f.User == "") != (f.Password == "") || f.User != "" && f.Token != "":
		return usagef("the embedded server takes --token, or else both --user and --password")
	}
	return f.checkExposure("--listen", f.Listen, f.Token+f.Password != "", "NATS_TOKEN")
}

// ready waits until /readyz would answer 200. Its error is the stack's, or else the context's.
func (s *stack) ready(ctx context.Context) error {
	for s.service.Ready() != nil {
		select {
		case <-s.done:
			return errors.Join(s.err, ctx.Err())
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(20 * time.Millisecond):
		}
	}
	return nil
}

// wait returns once the stack has shut down.
func (s *stack) wait() error {
	<-s.done
	return s.err
}
