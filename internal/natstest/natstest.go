// Package natstest helps tests to run against real NATS servers.
package natstest

import (
	"context"
	"os"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// formingLimit outlasts a new cluster's first election, which takes up to 9 s.
const formingLimit = 15 * time.Second

// Program returns the nats-server program to test against, or "" for the version in go.mod.
func Program() string { return os.Getenv("UPDATER_TEST_NATS_SERVER") }

// Replicates reports whether a new cluster comes to keep three copies of a stream.
// Now and then, one of NATS 2.10 forms without one of its servers, and never does.
func Replicates(js jetstream.JetStream) bool {
	for deadline := time.Now().Add(formingLimit); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		_, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: "probe", Replicas: 3})
		if cancel(); err == nil {
			return true
		}
	}
	return false
}
