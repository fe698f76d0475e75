package checkpoint

import (
	"errors"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/internal/natstest"
)

func TestOnlyTheLatestClaimCanSwap(t *testing.T) {
	t.Parallel()
	js, ctx, renew := natstest.Connect(t, natstest.Start(t)), t.Context(), func(*Head) {}
	heads, err := js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: HeadBucket})
	must(t, err)
	old, err := Claim(ctx, heads, firstSlot, Head{}, 0, "old", time.Minute)
	must(t, err)

	unacknowledged := old.revision
	must(t, old.Swap(ctx, renew))
	old.revision = unacknowledged
	must(t, old.Swap(ctx, renew))

	if _, err := Claim(ctx, heads, firstSlot, old.Head(), unacknowledged, "late", time.Minute); err == nil {
		t.Fatal("claimed a head that had moved")
	}
	_, err = Claim(ctx, heads, firstSlot, old.Head(), old.revision, "new", time.Minute)
	must(t, err)
	err = old.Swap(ctx, func(h *Head) { h.Current = new(Commit) })
	h, _, readErr := ReadHead(ctx, heads, "m.0")
	must(t, readErr)
	if !errors.Is(err, ErrLeaseLost) || h.Owner != "new" || h.Epoch != 2 || h.Current != nil {
		t.Errorf("a stale swap gave %v, and left %+v", err, h)
	}
}
