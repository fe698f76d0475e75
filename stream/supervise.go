package stream

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"example.com/gibbs/particles"
	"example.com/gibbs/stream/internal/checkpoint"
	"example.com/gibbs/stream/internal/fault"
	"example.com/gibbs/stream/internal/jet"
)

// A supervisor claims and releases slots, so that this process holds its share.
type supervisor struct {
	*Service
	sightings map[checkpoint.Slot]sighting
	creations map[checkpoint.Slot]creation
	started   sync.WaitGroup
	refuse    context.CancelCauseFunc
	declined  sync.Map // From slot to decline.

	began         time.Time
	lineageChores map[string]*chores
}

// A decline is why this process leaves a slot to others: its state is from a newer release.
type decline struct {
	epoch uint64 // Of the claim that found it out.
	err   error
}

// A sighting is a head, and since when it has not moved, by this process's own clock.
type sighting struct {
	head     checkpoint.Head
	revision uint64
	since    time.Time
	refused  bool // A claim at this revision was.
}

// A creation counts how often in quick succession a head was created, only to be missing again.
type creation struct {
	count int
	last  time.Time
}

// vanishingLimit is more creations in quick succession than resets could explain.
const vanishingLimit = 5

func (s *Service) supervise(parent context.Context) error {
	ctx, refuse := context.WithCancelCause(parent)
	defer refuse(nil)
	v := &supervisor{Service: s, sightings: map[checkpoint.Slot]sighting{}, creations: map[checkpoint.Slot]creation{}, refuse: refuse}
	v.began, v.lineageChores = time.Now(), map[string]*chores{}
	s.setRunning(true)
	for ctx.Err() == nil {
		if err := s.Healthy(); err != nil {
			refuse(err)
		}
		if owners, err := v.survey(ctx); ctx.Err() == nil {
			v.noteSurvey(ctx, err)
			v.act(ctx, owners)
		}
		select {
		case <-ctx.Done():
		case <-s.toSurvey:
		case <-time.After(s.cfg.tick()):
		}
	}
	s.setRunning(false)
	v.started.Wait()
	if parent.Err() != nil {
		return nil //nolint:nilerr // Stopping is no failure.
	}
	return context.Cause(ctx)
}

// survey returns the live owner of each slot that can be claimed, or "".
func (v *supervisor) survey(ctx context.Context) (map[checkpoint.Slot]string, error) {
	owners, unreadable := map[checkpoint.Slot]string{}, map[checkpoint.Slot]error{}
	if err := v.follow(ctx); err != nil {
		return nil, err
	}
	for _, d := range v.deployed() {
		slots := d.current.slots()
		if d.next != nil {
			slots = append(slots, d.next.slots()...)
		}
		for _, at := range slots {
			m := d.generation(at.Generation)
			t, known := v.tenure(at)
			if t != nil {
				owners[at] = v.cfg.Name
				delete(v.sightings, at)
				continue
			}
			seen, err := v.look(ctx, at)
			if d.err != nil {
				err = withRemedy(at.Model, d.err)
			}
			switch {
			case checkpoint.IsUnreadable(err):
				if unreadable[at] = err; known == nil {
					fault.NewTracker(v.cfg.Logger.With("model", at.Model), m.faults).Report(faultOf(err), "the partition cannot be claimed", err)
				}
			case err != nil:
				return nil, err
			case seen.head.Retired: // The lineage is newer than the one just read, or else it was lost.
				unreadable[at] = beyondRepair(at.Model, errors.New("a later generation has replaced it"))
			case seen.revision != 0 && seen.head.Partitions != m.description.Partitions:
				v.refuse(partitionsChanged(m, seen.head))
			case seen.head.Owner == v.cfg.Name || time.Since(seen.since) > v.cfg.Lease:
				owners[at] = ""
			default:
				owners[at] = seen.head.Owner
			}
		}
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.unreadable = unreadable
	return owners, nil
}

func (v *supervisor) look(ctx context.Context, at checkpoint.Slot) (sighting, error) {
	seen := sighting{since: time.Now()}
	err := jet.Attempt(ctx, jet.RequestTimeout, func(ctx context.Context) (err error) {
		seen.head, seen.revision, err = checkpoint.ReadHead(ctx, v.heads, at.String())
		return err
	})
	if last, ok := v.sightings[at]; ok && last.revision == seen.revision {
		seen.since, seen.refused = last.since, last.refused
	}
	v.sightings[at] = seen
	created := v.creations[at]
	refused := seen.refused && time.Since(seen.since) > v.cfg.Lease
	vanishing := created.count >= vanishingLimit && time.Since(created.last) < v.cfg.Lease
	if err == nil && seen.revision == 0 && (refused || vanishing) {
		// The server hides a record that fails its own checksum. It then refuses to overwrite it or, up to NATS 2.11, hides the new one too.
		// A replica that lags looks the same, so the leader must deny the head too.
		err = jet.Attempt(ctx, jet.RequestTimeout, func(ctx context.Context) error { return checkpoint.ConfirmNoHead(ctx, v.js, at) })
		if err == nil {
			return seen, errHeadsDamaged
		}
	}
	if err != nil {
		return seen, withRemedy(at.Model, err)
	}
	return seen, v.stillDeclined(at, seen.head)
}

var errHeadsDamaged = fmt.Errorf(`the server's file of heads is %w; after "nats kv del %s" each model is rebuilt from its input`, checkpoint.ErrDamaged, checkpoint.HeadBucket)

func withRemedy(model string, err error) error {
	if errors.Is(err, checkpoint.ErrDamaged) && !errors.Is(err, errHeadsDamaged) {
		return beyondRepair(model, err)
	}
	return err
}

// stillDeclined returns why a slot was declined, unless it has been reset since.
func (v *supervisor) stillDeclined(at checkpoint.Slot, h checkpoint.Head) error {
	value, _ := v.declined.Load(at)
	if d, ok := value.(decline); ok && h.Epoch >= d.epoch && h.Current != nil {
		return d.err
	}
	v.declined.Delete(at)
	return nil
}

func (v *supervisor) noteSurvey(ctx context.Context, err error) {
	v.mu.Lock()
	was := v.blind
	v.blind = err
	v.mu.Unlock()
	if err != nil && was == nil {
		v.cfg.Logger.Error("reaching the heads failed", "fault", fault.OfNATS(err), "error", err)
	} else if err == nil && was != nil {
		v.cfg.Logger.Info("reaching the heads works again")
	}
	if err != nil {
		clear(v.sightings) // Owners could not renew either, so their leases start again.
		v.mendStores(ctx)
	}
}

func (v *supervisor) act(ctx context.Context, owners map[checkpoint.Slot]string) {
	for _, t := range v.held() {
		if v.modelOf(t.slot) == nil {
			t.leave()
		}
	}
	candidates := map[string]candidate{v.cfg.Name: {models: v.deployed().families()}}
	for _, p := range v.roster.live() {
		if p.Claims {
			candidates[p.Name] = candidate{p.Runs, p.Declines}
		}
	}
	for at, owner := range spread(owners, candidates) {
		t, _ := v.tenure(at)
		switch {
		case t != nil && owner != v.cfg.Name:
			t.leave()
		case owners[at] == "" && owner == v.cfg.Name:
			err := v.claim(ctx, at)
			if checkpoint.IsConflict(err) {
				seen := v.sightings[at]
				seen.refused = true
				v.sightings[at] = seen
			} else if err != nil && ctx.Err() == nil {
				v.noteSurvey(ctx, err)
				return
			}
		}
	}
}

func (v *supervisor) claim(ctx context.Context, at checkpoint.Slot) error {
	m, seen := v.modelOf(at), v.sightings[at]
	seen.head.Partitions = m.description.Partitions
	t := &tenure{service: v.Service, slot: at}
	err := jet.Attempt(ctx, jet.RequestTimeout, func(ctx context.Context) (err error) {
		t.lease, err = checkpoint.Claim(ctx, v.heads, at, seen.head, seen.revision, v.cfg.Name, v.cfg.Lease)
		return err
	})
	if err != nil {
		return err
	}
	m.claims.Inc()
	if created := v.creations[at]; seen.revision == 0 {
		if time.Since(created.last) > 2*v.cfg.Lease {
			created.count = 0
		}
		v.creations[at] = creation{created.count + 1, time.Now()}
	}
	t.log = v.cfg.Logger.With("model", at.Model, "partition", at.Partition, "epoch", t.lease.Head().Epoch)
	if at.Generation > 0 {
		t.log = t.log.With("generation", at.Generation)
	}
	t.faults = fault.NewTracker(t.log, m.faults)
	held, abort := context.WithCancelCause(context.WithoutCancel(ctx))
	leaving, leave := context.WithCancel(held)
	t.abort, t.leave = abort, leave
	unlink := context.AfterFunc(ctx, leave)

	v.setTenure(at, t)
	v.started.Go(func() {
		defer unlink()
		defer v.setTenure(at, nil)
		if err := t.run(leaving, held); errors.Is(err, particles.ErrNewer) {
			v.declined.Store(at, decline{t.lease.Head().Epoch, err})
		} else if err != nil {
			v.refuse(err)
		}
	})
	return nil
}
