package checkpoint

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"testing"
)

func segmentOf(columns ...func(row int) float64) (segment []byte) {
	for i := range segmentRows {
		for _, column := range columns {
			segment = binary.LittleEndian.AppendUint64(segment, math.Float64bits(column(i)))
		}
	}
	return segment
}

func TestPackingLosesNoBitAndHalvesLatencies(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	latency := func(int) float64 { return math.Round(1000*math.Exp(4+rng.NormFloat64())) / 1000 }
	stored := func(i int) float64 { return 1.7e9 + float64(i/100)*0.020000123 }
	noise := func(int) float64 { return math.Float64frombits(rng.Uint64()) }
	odd := func(i int) float64 { return []float64{0, math.Copysign(0, -1), 1 << 62, -1e-300, math.Inf(1), 7}[i%6] }
	lateOddity := func(i int) float64 { return float64(i) + math.Pi*float64(i/(segmentRows-1)) }
	for name, c := range map[string]struct {
		segment []byte
		share   float64
	}{
		"latencies":    {segmentOf(latency), 0.4},
		"with times":   {segmentOf(latency, stored), 0.3},
		"computed":     {segmentOf(func(i int) float64 { return latency(i) + 0.001 }), 0.5},
		"noise":        {segmentOf(noise), 1},
		"of all kinds": {segmentOf(noise, odd, latency, lateOddity), 0.9},
	} {
		packed := pack(c.segment)
		if back, err := unpack(nil, packed); err != nil || !bytes.Equal(back, c.segment) || float64(len(packed)) > c.share*float64(len(c.segment)) {
			t.Errorf("%s: %d bytes became %d, and came back as %d (%v)", name, len(c.segment), len(packed), len(back), err)
		}
		if _, err := unpack(nil, packed[:len(packed)-3]); err == nil {
			t.Errorf("%s: a segment that is cut short was read", name)
		}
	}
}

func BenchmarkPack(b *testing.B) {
	segment := segmentOf(func(int) float64 { return math.Round(1000*math.Exp(4+rand.NormFloat64())) / 1000 })
	b.Run("pack", func(b *testing.B) {
		for b.SetBytes(columnBytes); b.Loop(); {
			pack(segment)
		}
	})
	b.Run("unpack", func(b *testing.B) {
		packed := pack(segment)
		for b.SetBytes(columnBytes); b.Loop(); {
			segment, _ = unpack(segment, packed)
		}
	})
}
