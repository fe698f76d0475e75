package web_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"

	"example.com/gibbs/cmd/updater/internal/broker"
	"example.com/gibbs/cmd/updater/internal/web"
	"example.com/gibbs/config"
	"example.com/gibbs/model"
	"example.com/gibbs/stream"
)

const patience = time.Minute

// A service is a real updater on an embedded NATS server, behind a real HTTP server.
type service struct {
	*httptest.Server
	t      testing.TB
	client *stream.Client
	stop   func() // Ends the updater, and leaves HTTP and NATS running.

	startUpdater func() *stream.Service // Starts another on the same NATS.
	stopNATS     func()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func startService(t testing.TB, models string) *service {
	log := slog.New(slog.DiscardHandler)
	folder := must(broker.Lock(t.TempDir()))
	t.Cleanup(func() { folder.Close() })
	server := must(broker.Start(folder, broker.Config{Logger: log}))
	stopNATS := sync.OnceFunc(server.Close)
	t.Cleanup(stopNATS)
	nc := must(nats.Connect("", nats.InProcessServer(server)))
	t.Cleanup(nc.Close)
	js := must(jetstream.New(nc))
	s := &service{t: t, client: stream.NewClient(js), stopNATS: stopNATS}
	s.startUpdater = func() *stream.Service {
		updater := must(stream.New(js, stream.Config{Logger: log, Dir: t.TempDir()}, must(config.Parse("models.yaml", []byte(models)))...))
		ctx, cancel := context.WithCancel(context.Background())
		done := make(chan struct{})
		go func() {
			defer close(done)
			if err := updater.Run(ctx); err != nil {
				t.Error(err)
			}
		}()
		s.stop = func() { cancel(); <-done }
		t.Cleanup(s.stop)
		s.await(updater.Ready)
		return updater
	}
	updater := s.startUpdater()

	registry := prometheus.NewRegistry()
	registry.MustRegister(updater)
	s.Server = httptest.NewServer(web.NewServer(web.Config{
		Client: s.client, Metrics: registry, Healthy: updater.Healthy, Ready: updater.Ready, Logger: log, LocalOnly: true,
	}).Handler)
	t.Cleanup(s.Close)
	return s
}

// publish sends n rows to a model, and waits until it has taken them in.
func (s *service) publish(name string, n int, row func(i int) string) {
	overview := func() (o model.Overview) {
		s.get("/api/v1/models/"+name, &o)
		return o
	}
	want := overview().Observations + int64(n)
	w := s.client.NewWriter("gibbs.obs." + name)
	for i := range n {
		must(0, w.Write(s.t.Context(), []byte(row(i))))
	}
	must(0, w.Flush(s.t.Context()))
	s.await(func() error {
		if o := overview(); o.Observations < want || o.Lag > 0 {
			return fmt.Errorf("%s took %d of %d rows and rejected %d", name, o.Observations, want, o.Rejected)
		}
		return nil
	})
}

// awaitRows waits until the answer at path, and its bounds, cover n rows.
func (s *service) awaitRows(path string, n int64) (answer model.Posterior) {
	s.await(func() error {
		if s.get(path, &answer); answer.Monitor == nil || answer.Monitor.N != n {
			return errors.New(path + " is behind")
		}
		return nil
	})
	return answer
}

func (s *service) await(condition func() error) {
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		if err := condition(); err == nil {
			return
		} else if time.Now().After(deadline) {
			s.t.Fatal(err)
		}
	}
}

func (s *service) do(r *http.Request) (status int, header http.Header, body string) {
	response, err := s.Client().Do(r)
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode, response.Header, string(must(io.ReadAll(response.Body)))
}

func (s *service) request(method, path, body string) *http.Request {
	return must(http.NewRequest(method, s.URL+path, strings.NewReader(body)))
}

func (s *service) get(path string, reply any) {
	status, _, body := s.do(s.request(http.MethodGet, path, ""))
	if status != http.StatusOK {
		s.t.Fatalf("GET %s: %d %s", path, status, body)
	}
	must(0, json.Unmarshal([]byte(body), reply))
}
