package stream

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/model"
	"example.com/gibbs/stream/internal/checkpoint"
)

// An Action is what a service does with a model of its config.
type Action string

// The actions.
const (
	Start  Action = "start"  // Nothing has been learnt, so it starts from the oldest message in its input.
	Keep   Action = "keep"   // Its stored state goes on as it is.
	Refit  Action = "refit"  // It is fitted again from what is stored, while the old answer is served.
	Replay Action = "replay" // It reads its whole input again, while the old answer is served.
	Refuse Action = "refuse" // The change would lose rows.
)

// A Plan says what a service would do with one model of a config.
type Plan struct {
	Model   string
	Action  Action
	Changes []string // One for each setting that differs from the stored ones.
	Why     string   // Why what is stored does not suffice, if so.
	Rows    int64    // Learnt, as of the last checkpoints.

	Moves      bool     // The refit waits until publishers have left the old input streams for the new.
	FromNow    bool     // The refit leaves past rows as they were, as [model.Spec.FromNow] allows.
	CanFromNow bool     // That would lift the refusal.
	Lost       LostRows // What a reset would cost, if the change is refused.
}

// ErrConfigChanged means that a model's settings cannot be changed without losing rows. See [Preview] and [Reset].
var ErrConfigChanged = errors.New("config changed")

// Err returns nil unless the change is refused. It then matches [ErrConfigChanged].
func (p Plan) Err() error {
	if p.Action != Refuse {
		return nil
	}
	remedy := "undo the change"
	if p.CanFromNow {
		remedy += `, or set "from_now: true" to leave past rows as they are`
	}
	return fmt.Errorf(`model %s: %w: %s; %s; %s, or start again with "updater reset %[1]s", which loses %[6]s`,
		p.Model, ErrConfigChanged, strings.Join(p.Changes, ", "), p.Why, remedy, p.Lost)
}

func configChanged(name string, cause error) error {
	return fmt.Errorf(`model %[1]s: %[2]w: %[3]w; undo the change, or delete the stored state with "updater reset %[1]s"`, name, ErrConfigChanged, cause)
}

// Preview says what a service with this config would do with each model, in order, given what NATS now holds. It changes nothing.
// Its error is one that the service would fail to start with, other than a refused change.
func Preview(ctx context.Context, js jetstream.JetStream, cfg Config, specs ...model.Spec) (plans []Plan, err error) {
	s, err := New(js, cfg, specs...)
	if err != nil {
		return nil, err
	}
	if err := s.openHeads(ctx); err != nil && !errors.Is(err, ErrNoState) {
		return nil, err
	}
	for _, spec := range specs {
		plan, err := s.preview(ctx, (*s.wishes.Load())[spec.Name])
		if err != nil {
			return nil, err
		}
		plans = append(plans, plan)
	}
	return plans, nil
}

func (s *Service) preview(ctx context.Context, w *wish) (Plan, error) {
	plan := Plan{Model: w.spec.Name, Action: Start}
	m, err := s.newModel(w, w.firstGeneration(), nil)
	if err != nil {
		return plan, err
	}
	if _, err := lookAtInput(ctx, m.sources[0], s.lastInput(ctx, w.spec.Name)); err != nil {
		return plan, fmt.Errorf("model %s: %w", plan.Model, err)
	}
	if s.heads == nil {
		return plan, nil
	}
	lineage, err := s.readLineage(ctx, w)
	if err != nil {
		return plan, err
	}
	plan, _, err = s.planChange(ctx, w, lineage)
	return plan, err
}

// planChange decides how the serving generation can become what the wish asks for.
func (s *Service) planChange(ctx context.Context, w *wish, lineage checkpoint.Lineage) (plan Plan, next checkpoint.Generation, err error) {
	plan, next = Plan{Model: w.spec.Name, Action: Keep}, w.firstGeneration()
	next.Number, next.Spans = lineage.NextNumber(), lineage.Serving.Spans
	old, err := s.newModel(w, *lineage.Serving, lineage.Forgotten)
	if err != nil {
		return plan, next, err
	}
	all, err := s.readStored(ctx, old.slots())
	if plan.Rows = all.rows; err != nil {
		return plan, next, err
	} else if w.fulfilledBy(lineage.Serving) {
		if all.origin() == nil {
			plan.Action = Start
		}
		return plan, next, nil
	}

	diff, err := model.Diff(old.spec, w.spec)
	if err != nil {
		return plan, next, err
	}
	if plan.Changes, plan.Moves = diff.Changes, diff.Moves; w.fulfilledBy(lineage.Next) { // It is under way.
		if plan.Action, plan.Why = Replay, diff.Why; lineage.Next.Refit {
			plan.Action = Refit
		}
		return plan, *lineage.Next, nil
	}
	if diff.Need == model.NeedsWholeHistory {
		if diff.Need, err = all.needForLongerMemory(ctx, old.spec); err != nil {
			return plan, next, err
		}
	}
	if diff.Need != model.NeedsStore {
		plan.Why = diff.Why
	}
	if diff.Need == model.NeedsRawRows && !diff.Moves {
		m, err := s.newModel(w, next, nil)
		if err == nil {
			next.Start, err = all.replayStart(ctx, m)
		}
		if err != nil {
			return plan, next, err
		}
	}

	switch {
	case diff.Need == model.NeedsStore:
		plan.Action = Refit
	case next.Start != nil:
		plan.Action = Replay
	case all.rows == 0:
		plan.Action = Start
	case w.spec.FromNow && diff.CanRefit:
		plan.Action, plan.FromNow = Refit, true
	default:
		plan.Action, plan.CanFromNow, plan.Lost = Refuse, diff.CanRefit, LostRows{Rows: all.rows, Of: all.rows}
		if diff.Moves {
			plan.Why += ", and a replay cannot go with a change of partition_streams"
		} else if diff.Need == model.NeedsRawRows {
			if plan.Why += ", and the input does not hold them all"; old.spec.Subject == w.spec.Subject {
				plan.Lost, err = countLostRows(ctx, old, all)
			}
		}
	}
	next.Refit = plan.Action == Refit
	plan.Moves = plan.Moves && next.Refit
	next.Moved = plan.Moves
	return plan, next, err
}

// needForLongerMemory returns what it takes to give more weight to old rows: the store, unless a key has dropped some.
func (all stored) needForLongerMemory(ctx context.Context, spec model.Spec) (model.Need, error) {
	for _, from := range all.checkpoints {
		if forgot, err := from.HasForgotten(ctx, spec); forgot || err != nil {
			return model.NeedsRawRows, err
		}
	}
	return model.NeedsStore, nil
}
