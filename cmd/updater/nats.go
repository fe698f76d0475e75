package main

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	reconnectWait = 250 * time.Millisecond
	pingInterval  = 3 * time.Second // A server that hangs is left after two pings go unanswered.
)

// natsFlags say how to reach a NATS server. The variables are those of the nats command.
type natsFlags struct {
	NATS     string `group:"NATS:" name:"nats" env:"NATS_URL" placeholder:"URL" help:"The server, or several with commas between."`
	JSDomain string `group:"NATS:" name:"js-domain" env:"NATS_JS_DOMAIN" placeholder:"NAME" help:"The JetStream domain, if it is not that of the server."`
	Creds    string `group:"NATS:" env:"NATS_CREDS" placeholder:"FILE" predictor:"file" help:"A credentials file."`
	Nkey     string `group:"NATS:" env:"NATS_NKEY" placeholder:"FILE" predictor:"file" help:"An nkey seed file."`
	Token    string `group:"NATS:" env:"NATS_TOKEN" help:"A token. Prefer the variable: other users can see flags."`
	User     string `group:"NATS:" env:"NATS_USER" help:"A user name."`
	Password string `group:"NATS:" env:"NATS_PASSWORD" help:"Its password. Prefer the variable."`
	TLSCA    string `group:"NATS:" name:"tls-ca" env:"NATS_CA" placeholder:"FILE" predictor:"file" help:"Require TLS, and trust this certificate authority."`
	TLSCert  string `group:"NATS:" name:"tls-cert" env:"NATS_CERT" placeholder:"FILE" predictor:"file" help:"A client certificate."`
	TLSKey   string `group:"NATS:" name:"tls-key" env:"NATS_KEY" placeholder:"FILE" predictor:"file" help:"Its private key."`
}

// connect dials the server, by default the one that "updater serve" embeds.
func (f natsFlags) connect(log *slog.Logger, extra ...nats.Option) (jetstream.JetStream, error) {
	address := cmp.Or(f.NATS, nats.DefaultURL)
	if err := checkURLs(address); err != nil {
		return nil, err
	}
	if strings.ContainsFunc(f.JSDomain, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(".*>", r) }) {
		return nil, usagef("--js-domain is one name, with no space, dot or wildcard")
	}
	options, err := f.credentials()
	if err != nil {
		return nil, err
	}
	options = append(options,
		nats.Name("updater"),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(reconnectWait),
		nats.PingInterval(pingInterval),
		nats.ReconnectBufSize(-1), // All that matters is sent again by whoever sent it.
		nats.IgnoreAuthErrorAbort(),
		nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { log.Warn("lost the connection to NATS", "error", err) }),
		nats.ReconnectHandler(func(nc *nats.Conn) { log.Info("connected to NATS again", "server", nc.ConnectedAddr()) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warn("NATS reports an error", "error", err) }),
	)
	nc, err := nats.Connect(address, append(options, extra...)...)
	if errors.Is(err, nats.ErrNoServers) && f.NATS == "" {
		err = errors.New(`nothing listens there; start "updater serve", or name a server with --nats`)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot connect to NATS at %s: %w", withoutCredentials(address), err)
	}
	if f.JSDomain != "" {
		return jetstream.NewWithDomain(nc, f.JSDomain)
	}
	return jetstream.New(nc)
}

func (f natsFlags) credentials() ([]nats.Option, error) {
	if (f.TLSCert == "") != (f.TLSKey == "") {
		return nil, usagef("--tls-cert and --tls-key go together")
	}
	options := []nats.Option{nats.UserInfo(f.User, f.Password), nats.Token(f.Token)}
	if f.Creds != "" {
		options = append(options, nats.UserCredentials(f.Creds))
	}
	if f.TLSCA != "" {
		options = append(options, nats.RootCAs(f.TLSCA))
	}
	if f.TLSCert != "" {
		options = append(options, nats.ClientCert(f.TLSCert, f.TLSKey))
	}
	if f.Nkey != "" {
		nkey, err := nats.NkeyOptionFromSeed(f.Nkey)
		if err != nil {
			return nil, fmt.Errorf("--nkey: %w", err)
		}
		options = append(options, nkey)
	}
	return options, nil
}

// checkURLs refuses what the client library would quote in its error, password and all.
func checkURLs(list string) error {
	for address := range strings.SplitSeq(list, ",") {
		if address = strings.TrimSpace(address); !strings.Contains(address, "://") {
			address = "nats://" + address
		}
		if u, err := url.Parse(address); err != nil || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
			return usagef("--nats or NATS_URL is not a valid URL; in a password, write characters such as / # %% and , percent-encoded")
		}
	}
	return nil
}

func withoutCredentials(urls string) string { return urls[strings.LastIndex(urls, "@")+1:] }
