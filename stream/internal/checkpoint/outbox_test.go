package checkpoint

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"testing"
)

func TestStatesNeverWaitForTheLink(t *testing.T) {
	t.Parallel()
	const states, size = 40, outboxMemory / 16
	dir, unblocked := t.TempDir(), make(chan struct{})
	o := newOutbox(t.Context(), dir)
	var sent atomic.Int32
	for i := range byte(states) {
		err := o.post(bytes.Repeat([]byte{i}, size), func(_ context.Context, state []byte) error {
			<-unblocked
			sent.Add(1)
			if len(state) != size || bytes.Count(state, []byte{i}) != size {
				return fmt.Errorf("state %d was altered", i)
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if o.fileSize != states*size-outboxMemory {
		t.Errorf("%d bytes wait in the file", o.fileSize)
	}
	close(unblocked)
	if err := o.wait(); err != nil || sent.Load() != states {
		t.Errorf("%d states were sent, with error %v", sent.Load(), err)
	}
	o.close()
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("%v is left behind", left)
	}
}

func TestAFailedStateFailsItsCheckpoint(t *testing.T) {
	t.Parallel()
	o := newOutbox(t.Context(), t.TempDir())
	defer o.close()
	fail := func(context.Context, []byte) error { return ErrStoreGone }
	if err := errors.Join(o.post([]byte("state"), fail), o.wait()); !errors.Is(err, ErrStoreGone) {
		t.Errorf("waiting gave %v", err)
	}
	if err := o.post([]byte("state"), fail); !errors.Is(err, ErrStoreGone) {
		t.Errorf("a later state gave %v", err)
	}
}
