package particles

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"
	"strings"

	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/work"
)

// Why Restore refuses a saved posterior.
var (
	ErrCorrupt  = errors.New("saved posterior is damaged")
	ErrMismatch = errors.New("saved posterior does not fit the config")
	ErrNewer    = errors.New("saved state was written by a newer release")
)

// A saved posterior is magic, the format version, the fields in the order of
// [Posterior.code], and a CRC-32C of all that. Numbers are little-endian.
// Every format must keep the magic, the version and the checksum where they are,
// since that is how an older release tells a newer format from damage.
const (
	magic         = "gibbs posterior\n"
	formatVersion = 2
)

// Save writes the posterior. Sealed history is included only if Config.History is nil.
func (p *Posterior) Save(w io.Writer) error {
	witness, err := p.witness(context.Background())
	if err != nil {
		return err
	}
	var room []byte
	if buffer, ok := w.(*bytes.Buffer); ok { // Then no copy is needed.
		buffer.Grow(p.savedBytes())
		room = buffer.AvailableBuffer()
	}
	c := &codec{data: append(slices.Grow(room, p.savedBytes()), magic...), version: formatVersion}
	c.integers(&c.version)
	for _, s := range p.settings() {
		c.text(&s.value)
	}
	c.slice(&p.problem.cfg.Reference)
	witness.code(c)
	p.code(c)
	_, err = w.Write(binary.LittleEndian.AppendUint32(c.data, crc32.Checksum(c.data, past.Castagnoli)))
	return err
}

// savedBytes estimates what Save writes.
func (p *Posterior) savedBytes() int {
	if p.Light() {
		return 768 + 4*len(p.log.Tail)
	}
	return p.Bytes()
}

// Restore reads what Save wrote. Given the same rows on the same type of CPU, the
// result carries on bit for bit as the saved posterior would have. Of the config,
// only Reference, Surprise and TrustTimes may differ, and History must hold the same segments.
func Restore(ctx context.Context, r io.Reader, cfg Config) (*Posterior, error) {
	data, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	c, err := openSaved(data)
	if err != nil {
		return nil, err
	}
	p, err := allocate(cfg)
	if err != nil {
		return nil, err
	}
	for _, s := range p.settings() {
		var saved string
		if c.text(&saved); !c.damaged && saved != s.value {
			return nil, fmt.Errorf("%w: %s was %.200s, and is now %.200s", ErrMismatch, s.name, saved, s.value)
		}
	}
	var reference []float64
	var saved witness
	c.slice(&reference)
	saved.code(c)
	if p.code(c); c.damaged || len(c.data) > 0 || !p.consistent() {
		return nil, fmt.Errorf("%w: its parts do not agree", ErrCorrupt)
	}
	if now, err := p.witness(ctx); err != nil {
		return nil, err
	} else if err := saved.match(now); err != nil {
		return nil, err
	}
	if p.pooled == nil && p.state.cloud.U.N == 0 {
		if err := p.transact(ctx, func(s *step) { work.AbortOn(s.sampler.condense()) }); err != nil {
			return nil, err
		}
	}
	if c.version == 1 { // Its open rows are scored against a centre, which it did not store.
		p.refreshLookout()
	}
	if !slices.Equal(reference, p.problem.cfg.Reference) && p.problem.cfg.Reference != nil {
		if err := p.transact(ctx, (*step).followNewReference); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// CheckFormat reports whether this release reads the format of what Save wrote, without
// restoring it. Its error matches [ErrNewer] or [ErrCorrupt].
func CheckFormat(saved []byte) error {
	_, err := openSaved(saved)
	return err
}

// openSaved checks the frame of a saved posterior, and returns a reader of its fields.
func openSaved(data []byte) (*codec, error) {
	end := len(data) - crc32.Size
	if end < len(magic) || string(data[:len(magic)]) != magic {
		return nil, fmt.Errorf("%w: it does not begin as one", ErrCorrupt)
	}
	if crc32.Checksum(data[:end], past.Castagnoli) != binary.LittleEndian.Uint32(data[end:]) {
		return nil, fmt.Errorf("%w: wrong checksum", ErrCorrupt)
	}
	c := &codec{data: data[len(magic):end], reading: true}
	switch c.integers(&c.version); {
	case c.version < 1:
		return nil, fmt.Errorf("%w: it has no format version", ErrCorrupt)
	case c.version > formatVersion:
		return nil, fmt.Errorf("%w: a posterior has format %d, and this release reads up to format %d", ErrNewer, c.version, formatVersion)
	}
	return c, nil
}

type setting struct{ name, value string }

// settings returns what must not change between Save and Restore.
func (p *Posterior) settings() []setting {
	var cfg Config
	var shape string
	if p.pooled != nil {
		cfg, shape = p.pooled.cfg, p.pooled.shape()
	} else {
		cfg = p.problem.cfg
		shape = fmt.Sprintf("%d parameters, %d fields, a statistic of %d", p.problem.d, p.problem.objective.Fields, len(p.state.statistic))
	}
	priors := make([]string, len(cfg.Priors))
	for j, law := range cfg.Priors {
		priors[j] = law.String()
	}
	var hypotheses []byte
	for _, h := range cfg.Hypotheses {
		hypotheses = past.AppendFloats(past.AppendFloats(hypotheses, h.Theta), []float64{h.Prior})
	}
	if cfg.Weighted {
		shape += ", weighted"
	}
	if cfg.Clustered {
		shape += ", clustered"
	}
	if cfg.AutoWindow {
		shape += ", in an automatic window"
	} else if cfg.Window > 0 {
		shape += fmt.Sprint(", in a window of ", cfg.Window)
	}
	return []setting{
		{"the loss's shape", shape},
		{"priors", strings.Join(priors, " ")},
		{"the hypotheses' checksum", fmt.Sprint(crc32.Checksum(hypotheses, past.Castagnoli))},
		{"alpha", fmt.Sprint(cfg.Alpha)},
		{"particles", fmt.Sprint(cfg.Particles)},
		{"seed", fmt.Sprint(cfg.Seed)},
		{"half-life", fmt.Sprint(cfg.HalfLife)},
		{"timed", fmt.Sprint(cfg.Timed)},
		{"history in memory", fmt.Sprint(p.memory != nil || p.pooled != nil && p.pooled.memory != nil)},
	}
}

// followNewReference sums the past's loss at a reference that was not followed so far.
func (s *step) followNewReference() {
	if s.regret, s.record.contest = (Regret{}), (Contest{}); !s.finite() {
		s.referenceLoss = past.At(s.w, s.sampler.wholePast(), s.cfg.Reference)
		return
	}
	s.referenceLoss = math.NaN() // A finite set keeps no rows, only its own members' losses.
	if i := slices.IndexFunc(s.cfg.Hypotheses, func(h Hypothesis) bool { return slices.Equal(h.Theta, s.cfg.Reference) }); i >= 0 {
		s.referenceLoss = s.cloud.Potential[i]
	}
}
