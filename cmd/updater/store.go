package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/cmd/updater/internal/broker"
)

// storeFlags name a service's store, for the commands that work on it directly.
type storeFlags struct {
	Data string `placeholder:"DIR" predictor:"file" help:"The embedded server's folder, unless --nats names a server (${data})."`
	natsFlags

	mayBeNew bool // The folder need not hold a store yet.
}

// An openStore is a connection to a store.
type openStore struct {
	js      jetstream.JetStream
	stopped bool // No service runs in its folder, so this process embeds the server.
	close   func() error
}

// open reaches the server that --nats names, or that of the service in the data folder, or else embeds one on that folder.
func (f *storeFlags) open() (*openStore, error) {
	folder, err := f.lockStopped()
	if err != nil {
		return nil, err
	}
	unlock := func() error { return nil }
	if folder != nil {
		unlock = folder.Close
	}
	link, err := stackFlags{natsFlags: f.natsFlags}.openNATS(folder, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, errors.Join(err, unlock())
	}
	return &openStore{link.js, folder != nil, func() error {
		link.close()
		return unlock()
	}}, nil
}

// with opens the store for the length of a call.
func (f storeFlags) with(use func(*openStore) error) error {
	store, err := f.open()
	if err != nil {
		return err
	}
	return errors.Join(use(store), store.close())
}

// name is for a question to the user.
func (f storeFlags) name() string { return cmp.Or(withoutCredentials(f.NATS), f.Data, defaultData) }

// lockStopped takes the data folder if no server is named and no service runs in it.
// If one does, it points the flags at that service's server.
func (f *storeFlags) lockStopped() (*broker.Folder, error) {
	if f.NATS != "" {
		if f.Data != "" && broker.HasStore(f.Data) {
			return nil, usagef("--data names one store, and --nats or NATS_URL another; give only one of them")
		}
		return nil, nil
	}
	f.Data = cmp.Or(f.Data, defaultData)
	if !broker.HasStore(f.Data) && !f.mayBeNew {
		return nil, fmt.Errorf("%s holds no store; name the service's folder with --data, or its server with --nats", f.Data)
	}
	folder, err := broker.Lock(f.Data)
	if !errors.Is(err, broker.ErrLocked) {
		return folder, err
	}
	if f.NATS, err = broker.URL(f.Data); err != nil {
		return nil, fmt.Errorf("%s is %w; name its server with --nats", f.Data, broker.ErrLocked)
	}
	return nil, nil
}

// confirm asks a question, and reports whether the answer is yes.
func confirm(ctx context.Context, question string) bool {
	fmt.Fprint(os.Stderr, question, " [y/N] ")
	reply, err := bufio.NewReader(interruptible(ctx, os.Stdin)).ReadString('\n')
	if err != nil {
		fmt.Fprintln(os.Stderr)
	}
	reply = strings.ToLower(strings.TrimSpace(reply))
	return reply == "y" || reply == "yes"
}
