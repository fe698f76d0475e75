package main

import (
	"fmt"
	"log/slog"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/cmd/updater/internal/broker"
)

// A link is a connection to NATS, with the server if that is embedded.
type link struct {
	js       jetstream.JetStream
	url      string // Without credentials.
	embedded *broker.Broker
}

// openNATS connects to the outside server, or starts the embedded one.
func (f stackFlags) openNATS(folder *broker.Folder, log *slog.Logger) (l link, err error) {
	var options []nats.Option
	if f.NATS == "" {
		l.embedded, err = broker.Start(folder, broker.Config{
			Listen: f.Listen, Sync: f.Sync, Token: f.Token, User: f.User, Password: f.Password, Logger: log,
		})
		if err != nil {
			return l, fmt.Errorf("the embedded NATS server: %w", err)
		}
		if f.NATS = l.embedded.URL; f.NATS == "" {
			options = append(options, nats.InProcessServer(l.embedded))
		}
	}
	l.url = withoutCredentials(f.NATS)
	if l.js, err = f.connect(log, options...); err != nil {
		l.close()
	}
	return l, err
}

func (l link) close() {
	if l.js != nil {
		l.js.Conn().Close()
	}
	if l.embedded != nil {
		l.embedded.Close()
	}
}
