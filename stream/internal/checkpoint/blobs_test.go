package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"example.com/gibbs/internal/natstest"
)

func TestWhatALaterOwnerDeletedIsNoDamage(t *testing.T) {
	t.Parallel()
	store := blobsAt(t, natstest.Start(t))
	ref, err := store.Write(t.Context(), []byte("rows"))
	must(t, err)
	must(t, store.Purge(t.Context(), store.Subject(ref, 0)))
	for renewal, want := range map[error]error{nil: ErrDamaged, ErrLeaseLost: ErrLeaseLost} {
		store.renew = func(context.Context) error { return renewal }
		if _, err := store.Read(t.Context(), ref); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

// BenchmarkBlob writes, reads and deletes a blob in a store that holds 10,000 others.
func BenchmarkBlob(b *testing.B) {
	store, ctx := blobsAt(b, natstest.Start(b)), b.Context()
	var refs []BlobRef
	for range 10_000 {
		ref, err := store.Write(ctx, make([]byte, 10_000))
		must(b, err)
		refs = append(refs, ref)
	}
	for _, size := range []int{50_000, 2_000_000} {
		data := make([]byte, size)
		b.Run(fmt.Sprint("write/", size), func(b *testing.B) {
			for b.SetBytes(int64(size)); b.Loop(); {
				ref, err := store.Write(ctx, data)
				must(b, err)
				refs = append(refs, ref)
			}
		})
		b.Run(fmt.Sprint("read/", size), func(b *testing.B) {
			for b.SetBytes(int64(size)); b.Loop(); {
				_, err := store.Read(ctx, refs[len(refs)-1])
				must(b, err)
			}
		})
	}
	b.Run("delete", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			must(b, store.Purge(ctx, store.Subject(refs[i%10_000], 0)))
		}
	})
}
