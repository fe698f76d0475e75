package model_test

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
	"testing"

	"example.com/gibbs/model"
	"example.com/gibbs/particles"
)

// withVersion returns a checksummed record with another byte in the place of its format version.
func withVersion(record []byte, at int, version byte) []byte {
	body := slices.Clone(record[:len(record)-crc32.Size])
	body[at] = version
	return binary.LittleEndian.AppendUint32(body, crc32.Checksum(body, crc32.MakeTable(crc32.Castagnoli)))
}

func TestANewerFormatIsNeitherDamageNorAnotherConfig(t *testing.T) {
	d := newDisk()
	r := start(t, rate(), d.option())
	r.send("a", "1")
	r.flush()
	d.begin(r)()
	const emptyBacklogBytes = 12
	backlog, posterior := d.states[1][:emptyBacklogBytes], d.states[1][emptyBacklogBytes:]
	must(t, errors.Join(model.CheckIndex(d.index), model.CheckState(d.states[1])))

	for version, want := range map[byte]error{100: particles.ErrNewer, 0: particles.ErrCorrupt} {
		index := withVersion(d.index, 0, version)
		_, err := model.New(rate(), model.WithStorage(d, index))
		errs := []error{err, model.CheckIndex(index)}
		for _, state := range [][]byte{
			slices.Concat(withVersion(backlog, 0, version), posterior),
			slices.Concat(backlog, withVersion(posterior, len("gibbs posterior\n"), version)),
		} {
			other := newDisk()
			other.index, other.states[1] = d.index, state
			errs = append(errs, model.CheckState(state), start(t, rate(), other.option()).Flush(t.Context()))
		}
		for i, err := range errs {
			for _, kind := range []error{particles.ErrNewer, particles.ErrCorrupt, particles.ErrMismatch} {
				if errors.Is(err, kind) != errors.Is(want, kind) {
					t.Errorf("version %d, case %d: got %v, want %v", version, i, err, want)
				}
			}
		}
	}
}
