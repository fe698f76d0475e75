package model

import (
	"context"
	"slices"
	"testing"
	"time"

	"example.com/gibbs/model/internal/schedule"
	"example.com/gibbs/particles"
)

// deletions is a Storage that notes which segments are deleted.
type deletions struct {
	Storage
	particles.Store
	deleted []int64
}

func (d *deletions) History(uint64) particles.Store { return d }

func (d *deletions) Delete(_ context.Context, index int64) error {
	d.deleted = append(d.deleted, index)
	return nil
}

func TestHistoryThatAStandbyNeedsIsDeletedOnlyAfterIt(t *testing.T) {
	p, err := newPlan(Spec{Name: "m", Loss: "huber", Target: "y", Alpha: 1, Particles: 32, HalfLifeRows: 100, Priors: map[string]string{"*": "normal(0, 10)"}})
	if err != nil {
		t.Fatal(err)
	}
	scratch := &scratchFile{dir: t.TempDir()}
	defer scratch.close()
	store := &deletions{Store: &scratchStore{file: scratch}}
	l := &learner{view: &view{}, learning: &learning{plan: p, life: t.Context(), storage: store, takeEvents: func(string, *particles.Posterior) {}}}
	standby, err := l.Standby(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	values := slices.Repeat([]float64{1, 2, 3, 4}, 4000)
	rows := schedule.Batch{Values: values, Origins: []schedule.Origin{{Rows: int64(len(values))}}}
	if _, _, err := l.Learn(t.Context(), rows, time.Now().Add(time.Hour)); err != nil || len(store.deleted) > 0 {
		t.Fatalf("got %v, with segments %v deleted", err, store.deleted)
	}
	if err := standby.Release(); err != nil || !slices.Contains(store.deleted, 0) {
		t.Errorf("got %v, with segments %v deleted", err, store.deleted)
	}
}
