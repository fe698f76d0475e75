package particles_test

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"os"
	"testing"

	"example.com/gibbs/particles"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

var writeSamples = flag.Bool("write-samples", false, "write the stored samples of the newest format, before it is released")

// newestFormat is the one that Save writes.
const newestFormat = 2

const storedRows = 5000

// storedKinds use every part of the format between them. Their rows follow a
// formula, so that they are the same on every platform.
func storedKinds(format int) map[string]problem {
	rows := make([]float64, 2*storedRows)
	for i := range rows {
		rows[i] = float64(i*i%1009*7%23) / 4
	}
	small := func(l loss.Loss, halfLife float64, laws ...prior.Prior) problem {
		return problem{particles.Config{Loss: l, Priors: laws, Particles: 512, HalfLife: halfLife, Seed: 1}, rows}
	}
	folded := small(loss.Student(0, 4), 0, wide, prior.HalfCauchy(1))
	folded.Reference = []float64{3, 1}
	kinds := map[string]problem{"folded": folded, "fading": small(loss.Normal(), 400, wide, prior.HalfNormal(9))}
	if format > 1 {
		window := small(loss.Huber(0, 2), 0, wide)
		window.Window = 900
		kinds["quadrature"], kinds["regression"] = window, small(loss.Huber(1, 2), 0, wide, wide)
	}
	return kinds
}

func storedSample(t testing.TB, format int, name string, p problem) []byte {
	path := fmt.Sprintf("testdata/format%d-%s.gz", format, name)
	if *writeSamples && format == newestFormat {
		post := start(t, p.Config)
		observe(t, post, p.rows[:storedRows])
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		if err := errors.Join(post.Save(w), w.Close(), os.WriteFile(path, packed.Bytes(), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	packed, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		t.Fatal(err)
	}
	saved, err := io.ReadAll(r)
	if err != nil {
		t.Fatal(err)
	}
	return saved
}

func TestStoredSamplesOpenAndCarryOn(t *testing.T) {
	for format := 1; format <= newestFormat; format++ {
		for name, p := range storedKinds(format) {
			post := restore(t, storedSample(t, format, name, p), p.Config)
			if post.N() != int64(storedRows/p.Loss.Facts().Fields) {
				t.Fatalf("format %d, %s: %d rows", format, name, post.N())
			}
			observe(t, post, p.rows[storedRows:])
			s := snapshot(t, post)
			p.Alpha = s.Alpha
			p.importance(t, s).require(t, s)
		}
	}
}

// FuzzRestore mends the checksum, so that damage reaches the fields behind it.
// Whatever Restore accepts must then be safe to use.
func FuzzRestore(f *testing.F) {
	kinds := storedKinds(1)
	samples := map[string][]byte{}
	for name, p := range kinds {
		samples[name] = storedSample(f, newestFormat, name, p)
		f.Add(name == "folded", uint32(200), []byte{1})
	}
	f.Fuzz(func(t *testing.T, folded bool, at uint32, patch []byte) {
		name := map[bool]string{true: "folded", false: "fading"}[folded]
		body := bytes.Clone(samples[name][:len(samples[name])-crc32.Size])
		copy(body[int(at%math.MaxInt32)%len(body):], patch)
		body = binary.LittleEndian.AppendUint32(body, crc32.Checksum(body, crc32.MakeTable(crc32.Castagnoli)))
		if post, err := particles.Restore(t.Context(), bytes.NewReader(body), kinds[name].Config); err == nil {
			_, _ = post.Observe(t.Context(), kinds[name].rows[:300])
			_, _ = post.Snapshot(t.Context())
		}
	})
}
