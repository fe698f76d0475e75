package checkpoint

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"testing"

	"example.com/gibbs/internal/natstest"
	"example.com/gibbs/particles"
)

// storedSample returns the messages of the released format, by subject.
func storedSample(t testing.TB) map[string][]byte {
	return natstest.Unzip(t, "../../testdata/store-1.zip")
}

func TestEveryFlippedBitOfAHeadIsCaughtOrHarmless(t *testing.T) {
	messages := storedSample(t)
	data := messages["$KV.gibbs.statistics.0"]
	want, err := DecodeHead(data)
	if err != nil || want.Current == nil {
		t.Fatal(want, err)
	}
	for bit := range 8 * len(data) {
		flipped := slices.Clone(data)
		flipped[bit/8] ^= 1 << (bit % 8)
		if got, err := DecodeHead(flipped); !IsUnreadable(err) && !reflect.DeepEqual(got, want) {
			t.Fatalf("%s was read", flipped)
		}
	}
	if _, err := DecodeHead(bytes.Replace(data, []byte(`"version":1`), []byte(`"version":100`), 1)); !errors.Is(err, particles.ErrNewer) {
		t.Errorf("a later version gives %v", err)
	}
}

// FuzzCheckpoint reads bytes as a head and as a manifest, past the checksums that would refuse nearly all of them.
func FuzzCheckpoint(f *testing.F) {
	messages := storedSample(f)
	for _, data := range messages {
		var sealed sealedHead
		if json.Unmarshal(data, &sealed) == nil {
			f.Add([]byte(sealed.Head))
		} else if bytes.HasPrefix(data, manifestMagic[:]) {
			f.Add(data)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		sealed, _ := json.Marshal(sealedHead{formatVersion, checksum(data), data})
		for _, data := range [][]byte{data, sealed} {
			if h, err := DecodeHead(data); err == nil {
				checkRoundTrip(t, h, DecodeHead)
			} else if !IsUnreadable(err) {
				t.Error(err)
			}
		}
		if m, err := DecodeManifest(data); err == nil {
			checkRoundTrip(t, m, DecodeManifest)
		} else if !IsUnreadable(err) {
			t.Error(err)
		}
	})
}

func checkRoundTrip[T interface{ Encode() ([]byte, error) }](t *testing.T, value T, decode func([]byte) (T, error)) {
	data, err := value.Encode()
	again, decodeErr := decode(data)
	if err != nil || decodeErr != nil || !reflect.DeepEqual(again, value) {
		t.Errorf("%+v comes back as %+v (%v, %v)", value, again, err, decodeErr)
	}
}
