package rows

import (
	"encoding/json"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

func checkShortDecimal(t *testing.T, text string) (length int) {
	var b [DecimalSlack]byte
	copy(b[:], text)
	x, length := ShortDecimal(&b, '.')
	if length == 0 {
		return 0
	}
	want, err := strconv.ParseFloat(text[:length], 64)
	if err != nil || math.Float64bits(x) != math.Float64bits(want) || IsDigit(b[length]) || NumberLength(b[:length]) != length {
		t.Fatalf("%q: read %d bytes as %v, want %v", text, length, x, want)
	}
	return length
}

func TestShortDecimalsMatchStrconv(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 300_000 {
		text := strconv.FormatFloat(rng.NormFloat64()*math.Pow10(rng.IntN(22)-4), 'f', rng.IntN(22), 64)
		digits := len(text) - strings.Count(text, "-") - strings.Count(text, ".")
		if length := checkShortDecimal(t, text+",9"); digits <= 19 && len(strings.Split(text, ".")[0]) < 15 && length != len(text) {
			t.Fatalf("%s missed the fast path", text)
		}
	}
}

func TestPlainLengthStopsAtTheFirstByteThatIsNotPlain(t *testing.T) {
	for c := range 256 {
		for at := range 16 {
			text := []byte("a b!c#d+e-f~g[h]")
			want := len(text)
			if text[at] = byte(c); c < ' ' || c > 127 || c == '"' || c == ',' {
				want = at
			}
			if got := PlainLength(text, '"', ','); got != want {
				t.Fatalf("%q: %d, want %d", text, got, want)
			}
		}
	}
}

func FuzzShortDecimal(f *testing.F) {
	f.Add("-0.00012345678901,")
	f.Add("9999999999999.999999")
	f.Add("0.0000000000000000000")
	f.Add("8796093022208.000977") // Just past halfway between two floats.
	f.Fuzz(func(t *testing.T, text string) { checkShortDecimal(t, text) })
}

// FuzzMessage holds a reader that has learnt a shape to one that has not, and both to encoding/json.
func FuzzMessage(f *testing.F) {
	const pad = `"pad":"........................................"`
	f.Add(`{"y":1.5,"a":{"b":"x"},"k":null,`+pad+`}`, `{"y":-2e3,"a":{"b":7},"k":"é",`+pad+`}`)
	f.Add(`{"y":1,"k":[true,2]}`, "[{\"y\":\"2\",\"k\":\"\\n\"},{\"y\":NaN}]\n{\"y\":3}")
	f.Fuzz(func(t *testing.T, earlier, message string) {
		r := NewMessageReader([]string{"y", "a.b", "k"})
		r.Reset([]byte(earlier))
		for !errors.Is(r.Next(), io.EOF) {
		}
		data := []byte(message)
		r.Reset(data)
		for {
			err := r.Next()
			if errors.Is(err, io.EOF) {
				break
			} else if r.Row() > len(data)+1 {
				t.Fatal("more rows than bytes")
			} else if err != nil {
				continue
			}
			fresh := NewMessageReader(r.Names)
			fresh.Reset(r.Raw)
			if err := fresh.Next(); err != nil {
				t.Fatalf("accepted %q: %v", r.Raw, err)
			}
			for i := range r.Names {
				if got, want := r.Cells[i], fresh.Cells[i]; string(got.Text) != string(want.Text) || (got.Kind == Absent) != (want.Kind == Absent) {
					t.Fatalf("%q: field %d is %q, want %q", r.Raw, i, got.Text, want.Text)
				}
			}
			if strings.Contains(string(r.Raw), "NaN") || strings.Contains(string(r.Raw), "Infinity") {
				continue // Beyond encoding/json.
			}
			var object map[string]json.RawMessage
			if err := json.Unmarshal(r.Raw, &object); err != nil {
				t.Fatalf("accepted %q: %v", r.Raw, err)
			}
			if want, err := strconv.ParseFloat(string(object["y"]), 64); err == nil {
				if got, err := r.Number(0); got != want || err != nil {
					t.Fatalf("%q: y is %v (%v)", r.Raw, got, err)
				}
			}
		}
		if string(data) != message {
			t.Fatal("the message was changed")
		}
	})
}
