// Service is an HTTP service that learns the 90th percentile of its own latency by the size of
// the basket. It predicts from that, exports it to Prometheus, and keeps it across restarts.
//
//	go run ./examples/service -config examples/service/models.yaml
//	curl -X POST '127.0.0.1:8080/checkout?items=3'
//	curl '127.0.0.1:8080/estimate?items=5'
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"example.com/gibbs/config"
	"example.com/gibbs/model"
	"example.com/gibbs/model/folder"
	"example.com/gibbs/monitor"
)

// saveEvery bounds the rows that a crash can lose.
const saveEvery = 10 * time.Second

func main() {
	address := flag.String("listen", "127.0.0.1:8080", "where to serve")
	configPath := flag.String("config", "models.yaml", "the model")
	statePath := flag.String("state", "state", "the folder that keeps it")
	flag.Parse()
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = run(ctx, listener, *configPath, *statePath)
	if stop(); err != nil {
		log.Fatal(err)
	}
}

// run serves until ctx ends or something fails.
func run(ctx context.Context, listener net.Listener, configPath, statePath string) error {
	specs, err := config.Load(configPath)
	if err != nil {
		return err
	}
	state, err := folder.Open(statePath)
	if err != nil {
		return err
	}
	defer state.Close()
	latency, err := state.Start(specs[0], model.OnReject(func(r model.Rejection) { log.Print("bad row: ", r.Detail) }))
	if err != nil {
		return err
	}

	server := &http.Server{Handler: routes(latency), ReadHeaderTimeout: 10 * time.Second}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	for saves := time.Tick(saveEvery); err == nil; {
		select {
		case <-saves:
			err = state.Save()
		case err = <-failed:
		case <-latency.Done():
			err = latency.Err()
		case <-ctx.Done():
			grace, cancel := context.WithTimeout(context.Background(), 20*time.Second)
			defer cancel()
			return errors.Join(server.Shutdown(grace), latency.Flush(grace), state.Save())
		}
	}
	return err
}

func routes(latency *model.Set) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(monitor.NewCollector(latency)) // One collector takes any number of models.

	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("POST /checkout", withItems(func(_ http.ResponseWriter, _ *http.Request, items float64) {
		began := time.Now()
		time.Sleep(time.Duration((items + rand.ExpFloat64()) * float64(time.Millisecond))) // The real work.
		ms := time.Since(began).Seconds() * 1000

		// The values go in the order of latency.Fields. Offer never makes the request wait.
		if err := latency.Offer(model.Message{Values: []float64{ms, items}}); err != nil {
			log.Print("row dropped: ", err)
		}
	}))
	mux.HandleFunc("GET /estimate", withItems(func(w http.ResponseWriter, r *http.Request, items float64) {
		p, err := model.Predict(r.Context(), latency, "", map[string]float64{"items": items})
		if err != nil {
			http.Error(w, err.Error(), model.AsError(err).Status())
			return
		}
		fmt.Fprintf(w, "p90 is %.1f ms (%.1f to %.1f), from %d requests; flags: %v\n", p.Fitted.Q50, p.Fitted.Q05, p.Fitted.Q95, p.N, p.Flags)
	}))
	return mux
}

func withItems(handle func(http.ResponseWriter, *http.Request, float64)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		items, err := strconv.Atoi(r.FormValue("items"))
		if err != nil || items < 1 || items > 100 {
			http.Error(w, "items must be from 1 to 100", http.StatusBadRequest)
			return
		}
		handle(w, r, float64(items))
	}
}
