package stream

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/stream/internal/checkpoint"
	"example.com/gibbs/stream/internal/fault"
	"example.com/gibbs/stream/internal/jet"
)

// follow brings the deployments up to date with the config and the lineages, and moves each change of settings on.
func (v *supervisor) follow(ctx context.Context) (err error) {
	old, all := v.deployed(), deployments{}
	for name, w := range *v.wishes.Load() {
		var d *deployment
		if err == nil { // After one failure the rest would only wait as long.
			d, err = v.followModel(ctx, w, old[name])
		}
		if d = cmp.Or(d, old[name]); d != nil {
			all[name] = d
		}
	}
	v.deploy(all)
	if errors.Is(err, ErrConfigChanged) {
		v.refuse(err)
	}
	return err
}

func (v *supervisor) followModel(ctx context.Context, w *wish, old *deployment) (*deployment, error) {
	var lineage checkpoint.Lineage
	err := jet.Attempt(ctx, jet.RequestTimeout, func(ctx context.Context) (err error) {
		lineage, err = checkpoint.ReadLineage(ctx, v.js, w.spec.Name)
		return err
	})
	if err == nil && lineage.Serving == nil {
		lineage, err = v.found(ctx, w, lineage)
	}
	if checkpoint.IsUnreadable(err) {
		if old == nil {
			if old, _ = v.newDeployment(w, checkpoint.Lineage{}, nil); old == nil {
				return nil, err
			}
		}
		d := *old // What runs may go on, but nothing more is claimed.
		d.err = err
		return &d, nil
	} else if err != nil {
		return nil, err
	}
	d := old
	if old == nil || old.wish != w || old.err != nil || !reflect.DeepEqual(old.lineage, lineage) || old.retired != nil && time.Since(old.retiredAt) > v.cfg.linger() {
		if d, err = v.newDeployment(w, lineage, old); err != nil {
			return nil, err
		}
		v.chores(w.spec.Name).cleared = time.Time{}
	}
	v.advance(ctx, d)
	return d, nil
}

// found stores the lineage of a model that has none, unless another process does so first.
func (v *supervisor) found(ctx context.Context, w *wish, lineage checkpoint.Lineage) (_ checkpoint.Lineage, err error) {
	name := w.spec.Name
	err = jet.Attempt(ctx, startPatience, func(ctx context.Context) error {
		first, idle, err := v.firstGeneration(ctx, w)
		if err != nil {
			return err
		}
		for _, h := range idle {
			if err := v.heads.Delete(ctx, h.Slot.String(), jetstream.LastRevision(h.Revision)); err != nil && !checkpoint.IsConflict(err) {
				return err
			}
		}
		first.Spans = len(lineage.Forgotten)
		lineage.Serving = &first
		if err := lineage.Write(ctx, v.heads, name); !checkpoint.IsConflict(err) {
			return err
		}
		if lineage, err = checkpoint.ReadLineage(ctx, v.js, name); err == nil && lineage.Revision == 0 {
			return errHeadsDamaged
		}
		return err
	})
	if err == nil && lineage.Serving == nil { // It was reset again meanwhile.
		return v.found(ctx, w, lineage)
	}
	return lineage, err
}

// chores are the background work on one model's lineage. Only one runs at a time.
type chores struct {
	busy    atomic.Bool
	cleared time.Time // When old generations were last looked for.

	// Set by the chore itself.
	leftOver atomic.Bool // An old generation or input is still stored.
	refusal  atomic.Pointer[refusedChange]
}

// A refusedChange is not tried again for a while, unless the config or the lineage changes.
type refusedChange struct {
	wish     *wish
	revision uint64
	when     time.Time
}

func (v *supervisor) chores(name string) *chores {
	if v.lineageChores[name] == nil {
		v.lineageChores[name] = new(chores)
	}
	return v.lineageChores[name]
}

// advance takes the next step of a change, if one is due. Any process may: each is one swap of the lineage.
func (v *supervisor) advance(ctx context.Context, d *deployment) {
	name, lineage, c := d.spec.Name, d.lineage, v.chores(d.spec.Name)
	log := v.cfg.Logger.With("model", name)
	agreed := time.Since(v.began) > 2*v.cfg.tick() && v.roster.agrees(name, d.digest) // Peers have been heard by then.
	refused := c.refusal.Load()
	recentlyRefused := refused != nil && refused.wish == d.wish && refused.revision == lineage.Revision && time.Since(refused.when) < sweepEvery*v.cfg.Lease

	var chore func(context.Context) error
	switch {
	case c.busy.Load():
		return
	case d.next != nil && agreed && !d.fulfilledBy(lineage.Next):
		chore = func(ctx context.Context) error { return v.abandon(ctx, lineage, name, "the config has changed again") }
	case d.next != nil && !slices.ContainsFunc(d.next.slots(), func(at checkpoint.Slot) bool { return v.served(at) != nil }):
		chore = func(ctx context.Context) error {
			lineage.Serving, lineage.Next = lineage.Next, nil
			err := lineage.Write(ctx, v.heads, name)
			if err == nil {
				log.Info("the change is complete")
			}
			return err
		}
	case d.next == nil && agreed && !d.fulfilledBy(lineage.Serving) && !recentlyRefused:
		chore = func(ctx context.Context) error {
			err := v.propose(ctx, d.wish, lineage)
			if errors.Is(err, ErrConfigChanged) || checkpoint.IsUnreadable(err) {
				c.refusal.Store(&refusedChange{d.wish, lineage.Revision, time.Now()})
				fault.NewTracker(log, d.faults).Report(fault.Change, "the model goes on under its old settings", err)
			}
			return err
		}
	case d.retired == nil && (c.leftOver.Load() || time.Since(c.cleared) > sweepEvery*v.cfg.Lease):
		c.cleared = time.Now()
		v.startChore(ctx, c, func(ctx context.Context) {
			done, _ := checkpoint.ClearOldGenerations(ctx, v.js, v.heads, name, v.isHeld) // After an error it is not done.
			c.leftOver.Store(v.settleClosedInputs(ctx, d, done) != nil || !done)
		})
		return
	default:
		return
	}
	v.startChore(ctx, c, func(ctx context.Context) {
		if err := chore(ctx); err == nil {
			v.wake()
		} else {
			log.Debug("a step of a change must wait", "cause", err)
		}
	})
}

// choreLimit is long enough to read every state of a large model.
const choreLimit = 10 * time.Minute

func (v *supervisor) startChore(ctx context.Context, c *chores, chore func(context.Context)) {
	c.busy.Store(true)
	v.started.Go(func() {
		ctx, cancel := context.WithTimeout(ctx, choreLimit)
		defer cancel()
		defer c.busy.Store(false)
		chore(ctx)
	})
}

// isHeld reports whether any live process holds a slot.
func (s *Service) isHeld(at checkpoint.Slot) bool {
	t, _ := s.tenure(at)
	ok, why := s.roster.serves(at)
	return t != nil || ok || why != ""
}

// propose adds the generation that the wish calls for to the lineage, if it can be made.
func (s *Service) propose(ctx context.Context, w *wish, lineage checkpoint.Lineage) error {
	plan, next, err := s.planChange(ctx, w, lineage)
	if err != nil {
		return err
	} else if plan.Action == Refuse {
		return plan.Err()
	}
	lineage.Next = &next
	if err = lineage.Write(ctx, s.heads, plan.Model); err == nil {
		s.cfg.Logger.Info("changing the model", "model", plan.Model, "by", string(plan.Action), "changes", strings.Join(plan.Changes, "; "), "from_now", plan.FromNow, "moves", plan.Moves)
	}
	return err
}

func (s *Service) abandon(ctx context.Context, lineage checkpoint.Lineage, name, why string) error {
	lineage.Next, lineage.Forgotten = nil, lineage.Forgotten[:lineage.Serving.Spans]
	err := lineage.Write(ctx, s.heads, name)
	if err == nil {
		s.cfg.Logger.Warn("gave up a change", "model", name, "cause", why)
	}
	return err
}
