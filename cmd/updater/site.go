package main

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/goccy/go-yaml"
	toolkit "github.com/prometheus/exporter-toolkit/web"

	"example.com/gibbs/cmd/updater/internal/broker"
)

// A site is where HTTP is served, with TLS and basic auth if its web config says so.
type site struct {
	net.Listener
	url, webConfig string
}

func (f stackFlags) listenHTTP() (*site, error) {
	secure, authenticated, err := readWebConfig(f.WebConfig)
	if err != nil {
		return nil, fmt.Errorf("--web-config %s: %w", f.WebConfig, err)
	}
	if err := f.checkExposure("--http", f.HTTP, authenticated, "basic_auth_users in --web-config"); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", f.HTTP)
	if err != nil {
		return nil, fmt.Errorf("--http: %w", err)
	}
	scheme := "http://"
	if secure {
		scheme = "https://"
	}
	return &site{listener, scheme + broker.Reachable(listener.Addr()), f.WebConfig}, nil
}

// readWebConfig validates a web config, and reports whether it turns on TLS and authentication.
func readWebConfig(path string) (secure, authenticated bool, err error) {
	if path == "" {
		return false, false, nil
	}
	if err := toolkit.Validate(path); err != nil {
		return false, false, err
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return false, false, err
	}
	var config struct {
		Users map[string]any `yaml:"basic_auth_users"`
		TLS   map[string]any `yaml:"tls_server_config"`
	}
	if err := yaml.Unmarshal(text, &config); err != nil {
		return false, false, fmt.Errorf("%s", yaml.FormatError(err, false, false)) // Without the lines around it, which hold secrets.
	}
	return len(config.TLS) > 0, len(config.Users) > 0 || config.TLS["client_auth_type"] == "RequireAndVerifyClientCert", nil
}

// checkExposure refuses an address beyond loopback that anyone could use.
func (f stackFlags) checkExposure(flag, address string, authenticated bool, remedy string) error {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	switch {
	case err != nil || address == "":
		return usagef("%s %q is not a host and port of this machine, such as 127.0.0.1:9000", flag, address)
	case !resolved.IP.IsLoopback() && !authenticated && !f.Insecure:
		return usagef("%s %s is open to the network with no authentication; set %s, or pass --insecure", flag, address, remedy)
	}
	return nil
}

func (s *site) serve(server *http.Server, log *slog.Logger) error {
	return toolkit.Serve(s.Listener, server, &toolkit.FlagConfig{WebConfigFile: &s.webConfig}, slog.New(warningsOnly{log.Handler()}))
}

// stopHTTP gives the requests in hand a moment to finish.
func stopHTTP(server *http.Server) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if server.Shutdown(ctx) != nil {
		server.Close()
	}
}

type warningsOnly struct{ slog.Handler }

func (w warningsOnly) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && w.Handler.Enabled(ctx, level)
}
