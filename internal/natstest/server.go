package natstest

import (
	"archive/zip"
	"io/fs"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Start runs the server that is in go.mod until the test ends, and returns its address.
func Start(t testing.TB) string {
	s, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, JetStream: true, StoreDir: t.TempDir()})
	must(t, err)
	s.Start()
	t.Cleanup(func() {
		s.Shutdown()
		s.WaitForShutdown()
	})
	if !s.ReadyForConnections(time.Minute) {
		t.Fatal("the server did not start")
	}
	return s.Addr().String()
}

// Connect returns a client that lasts until the test ends.
func Connect(t testing.TB, address string) jetstream.JetStream {
	nc, err := nats.Connect("nats://" + address)
	must(t, err)
	t.Cleanup(nc.Close)
	js, err := jetstream.New(nc, jetstream.WithDefaultTimeout(time.Minute))
	must(t, err)
	return js
}

// Unzip returns the messages in a stored sample, by subject.
func Unzip(t testing.TB, path string) map[string][]byte {
	archive, err := zip.OpenReader(path)
	must(t, err)
	defer archive.Close()
	messages := map[string][]byte{}
	for _, file := range archive.File {
		messages[file.Name], err = fs.ReadFile(archive, file.Name)
		must(t, err)
	}
	return messages
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
