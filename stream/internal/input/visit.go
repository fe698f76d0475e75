package input

import (
	"context"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/model"
	"example.com/gibbs/stream/internal/fault"
	"example.com/gibbs/stream/internal/jet"
)

// Visit hands over the messages that a stream now holds, oldest first, for as long as it
// is patient. It returns the last sequence that it read.
func Visit(ctx context.Context, source Source, info *jetstream.StreamInfo, without []model.Span, patience time.Duration, visit func(model.Message)) uint64 {
	ctx, stop := context.WithTimeout(ctx, patience)
	defer stop()
	from := FreshStart(info)
	sink := &visitor{visit: visit}
	r := NewReader(ReaderConfig{
		Source: source, Sink: sink, Name: "none: counting rows", Without: without, Tick: time.Second, HoldLimit: patience,
		Furthest: func() *jet.Mark { return nil }, Faults: fault.Unheard(), Log: slog.New(slog.DiscardHandler),
	}, from)
	sink.moved = func() {
		if r.read.Load() >= info.State.LastSeq {
			stop()
		}
	}
	_ = r.Run(ctx) // It ends only with ctx.
	r.Between(func(at Position) { from = at })
	return from.Sequence
}

type visitor struct {
	visit func(model.Message)
	moved func()
}

func (v *visitor) Ingest(_ context.Context, m model.Message) error {
	v.visit(m)
	return nil
}

func (v *visitor) RaiseGap()      {}
func (v *visitor) SetLag(int64)   {}
func (v *visitor) SetRead(uint64) { v.moved() }
