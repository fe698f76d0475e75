package stream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/model"
)

func logistic(features int) model.Spec {
	spec := model.Spec{Name: "m", Loss: "logistic", Target: "y", Seed: 1, Priors: map[string]string{"*": "normal(0, 3)"}}
	for j := range features {
		spec.Features = append(spec.Features, fmt.Sprint("x", j))
	}
	return spec
}

// fill publishes rows with so many features, a message to each key in turn.
func (b *bench) fill(rng *rand.Rand, rows, perMessage, features, keys int) {
	for i := range rows / perMessage {
		var message []byte
		for range perMessage {
			score := rng.NormFloat64()
			message = append(message, '{')
			for j := range features {
				x := rng.NormFloat64()
				score += x / float64(2+j)
				message = fmt.Appendf(message, `"x%d":%.5f,`, j, x)
			}
			message = fmt.Appendf(message, `"y":%v}`+"\n", count(score > 0))
		}
		_, err := b.js.PublishAsync(fmt.Sprint("gibbs.obs.m.k", i%keys), message, jetstream.WithStallWait(time.Minute))
		b.must(err)
		if i%(1+2000/perMessage) == 0 {
			<-b.js.PublishAsyncComplete()
		}
	}
	<-b.js.PublishAsyncComplete()
}

// learn runs the service, with default settings, and times it from when it answers until it has learnt the last so many rows of a total.
func (b *bench) learn(spec model.Spec, rows, total int) time.Duration {
	r := b.run(Config{}, spec)
	defer r.stop()
	set, err := r.local(firstSlot)
	b.must(err)
	began, before := time.Now(), set.Stats().Observations
	for set.Stats().Observations < int64(total) {
		time.Sleep(5 * time.Millisecond)
	}
	return time.Since(began) * time.Duration(rows) / time.Duration(max(int64(total)-before, 1))
}

// drain times a bare consumer that reads messages from a sequence on, and parses their JSON and its numbers.
func (b *bench) drain(from uint64, messages int) time.Duration {
	consumer, err := b.js.OrderedConsumer(b.Context(), "GIBBS_OBS_m", jetstream.OrderedConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: from,
	})
	b.must(err)
	ctx, finish := context.WithCancelCause(b.Context())
	decoder, buffer, began := new(jsontext.Decoder), new(bytes.Buffer), time.Now()
	consuming, err := consumer.Consume(func(message jetstream.Msg) {
		*buffer = *bytes.NewBuffer(message.Data())
		decoder.Reset(buffer)
		var err error
		for err == nil {
			if decoder.PeekKind() != '0' {
				_, err = decoder.ReadToken()
			} else if number, _ := decoder.ReadValue(); number != nil {
				_, err = strconv.ParseFloat(string(number), 64)
			}
		}
		if messages--; messages == 0 || !errors.Is(err, io.EOF) {
			finish(err)
		}
	}, jetstream.PullMaxBytes(4<<20))
	b.must(err)
	defer consuming.Stop()
	<-ctx.Done()
	b.must(unless(errors.Is(context.Cause(ctx), io.EOF), "%v", context.Cause(ctx)))
	return time.Since(began)
}

// BenchmarkIngest takes a backlog of logistic rows (d = 8) into a model that already has a million,
// and gives its rate as a share of a bare consumer's on the same messages.
func BenchmarkIngest(b *testing.B) {
	for _, c := range []struct{ perMessage, rows int }{{1, 500_000}, {100, 1_000_000}} {
		b.Run(fmt.Sprint(c.perMessage, "-a-message"), func(b *testing.B) {
			bench, spec, rng := newBench(b), logistic(7), rand.New(rand.NewPCG(1, 1))
			bench.run(Config{InputBytes: 8 << 30}, spec).stop()
			total := 1_000_000
			bench.fill(rng, total, 1000, 7, 1)
			bench.learn(spec, total, total)
			var ours, bare time.Duration
			for b.Loop() {
				from := bench.stream("GIBBS_OBS_m").CachedInfo().State.LastSeq + 1
				bench.fill(rng, c.rows, c.perMessage, 7, 1)
				bare += bench.drain(from, c.rows/c.perMessage)
				total += c.rows
				ours += bench.learn(spec, c.rows, total)
			}
			b.ReportMetric(float64(b.N*c.rows)/ours.Seconds(), "rows/s")
			b.ReportMetric(float64(b.N*c.rows)/bare.Seconds(), "bare-rows/s")
			b.ReportMetric(bare.Seconds()/ours.Seconds(), "of-bare")
		})
	}
}

// BenchmarkCores learns the same backlog from the start on one core and on two, NATS server included.
func BenchmarkCores(b *testing.B) {
	for name, c := range map[string]struct{ features, keys, rows int }{
		"many-keys":             {1, 200, 400_000},
		"one-large-model-young": {31, 1, 100_000},
		"one-large-model":       {31, 1, 1_000_000},
	} {
		b.Run(name, func(b *testing.B) {
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
			bench, spec := newBench(b), logistic(c.features)
			bench.run(Config{}, spec).stop()
			bench.fill(rand.New(rand.NewPCG(1, 1)), c.rows, 100, c.features, c.keys)
			var took [3]time.Duration
			for b.Loop() {
				for cores := 1; cores <= 2; cores++ {
					runtime.GOMAXPROCS(cores)
					bench.must(Reset(b.Context(), bench.js, "m"))
					took[cores] += bench.learn(spec, c.rows, c.rows)
				}
			}
			b.ReportMetric(float64(b.N*c.rows)/took[2].Seconds(), "rows/s")
			b.ReportMetric(took[1].Seconds()/took[2].Seconds(), "speed-up")
		})
	}
}

// BenchmarkCheckpoint changes every key, and times the checkpoint of a stop, and the restart until a key answers.
func BenchmarkCheckpoint(b *testing.B) {
	for _, keys := range []int{10, 2000} {
		b.Run(fmt.Sprint(keys, "-keys"), func(b *testing.B) {
			bench, spec, rng := newBench(b), logistic(0), rand.New(rand.NewPCG(1, 1))
			r := bench.run(Config{CheckpointInterval: time.Hour}, spec)
			var commit, restart time.Duration
			var written float64
			for round := int64(1); b.Loop(); round++ {
				bench.fill(rng, 100*keys, 100, 0, keys)
				for key := range keys {
					bench.await("m", fmt.Sprint("k", key), 100*round)
				}
				began := time.Now()
				r.stop()
				commit, written, began = commit+time.Since(began), written+r.metric("gibbs_checkpoint_bytes_total"), time.Now()
				r = bench.run(Config{CheckpointInterval: time.Hour}, spec)
				bench.await("m", "k0", 100*round)
				restart += time.Since(began)
			}
			b.ReportMetric(commit.Seconds()*1000/float64(b.N), "commit-ms")
			b.ReportMetric(restart.Seconds()*1000/float64(b.N), "restart-ms")
			b.ReportMetric(written/1e6/float64(b.N), "MB")
		})
	}
}

// BenchmarkQuery is a round trip over NATS.
func BenchmarkQuery(b *testing.B) {
	bench := newBench(b)
	bench.run(Config{}, median("m"))
	bench.publish("gibbs.obs.m", rows(1, 1000, 1))
	bench.await("m", "", 1000)
	for client := NewClient(bench.js); b.Loop(); {
		_, err := client.Ask(b.Context(), "posterior", "m", nil)
		bench.must(err)
	}
}
