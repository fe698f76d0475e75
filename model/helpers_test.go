package model_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"example.com/gibbs/model"
	"example.com/gibbs/particles"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// rate is a conversion rate by key, whose posterior is a Beta law.
func rate() model.Spec {
	return model.Spec{Name: "rate", Loss: "bernoulli", Target: "y", Alpha: 1, Priors: map[string]string{"p": "beta(1, 1)"}}
}

// median keeps a history, and is small enough to be quick.
func median() model.Spec {
	return model.Spec{Name: "median", Loss: "quantile", Target: "y", Alpha: 1, Particles: 64, Priors: map[string]string{"*": "normal(0, 10)"}}
}

func with(spec model.Spec, change func(*model.Spec)) model.Spec {
	change(&spec)
	return spec
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A rig is a Set with its rejections, closed when the test ends.
type rig struct {
	*model.Set
	t          testing.TB
	sequence   uint64
	mu         sync.Mutex
	rejections []model.Rejection
}

func start(t testing.TB, spec model.Spec, options ...model.Option) *rig {
	t.Helper()
	r := &rig{t: t}
	var err error
	r.Set, err = model.New(spec, append(options, model.OnReject(func(bad model.Rejection) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.rejections = append(r.rejections, bad)
	}))...)
	must(t, err)
	t.Cleanup(func() { must(t, r.Close()) })
	return r
}

func (r *rig) send(key, data string) { r.t.Helper(); r.sendAt(time.Time{}, key, data) }

func (r *rig) sendAt(stored time.Time, key, data string) {
	r.t.Helper()
	r.sequence++
	must(r.t, r.Ingest(r.t.Context(), model.Message{Key: key, Data: []byte(data), Sequence: r.sequence, Time: stored}))
}

// read feeds a file, and returns the errors of its bad rows.
func (r *rig) read(file string) (bad []error) {
	r.t.Helper()
	reader := openRows(r.t, file, r.Fields)
	feed := r.Feed(reader, "")
	for err := reader.Next(); !errors.Is(err, io.EOF); err = reader.Next() {
		if err == nil {
			err = feed.Add(r.t.Context())
		}
		if err != nil {
			bad = append(bad, err)
		}
	}
	return bad
}

func (r *rig) flush() { r.t.Helper(); must(r.t, r.Flush(r.t.Context())) }

// results flushes, and returns each key's answer as JSON, without its time of arrival.
func (r *rig) results() map[string]string {
	r.t.Helper()
	r.flush()
	results := map[string]string{}
	for _, answer := range r.Answers() {
		answer.LastObservation = time.Time{}
		data, err := json.Marshal(answer)
		must(r.t, err)
		results[answer.Key] = string(data)
	}
	return results
}

// counts flushes, and returns each key's n.
func (r *rig) counts() map[string]int64 {
	r.t.Helper()
	r.flush()
	counts := map[string]int64{}
	for _, answer := range r.Answers() {
		counts[answer.Key] = answer.N
	}
	return counts
}

type answerer interface {
	Answer(context.Context, model.Query) ([]byte, error)
}

// try asks a query written as "kind?arguments".
func try(ctx context.Context, of answerer, query, body string) ([]byte, error) {
	kind, rest, _ := strings.Cut(query, "?")
	args, err := url.ParseQuery(rest)
	if err != nil {
		return nil, err
	}
	q, err := model.ParseQuery(kind, args, []byte(body))
	if err != nil {
		return nil, err
	}
	return of.Answer(ctx, q)
}

func ask[T any](t testing.TB, of answerer, query, body string) (answer T) {
	t.Helper()
	data, err := try(t.Context(), of, query, body)
	must(t, err)
	must(t, json.Unmarshal(data, &answer))
	return answer
}

func near[T ~float64](t testing.TB, what string, got T, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(float64(got)-want) <= tolerance) {
		t.Errorf("%s = %v, want %v ± %.2g", what, got, want, tolerance)
	}
}

func same[V comparable](t testing.TB, got, want map[string]V) {
	t.Helper()
	if !maps.Equal(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never saw %s", what)
		}
	}
}

// outcomes returns a message of so many ones and zeros.
func outcomes(ones, zeros int) string {
	return strings.Repeat("1\n", ones) + strings.Repeat("0\n", zeros)
}

// A disk is a model.Storage that changes only when a cut is committed.
type disk struct {
	mu       sync.Mutex
	index    []byte
	states   map[uint64][]byte
	segments map[string][]byte
	loads    int
}

func newDisk() *disk { return &disk{states: map[uint64][]byte{}, segments: map[string][]byte{}} }

func (d *disk) option() model.Option { return model.WithStorage(d, d.index) }

func (d *disk) Load(_ context.Context, id uint64) ([]byte, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.loads++
	return d.states[id], nil
}

// begin starts a cut, and returns the function that completes and commits it.
func (d *disk) begin(r *rig) (commit func() (saved int)) {
	states := map[uint64][]byte{}
	cut := r.Cut(func(_ context.Context, id uint64, state []byte) error {
		states[id] = state
		return nil
	})
	return func() int {
		must(r.t, cut.Wait(r.t.Context()))
		d.mu.Lock()
		defer d.mu.Unlock()
		maps.Copy(d.states, states)
		for _, id := range cut.Dropped {
			delete(d.states, id)
		}
		d.index = cut.Index
		return len(states)
	}
}

func (d *disk) History(id uint64) particles.Store { return history{d, id} }

type history struct {
	*disk
	id uint64
}

func (h history) Put(_ context.Context, index int64, data []byte) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.segments[fmt.Sprint(h.id, index)] = append([]byte{}, data...)
	return nil
}

func (h history) Get(_ context.Context, index int64, buf []byte) ([]byte, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return append(buf[:0], h.segments[fmt.Sprint(h.id, index)]...), nil
}

func (history) Delete(context.Context, int64) error { return nil }
