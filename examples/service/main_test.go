package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
)

// serve runs the service for as long as use takes.
func serve(t *testing.T, state string, use func(call func(method, path string) string)) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- run(ctx, listener, "models.yaml", state); listener.Close() }()
	use(func(method, path string) string {
		request, _ := http.NewRequestWithContext(ctx, method, "http://"+listener.Addr().String()+path, nil)
		reply, err := http.DefaultClient.Do(request)
		if err != nil {
			return err.Error()
		}
		defer reply.Body.Close()
		body, _ := io.ReadAll(reply.Body)
		return string(body)
	})
	stop()
	if err := <-ended; err != nil {
		t.Fatal(err)
	}
}

func TestItKeepsWhatItLearntAcrossARestart(t *testing.T) {
	state := t.TempDir()
	serve(t, state, func(call func(method, path string) string) {
		for i := range 30 {
			call("POST", fmt.Sprint("/checkout?items=", 1+i%5))
		}
	})
	serve(t, state, func(call func(method, path string) string) {
		if got := call("GET", "/estimate?items=3"); !strings.Contains(got, "from 30 requests") {
			t.Errorf("got %s", got)
		}
		if got := call("GET", "/metrics"); !strings.Contains(got, `gibbs_observations_total{model="checkout"`) || !strings.Contains(got, `parameter="items"`) {
			t.Errorf("got %s", got)
		}
	})
}
