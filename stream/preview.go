package stream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/model"
	"example.com/gibbs/particles"
	"example.com/gibbs/stream/internal/checkpoint"
	"example.com/gibbs/stream/internal/fault"
	"example.com/gibbs/stream/internal/input"
	"example.com/gibbs/stream/internal/jet"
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

	FromNow    bool // The refit leaves past rows as they were, as [model.Spec.FromNow] allows.
	CanFromNow bool // That would lift the refusal.
	Loss       Loss // What a reset would cost, if the change is refused.
}

// A Loss counts the rows that a model has learnt, and that its input no longer holds.
type Loss struct {
	Rows, Of  int64
	Estimated bool // The input was too long to read to its end.
}

func (l Loss) String() string {
	if l.Estimated {
		return fmt.Sprintf("about %d of its %d rows", l.Rows, l.Of)
	}
	return fmt.Sprintf("%d of its %d rows", l.Rows, l.Of)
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
		p.Model, ErrConfigChanged, strings.Join(p.Changes, ", "), p.Why, remedy, p.Loss)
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

// openHeads is for a Service that only looks, and is never run.
func (s *Service) openHeads(ctx context.Context) (err error) {
	s.heads, err = s.js.KeyValue(ctx, checkpoint.HeadBucket)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		s.heads = nil
		return ErrNoState
	} else if jet.LacksJetStream(err) {
		return noJetStream(s.js.Options().Domain)
	}
	return err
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

// lookAtInput returns the present state of a model's input stream, or nil if that has yet to be created.
func lookAtInput(ctx context.Context, source input.Source, last string) (*jetstream.StreamInfo, error) {
	source.ReadOnly = true
	stream, err := source.Find(ctx, last)
	if errors.Is(err, input.ErrNotYet) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return stream.CachedInfo(), nil
}

// readLineage returns a model's lineage or, if it has none, the one that it would be given.
func (s *Service) readLineage(ctx context.Context, w *wish) (checkpoint.Lineage, error) {
	lineage, err := checkpoint.ReadLineage(ctx, s.js, w.spec.Name)
	if err == nil && lineage.Serving == nil {
		var first checkpoint.Generation
		first, _, err = s.firstGeneration(ctx, w)
		first.Spans, lineage.Serving = len(lineage.Forgotten), &first
	}
	return lineage, err
}

// firstGeneration describes what is stored for a model with no lineage: by the settings in its checkpoints, or else by
// the wish. It also returns the heads that are of another number of partitions, and have read nothing.
func (s *Service) firstGeneration(ctx context.Context, w *wish) (first checkpoint.Generation, idle []checkpoint.StoredHead, err error) {
	first = w.firstGeneration()
	heads, err := checkpoint.ListHeads(ctx, s.js, s.heads, w.spec.Name)
	if err != nil {
		return first, nil, err
	}
	for _, h := range heads {
		if h.Slot.Generation > 0 || h.Head.Retired || h.Err != nil {
			continue
		}
		if h.Head.Current == nil && h.Head.Partitions != first.Partitions {
			idle = append(idle, h)
		}
		_, summary, err := s.openCheckpoint(ctx, h.Slot, h.Head)
		if err == nil && summary.Settings != nil {
			return checkpoint.Generation{Settings: summary.Settings, Partitions: h.Head.Partitions}, nil, nil
		} else if err != nil && !isUnreadable(err) { // What is unreadable is left to the slot's owner, which may recover from it.
			return first, nil, err
		}
	}
	return first, idle, nil
}

func isUnreadable(err error) bool {
	return checkpoint.IsUnreadable(err) || errors.Is(err, particles.ErrCorrupt)
}

// openCheckpoint returns the current checkpoint of a slot, for reading only.
func (s *Service) openCheckpoint(ctx context.Context, at checkpoint.Slot, h checkpoint.Head) (from model.Predecessor, summary model.IndexSummary, err error) {
	if h.Current == nil {
		return from, summary, nil
	}
	state, err := s.js.Stream(ctx, checkpoint.StateStream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return from, summary, fmt.Errorf("the store is %w: %w", checkpoint.ErrDamaged, checkpoint.ErrStoreGone)
	} else if err != nil {
		return from, summary, err
	}
	from.Sequence, from.Time = h.Current.Position.Sequence, time.Unix(0, h.Current.Position.Time)
	if from.Storage, from.Index, err = checkpoint.View(ctx, checkpoint.NewBlobs(s.js, state, at, s.windows, fault.Unheard()), h.Current); err != nil {
		return from, summary, err
	}
	summary, err = model.SummariseIndex(from.Index)
	return from, summary, err
}

// stored is what the slots of one generation hold, by partition.
type stored struct {
	heads       []checkpoint.Head
	checkpoints []model.Predecessor
	rowsOf      []int64
	rows        int64
}

func (s *Service) readStored(ctx context.Context, slots []checkpoint.Slot) (all stored, err error) {
	for _, at := range slots {
		h, _, err := checkpoint.ReadHead(ctx, s.heads, at.String())
		if err != nil {
			return all, err
		}
		from, summary, err := s.openCheckpoint(ctx, at, h)
		if err != nil {
			return all, err
		}
		all.heads, all.checkpoints, all.rows = append(all.heads, h), append(all.checkpoints, from), all.rows+summary.Rows
		all.rowsOf = append(all.rowsOf, summary.Rows)
	}
	return all, nil
}

// origin returns where the earliest of the slots began to read, or nil if none has.
func (all stored) origin() (earliest *input.Position) {
	for _, h := range all.heads {
		if h.Origin != nil && (earliest == nil || h.Origin.Sequence < earliest.Sequence) {
			earliest = h.Origin
		}
	}
	return earliest
}

// ofInput returns the part that is of the partitions which read one of a model's sources.
func (all stored) ofInput(m *runningModel, source int) stored {
	if len(m.sources) == 1 {
		return all
	}
	return stored{all.heads[source:][:1], all.checkpoints[source:][:1], all.rowsOf[source:][:1], all.rowsOf[source]}
}

// replayStart returns where a replay by m would begin in each of its sources, or nil if any of them has lost messages.
func (all stored) replayStart(ctx context.Context, m *runningModel) (start []input.Position, err error) {
	for i, source := range m.sources {
		part := all.ofInput(m, i)
		origin := part.origin()
		if origin == nil {
			return nil, nil
		}
		info, err := lookAtInput(ctx, source, origin.Stream)
		if err != nil || !part.replayable(info) {
			return nil, err
		}
		start = append(start, *origin)
	}
	return start, nil
}

// replayable reports whether a stream still holds every message that the slots have read.
func (all stored) replayable(info *jetstream.StreamInfo) bool {
	origin := all.origin()
	if info == nil || origin == nil {
		return false
	}
	now := input.FreshStart(info)
	return now.Stream == origin.Stream && now.Created == origin.Created && now.Sequence <= origin.Sequence && now.Holes <= origin.Holes &&
		!slices.ContainsFunc(all.heads, func(h checkpoint.Head) bool {
			return h.Current != nil && (h.Current.Position.After != 0 || h.Current.Position.Sequence > info.State.LastSeq)
		})
}

// planChange decides how the serving generation can become what the wish asks for.
func (s *Service) planChange(ctx context.Context, w *wish, lineage checkpoint.Lineage) (plan Plan, next checkpoint.Generation, err error) {
	plan, next = Plan{Model: w.spec.Name, Action: Keep}, w.firstGeneration()
	next.Number, next.Spans = lineage.Revision+1, lineage.Serving.Spans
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
	if plan.Changes = diff.Changes; w.fulfilledBy(lineage.Next) { // It is under way.
		if plan.Action, plan.Why = Replay, diff.Why; lineage.Next.Refit {
			plan.Action = Refit
		}
		return plan, *lineage.Next, nil
	}
	for _, from := range all.checkpoints {
		if diff.Need == model.NeedsWholeHistory && err == nil {
			if forgot, readErr := from.HasForgotten(ctx, old.spec); forgot || readErr != nil {
				diff.Need, err = model.NeedsRawRows, readErr
			}
		}
	}
	if err != nil {
		return plan, next, err
	} else if diff.Need < model.NeedsRawRows {
		plan.Action, next.Refit = Refit, true
		return plan, next, nil
	}

	m, err := s.newModel(w, next, nil)
	if err != nil {
		return plan, next, err
	}
	if diff.Need == model.NeedsRawRows {
		next.Start, err = all.replayStart(ctx, m)
	}
	switch plan.Why = diff.Why; {
	case err != nil:
	case next.Start != nil:
		plan.Action = Replay
	case all.rows == 0:
		plan.Action = Start
	case w.spec.FromNow && diff.CanRefit:
		plan.Action, plan.FromNow, next.Refit = Refit, true, true
	default:
		plan.Action, plan.CanFromNow = Refuse, diff.CanRefit
		if plan.Loss = (Loss{Rows: all.rows, Of: all.rows}); diff.Need == model.NeedsRawRows && old.spec.Subject == m.spec.Subject {
			plan.Loss, err = countLoss(ctx, old, all)
		}
		if diff.Need == model.NeedsRawRows {
			plan.Why += ", and the input does not hold them all"
		}
	}
	return plan, next, err
}

// countingTime is how long the input is read to count its rows. The rest is then estimated.
const countingTime = 5 * time.Second

// countLoss counts the rows in a generation's checkpoints that its input no longer holds.
func countLoss(ctx context.Context, m *runningModel, all stored) (total Loss, err error) {
	for i, source := range m.sources {
		loss, err := countLossIn(ctx, m, source, all.ofInput(m, i))
		if err != nil {
			return total, err
		}
		total = Loss{total.Rows + loss.Rows, total.Of + loss.Of, total.Estimated || loss.Estimated}
	}
	return total, nil
}

func countLossIn(ctx context.Context, m *runningModel, source input.Source, all stored) (Loss, error) {
	loss := Loss{Rows: all.rows, Of: all.rows}
	origin := all.origin()
	if origin == nil || all.rows == 0 {
		return loss, nil
	}
	info, err := lookAtInput(ctx, source, origin.Stream)
	if err != nil || info == nil {
		return loss, err
	} else if all.replayable(info) {
		return Loss{Of: all.rows}, nil
	}
	count, err := m.spec.RowCounter()
	if err != nil {
		return loss, err
	}
	var held float64
	var last uint64
	for _, from := range all.checkpoints {
		last = max(last, from.Sequence)
	}
	first := input.Start(info).Sequence
	if info.State.LastSeq = min(info.State.LastSeq, last); info.State.LastSeq <= first {
		return loss, nil
	}
	read := input.Visit(ctx, source, info, m.without, countingTime/time.Duration(len(m.sources)), func(message model.Message) {
		count(message, func(partition int, observations int64) {
			if m.source(partition).Pattern.Is(source.Pattern) && !message.Time.After(all.checkpoints[partition%len(all.checkpoints)].Time) {
				held += float64(observations)
			}
		})
	})
	if loss.Estimated = read < info.State.LastSeq; loss.Estimated {
		held *= float64(info.State.LastSeq-first) / float64(max(input.Distance(first, read), 1))
	}
	loss.Rows = max(all.rows-int64(held), 0)
	return loss, ctx.Err()
}
