package model_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/gibbs/model"
)

// runDated gives a DatedSet some messages, and returns its checkpoint. The last message may be left as a backlog.
func runDated(t *testing.T, spec model.Spec, store *vault, index []byte, messages []model.Message) model.Predecessor {
	t.Helper()
	set, err := model.NewDated(t.Context(), spec, model.WithStorage(store, index), model.WithDir(t.TempDir()), model.OnDemand())
	require(t, err)
	defer set.Close()
	for i, m := range messages {
		if i == len(messages)-1 {
			require(t, set.Flush(t.Context()))
		}
		require(t, set.Ingest(t.Context(), m))
	}
	cut := set.Cut(func(_ context.Context, id uint64, state []byte) error { return store.save(id, state) })
	require(t, cut.Wait(t.Context()))
	return model.Predecessor{Index: cut.Index, Storage: store}
}

func refitWithout(t *testing.T, spec model.Spec, from model.Predecessor, span model.Span) model.Predecessor {
	t.Helper()
	store := newVault()
	index, err := model.Refit{From: spec, To: spec, Predecessors: []model.Predecessor{from}, Without: &span, History: store.History, Save: store.save}.Run(t.Context())
	require(t, err)
	return model.Predecessor{Index: index, Storage: store}
}

func spanOf(messages []model.Message) model.Span {
	return model.Span{From: messages[0].Time, To: messages[len(messages)-1].Time.Add(time.Millisecond)}
}

func TestARefitWithoutASpanIsAFitWithoutItsMessages(t *testing.T) {
	t.Parallel()
	huber := changed(regression("huber"), func(s *model.Spec) { s.Features = nil })
	for name, spec := range map[string]model.Spec{
		"history":  huber,
		"a window": changed(huber, func(s *model.Spec) { s.Window = time.Hour }),
		"levels":   changed(huber, func(s *model.Spec) { s.Categories, s.Priors["g_sd"] = []string{"g"}, "halfnormal(1)" }),
		"refusals": changed(huber, func(s *model.Spec) {
			s.Loss, s.Target, s.Expr, s.Priors = "expr", "", "abs(y - a) + sqrt(x + 2)", map[string]string{"a": "normal(0, 10)"}
		}),
		"bad trial": changed(huber, func(s *model.Spec) {
			s.Loss, s.Target, s.Trials, s.Derive = "logistic", "hit", "few", map[string]string{"few": "x > 2 ? 0 : 3"}
		}),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			messages := visits(91, 2)
			messages[30].Data = append(messages[30].Data, `{"k":"only here","x":0,"y":1,"g":"g0","hit":1}`...)
			store := newVault()
			from := runDated(t, spec, store, runDated(t, spec, store, nil, messages[:31]).Index, messages[31:90])
			from = refitWithout(t, spec, from, spanOf(messages[88:90])) // It reaches into the backlog.
			from = refitWithout(t, spec, from, spanOf(messages[28:33]))

			_, got := runPartition(t, spec, 0, from.Storage.(*vault), from.Index, messages[90:])
			_, want := runPartition(t, spec, 0, newVault(), nil, slices.Concat(messages[:28], messages[33:88], messages[90:]))
			if len(got) != len(want) {
				t.Errorf("it has %d keys, want %d", len(got), len(want))
			}
			for key, w := range want {
				if g := got[key]; g.N != w.N || !reflect.DeepEqual(g.Parameters, w.Parameters) {
					t.Errorf("%s has n = %d and %v, want %d and %v", key, g.N, g.Parameters, w.N, w.Parameters)
				}
			}
		})
	}
}

func TestASpanThatHasLeftTheWindowStillLeavesTheCount(t *testing.T) {
	t.Parallel()
	messages, spec := visits(30, 1), changed(regression("huber"), func(s *model.Spec) { s.Features, s.WindowRows = nil, 300 })
	from := refitWithout(t, spec, runDated(t, spec, newVault(), nil, messages[:29]), spanOf(messages[3:5]))
	if _, got := runPartition(t, spec, 0, from.Storage.(*vault), from.Index, messages[29:]); got["k0"].N != 2800 {
		t.Errorf("n = %d", got["k0"].N)
	}
}

func TestASpanThatCannotBePickedOutIsRefused(t *testing.T) {
	t.Parallel()
	spec := changed(regression("huber"), func(s *model.Spec) { s.Features = nil })
	timed := changed(spec, func(s *model.Spec) { s.Time, s.Window = "at", time.Minute })
	var busy []model.Message
	for i := range 100 {
		at := 1_700_000_000 - 3600*(i/99)
		busy = append(busy, model.Message{Sequence: uint64(i + 1), Time: time.Unix(1_700_000_000, int64(i)*2e7), Data: fmt.Appendf(nil, `{"k":"a","y":%d,"at":%d}`, i, at)})
	}
	store := newVault()
	undated, _ := runPartition(t, spec, 0, store, nil, busy[:3])
	upgraded, whole := runDated(t, spec, store, undated.Index, busy[3:]), runDated(t, spec, newVault(), nil, busy)
	second := model.Span{From: busy[50].Time, To: busy[50].Time.Add(time.Second)}
	for _, c := range []struct {
		spec  model.Spec
		from  model.Predecessor
		span  model.Span
		rows  int64
		cause string
	}{
		{spec, whole, second, 50, ""},
		{spec, whole, spanOf(busy[2:5]), 3, ""},
		{spec, whole, spanOf(busy[2:30]), 0, "whole seconds"},
		{spec, upgraded, second, 50, ""},
		{spec, upgraded, spanOf(busy[2:5]), 0, "only from 2023-11-14T22:13:20.040001Z"},
		{timed, runDated(t, timed, newVault(), nil, append(busy, model.Message{Sequence: 101, Time: second.To})), second, 0, "dated too long ago"},
		{linear(), model.Predecessor{}, second, 0, "only statistics"},
	} {
		rows, err := c.from.CountSpan(t.Context(), c.spec, c.span)
		if c.cause == "" && (err != nil || rows != c.rows) || c.cause != "" && (!errors.Is(err, model.ErrSpanNotFound) || !strings.Contains(err.Error(), c.cause)) {
			t.Errorf("got %d rows (%v), want %d (%s)", rows, err, c.rows, c.cause)
		}
	}
}
