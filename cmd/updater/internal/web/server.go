// Package web serves the HTTP API, the metrics, the health checks and the live
// page. No request changes anything.
package web

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"example.com/gibbs/stream"
)

const (
	maxHeaderBytes = 64 << 10 // The URL included.
	maxScrapes     = 8        // At one time.
)

// Config names what the server reports on.
type Config struct {
	Client  *stream.Client // Carries each query to the key's owner, in whichever process.
	Metrics prometheus.Gatherer
	Healthy func() error
	Ready   func() error
	Logger  *slog.Logger
	// LocalOnly refuses requests for a host name other than localhost. Without it,
	// any web page could read a loopback server by pointing its own name there.
	LocalOnly bool
}

// NewServer returns a server that is not yet listening.
func NewServer(cfg Config) *http.Server {
	errorLog := slog.NewLogLogger(cfg.Logger.Handler(), slog.LevelWarn)
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(cfg.Metrics, promhttp.HandlerOpts{
		ErrorLog: errorLog, ErrorHandling: promhttp.ContinueOnError, MaxRequestsInFlight: maxScrapes,
	}))
	mux.Handle("GET /healthz", check(cfg.Healthy))
	mux.Handle("GET /readyz", check(cfg.Ready))
	mountAPI(mux, cfg.Client)
	mountPage(mux)
	return &http.Server{
		Handler:           guard(mux, cfg.LocalOnly),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       30 * time.Second,
		WriteTimeout:      time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          errorLog,
	}
}

func check(probe func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := probe(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}

func guard(next http.Handler, localOnly bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		if localOnly && !isLocal(r.Host) {
			http.Error(w, fmt.Sprintf("this server answers to localhost or an IP address, not to %q; "+
				"behind a proxy, give it --web-config or --insecure", r.Host), http.StatusMisdirectedRequest)
			return
		}
		next.ServeHTTP(w, r)
	}
}

// isLocal reports whether no outside name server can decide where host leads.
func isLocal(host string) bool {
	name := strings.ToLower((&url.URL{Host: host}).Hostname())
	_, err := netip.ParseAddr(name)
	return err == nil || name == "" || name == "localhost" || strings.HasSuffix(name, ".localhost")
}
