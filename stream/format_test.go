package stream

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"flag"
	"fmt"
	"hash/crc32"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/natstest"
	"example.com/gibbs/model"
	"example.com/gibbs/particles"
	"example.com/gibbs/stream/internal/checkpoint"
	"example.com/gibbs/stream/internal/fault"
	"example.com/gibbs/stream/internal/jet"
)

var writeSample = flag.String("write-sample", "", "write a sample of the present format to this file in testdata")

func sampleSpecs() []model.Spec {
	history, statistics := median("history"), median("statistics")
	history.Key, history.Partitions, history.Alpha = []string{"k"}, 2, 0
	statistics.Loss, statistics.HalfLifeRows = "normal", 1000
	statistics.Priors = map[string]string{"mean": "normal(0, 10)", "sd": "halfnormal(5)"}
	return []model.Spec{history, statistics}
}

func sampleHistory() [][]byte { return [][]byte{rows(1, 4200, 1), rows(2, 30, 3)} }

// A sample is a zip of the stored messages, by subject, and of the answers that they gave.
func TestWriteSample(t *testing.T) {
	if *writeSample == "" {
		t.Skip("when the format gets a new version: go test ./stream -run WriteSample -write-sample testdata/store-N.zip")
	}
	b := newBench(t)
	r := b.run(onlyAtStop, sampleSpecs()...)
	b.publish("gibbs.obs.history", sampleHistory()...)
	b.publish("gibbs.obs.statistics", rows(3, 500, 1))
	answers, err := json.Marshal([]*model.Posterior{b.await("history", "k0", 4210), b.await("history", "k2", 10), b.await("statistics", "", 500)})
	b.must(err)
	r.stop()

	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	add := func(name string, data []byte) {
		w, err := archive.Create(name)
		b.must(err)
		_, err = w.Write(data)
		b.must(err)
	}
	add("answers.json", answers)
	for _, name := range []string{"KV_" + checkpoint.HeadBucket, checkpoint.StateStream} {
		subjects, err := jet.ListSubjects(t.Context(), b.js, name, ">")
		b.must(err)
		for subject := range subjects {
			message, err := b.stream(name).GetLastMsgForSubject(t.Context(), subject)
			b.must(err)
			add(subject, message.Data)
		}
	}
	b.must(archive.Close())
	b.must(os.WriteFile(*writeSample, file.Bytes(), 0o644))
}

func openSample(t testing.TB) (messages map[string][]byte, answers []model.Posterior) {
	b := bench{TB: t}
	messages = natstest.Unzip(t, "testdata/store-1.zip")
	b.must(json.Unmarshal(messages["answers.json"], &answers))
	delete(messages, "answers.json")
	return messages, answers
}

// The sample may have been made on another type of CPU, so its numbers need not recur to the last digit.
func TestStoredSampleOpensAndGoesOn(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	messages, answers := openSample(t)
	b.run(quick, median("other")).stop()
	for subject, data := range messages {
		b.publish(subject, data)
	}
	r := b.run(quick, sampleSpecs()...)
	for _, want := range answers {
		for i, p := range b.await(want.Model, want.Key, want.N).Parameters {
			if w := want.Parameters[i]; !(math.Abs(float64((p.Mean-w.Mean)/w.SD)) < 0.5) {
				t.Errorf("%s.%s has %+v, and had %+v", want.Model, want.Key, p, w)
			}
		}
	}

	// With these rows far above them, the median is found only if the stored rows are read.
	more := slices.Repeat([]byte(`{"k":"k0","y":30}`+"\n"), 2874)
	b.publish("gibbs.obs.history", more)
	got := b.await("history", "k0", 4210+2874)
	want := exactMedian(slices.Concat(append(sampleHistory(), more)...), float64(got.Alpha))
	// Four standard errors, with as few as 64 effective particles.
	if p := got.Parameters[0]; !(math.Abs(float64(p.Mean)-want) < 0.5*float64(p.SD)) || slices.Contains(got.Flags, "unverified") {
		t.Errorf("the median is %+v with flags %v, want %v", p, got.Flags, want)
	}
	if r.metric("gibbs_faults_total", fault.Checkpoint)+r.metric("gibbs_faults_total", fault.History) > 0 {
		t.Error("the sample was found damaged")
	}
}

// exactMedian returns by quadrature the posterior mean of the model median, for key k0.
func exactMedian(lines []byte, alpha float64) float64 {
	grid := floats.Span(make([]float64, 4000), -5, 35)
	logDensity := floats.MulTo(make([]float64, len(grid)), grid, grid)
	floats.Scale(-1.0/200, logDensity)
	for line := range bytes.Lines(lines) {
		var y float64
		if _, err := fmt.Sscanf(string(line), `{"k":"k0","y":%g}`, &y); err == nil {
			for i, theta := range grid {
				logDensity[i] -= alpha * math.Abs(y-theta) / 2
			}
		}
	}
	mean, logTotal := 0.0, floats.LogSumExp(logDensity)
	for i, theta := range grid {
		mean += theta * math.Exp(logDensity[i]-logTotal)
	}
	return mean
}

// stateOnly is the storage of one key that has no history.
type stateOnly []byte

func (s stateOnly) Load(context.Context, uint64) ([]byte, error) { return s, nil }
func (stateOnly) History(uint64) particles.Store                 { return nil }

// FuzzState overwrites part of the sample's index or of a key's state, mends the checksum, and resumes from them.
// Any error will do, but no panic, hang or endless allocation.
func FuzzState(f *testing.F) {
	messages, _ := openSample(f)
	b := bench{TB: f}
	store := checkpoint.NewBlobs(nil, nil, checkpoint.Slot{Model: "statistics", Partition: 0}, jet.Windows{}, nil)
	h, err := checkpoint.DecodeHead(messages["$KV.gibbs.statistics.0"])
	b.must(err)
	m, err := checkpoint.DecodeManifest(messages[store.Subject(h.Current.Manifest, 0)])
	b.must(err)
	saved := messages[store.Subject(checkpoint.StatesIn(m.Parts)[0], 0)]
	backlog := 12 + int(binary.LittleEndian.Uint32(saved[4:]))
	for frame := range uint8(3) {
		f.Add(frame, uint16(0), []byte{})
		f.Add(frame, uint16(8), []byte{0xff, 0xff, 0xff, 0x7f})
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, which uint8, at uint16, patch []byte) {
		index, state := slices.Clone(m.Index), slices.Clone(saved)
		frame := [][]byte{index, state[:backlog], state[backlog:]}[which%3]
		body := frame[:len(frame)-4]
		copy(body[int(at)%len(body):], patch)
		binary.LittleEndian.PutUint32(frame[len(body):], crc32.Checksum(body, crc32.MakeTable(crc32.Castagnoli)))

		set, err := model.New(sampleSpecs()[1], model.WithStorage(stateOnly(state), index), model.WithDir(dir))
		if err == nil {
			defer set.Close()
			_, err = set.Answer(t.Context(), model.Query{Kind: model.KindPosterior})
		}
		if len(patch) == 0 && err != nil || err != nil && strings.Contains(err.Error(), "runtime error") {
			t.Error(err)
		}
	})
}
