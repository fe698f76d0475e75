package checkpoint

import (
	"testing"

	"example.com/gibbs/internal/natstest"
	"example.com/gibbs/stream/internal/fault"
	"example.com/gibbs/stream/internal/jet"
)

var firstSlot = Slot{Model: "m"}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// blobsAt returns the blobs of a slot, on the server at an address.
func blobsAt(t testing.TB, address string) *Blobs {
	js := natstest.Connect(t, address)
	_, state, err := EnsureStores(t.Context(), js, 0, 0)
	must(t, err)
	return NewBlobs(js, state, firstSlot, jet.NewWindows(), fault.Unheard())
}
