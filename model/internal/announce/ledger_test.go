package announce

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json"

	"example.com/gibbs/internal/wire"
)

// A memoryLog drops an id that it has seen, as JetStream does. With luck set, its calls fail, some after storing part of a batch.
type memoryLog struct {
	events []wire.Event
	luck   *rand.Rand
}

func (m *memoryLog) Append(_ context.Context, events []wire.Event) (uint64, error) {
	var err error
	for _, e := range events {
		if m.luck != nil && m.luck.IntN(4) == 0 {
			if err = errors.New("no acknowledgement"); m.luck.IntN(2) == 0 {
				continue
			}
		}
		if !slices.ContainsFunc(m.events, func(old wire.Event) bool { return old.ID == e.ID }) {
			m.events = append(m.events, e)
		}
	}
	return uint64(len(m.events)), err
}

func (m *memoryLog) Read(_ context.Context, after uint64, found func(wire.Event)) (uint64, error) {
	for _, e := range m.events[after:] {
		found(e)
	}
	return uint64(len(m.events)), nil
}

func run(t *testing.T, log Log, saved []byte) (l *Ledger, crash func()) {
	var s *Saved
	if saved != nil {
		if err := json.Unmarshal(saved, &s); err != nil {
			t.Fatal(err)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	l = New("m", log, s)
	go l.Run(ctx, func() {})
	synctest.Wait()
	return l, func() { cancel(); synctest.Wait() }
}

func watch(l *Ledger, key string, n int64, holds bool) {
	l.Review(key, func(told States, _ Mark) (Mark, []wire.Event) {
		at, e := Mark{Incarnation: 1, N: n, Sequence: uint64(n)}, wire.Event{Kind: wire.WatchEvent, Name: "w", State: wire.Cleared, N: n}
		if holds == (told[wire.WatchEvent]["w"] != "") {
			return at, nil
		} else if holds {
			e.State = wire.Holds
		}
		return at, []wire.Event{e}
	})
}

func notice(l *Ledger, kind wire.EventKind, key string, n int64) {
	l.Notice(wire.Event{Kind: kind, Key: key, Incarnation: 1, N: n, Sequence: uint64(n)})
}

// A key's watch holds in every other run of ten rows, and every seventh row is both a change and a surprise.
// Whenever the cuts, crashes and reviews come, the log must tell that story in order, with nothing twice.
func TestCrashesAndLostAcknowledgementsNeitherLoseNorRepeatEvents(t *testing.T) {
	const rows = 195
	for seed := range uint64(100) {
		synctest.Test(t, func(t *testing.T) {
			rng, log := rand.New(rand.NewPCG(seed, 1)), &memoryLog{luck: rand.New(rand.NewPCG(seed, 2))}
			l, crash := run(t, log, nil)
			saved, savedRow := []byte(nil), int64(0)
			for n := int64(1); n <= rows; n++ {
				if n%7 == 0 {
					notice(l, wire.ChangeEvent, "k", n)
					notice(l, wire.SurpriseEvent, "k", n)
				}
				if rng.IntN(3) == 0 || n == rows {
					watch(l, "k", n, n/10%2 == 1)
				}
				time.Sleep(time.Duration(rng.IntN(400)) * time.Millisecond)
				synctest.Wait()
				switch rng.IntN(20) {
				case 0:
					saved, _ = json.Marshal(l.Save())
					savedRow = n
				case 1:
					crash()
					l, crash = run(t, log, saved)
					n = savedRow
					watch(l, "k", n, n/10%2 == 1)
				}
			}
			time.Sleep(time.Hour)
			crash()
			counts, state, last := map[wire.EventKind]int{}, wire.Cleared, Mark{}
			for _, e := range log.events {
				if !last.before(markOf(e)) || e.State == state {
					t.Fatalf("seed %d: %+v follows %v, in the state %s", seed, e, last, state)
				}
				if counts[e.Kind]++; e.State != "" {
					state = e.State
				}
				last = markOf(e)
			}
			if counts[wire.ChangeEvent] != rows/7 || counts[wire.SurpriseEvent] != rows/7 || state != wire.Holds {
				t.Fatalf("seed %d: the log has %v, and ends in the state %s", seed, counts, state)
			}
		})
	}
}

func TestANoisyKeyIsLimitedAndDelaysNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := &memoryLog{}
		l, _ := run(t, log, nil)
		for n := range int64(1001) {
			notice(l, wire.ChangeEvent, "noisy", n+1)
			notice(l, wire.SurpriseEvent, "noisy", n+1)
			watch(l, "noisy", n+1, n%2 == 0)
		}
		notice(l, wire.SurpriseEvent, "quiet", 1)
		synctest.Wait()
		if len(log.events) != 3*keyBurst+1 {
			t.Fatalf("%d events", len(log.events))
		}
		time.Sleep(time.Second)
		l.Sweep(1001, func(string) bool { return true })
		watch(l, "noisy", 1001, true)
		synctest.Wait()
		late := log.events[3*keyBurst+1:]
		if len(late) != 2 || late[0].Kind != wire.ChangeEvent || late[0].N != 1001 || late[0].Skipped != 1000-keyBurst || late[1].State != wire.Holds {
			t.Errorf("after the storm came %+v", late)
		}
		if got := l.Counts().Skipped; got != 2*(1000-keyBurst)+1 {
			t.Errorf("%d were skipped", got)
		}
	})
}

func TestAStormOverManyKeysIsLimitedAndLeavesNoAccounts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, _ := run(t, &memoryLog{}, nil)
		for i := range 5000 {
			notice(l, wire.SurpriseEvent, fmt.Sprint(i), 1)
			time.Sleep(time.Millisecond)
		}
		if got, want := l.Counts().Announced, int64(ledgerBurst+5*ledgerRate); got > want || got < want-2 {
			t.Errorf("%d events, want %d", got, want)
		}
		time.Sleep(2 * replayTime)
		if l.Sweep(1, func(string) bool { return true }); len(l.Save().Accounts) > 0 {
			t.Errorf("%d accounts remain", len(l.Save().Accounts))
		}
	})
}

func TestALogThatIsDownCostsBoundedMemory(t *testing.T) {
	l := New("m", nil, nil)
	for i := range 1000 {
		notice(l, wire.SurpriseEvent, fmt.Sprint(i), 1)
	}
	if got := l.Counts(); got.Waiting != maxWaiting || got.Skipped != 1000-maxWaiting {
		t.Errorf("the counts are %+v", got)
	}
}
