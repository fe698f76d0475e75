package checkpoint

import (
	"bytes"
	"context"
	"fmt"
	"testing"
	"time"

	"example.com/gibbs/internal/faultlink"
	"example.com/gibbs/internal/natstest"
)

func TestHistoryTakesFewRoundTrips(t *testing.T) {
	const segments, roundTrip = 160, 50 * time.Millisecond
	segment := func(i int64) []byte { return bytes.Repeat(fmt.Appendf(nil, "%8d", i), 4096) }
	for name, room := range map[string]int64{"cached": 1 << 30, "with the cache full": 0} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			link := faultlink.New(t, natstest.Start(t))
			store := newStore(blobsAt(t, link.Address), t.TempDir(), room)
			link.Set(faultlink.Conditions{RoundTrip: roundTrip})
			past := store.History(1)

			requireOverlap := func(doing string, do func(i int64)) {
				began := time.Now()
				for i := range int64(segments) {
					do(i)
				}
				must(t, store.uploads.ofKey(1).wait(t.Context()))
				if trips := time.Since(began) / roundTrip; trips >= segments/2 {
					t.Errorf("%s %d segments took %d round trips", doing, segments, trips)
				}
			}
			requireOverlap("writing", func(i int64) {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel() // An upload outlasts the step that began it.
				must(t, past.Put(ctx, i, segment(i)))
			})
			requireOverlap("reading", func(i int64) {
				if data, err := past.Get(t.Context(), i, nil); err != nil || !bytes.Equal(data, segment(i)) {
					t.Fatalf("segment %d is wrong, with error %v", i, err)
				}
			})
			if _, received := link.Carried(); received > segments*(32<<10)*3/2 {
				t.Errorf("%d bytes were received", received)
			}
		})
	}
}
