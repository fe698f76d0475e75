package rows

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

func checkShortDecimal(t *testing.T, text string) (length int) {
	var b [decimalSlack]byte
	copy(b[:], text)
	x, length := shortDecimal(&b, '.')
	if length == 0 {
		return 0
	}
	want, err := strconv.ParseFloat(text[:length], 64)
	if err != nil || math.Float64bits(x) != math.Float64bits(want) || isDigit(b[length]) || numberLength(b[:length]) != length {
		t.Fatalf("%q: read %d bytes as %v, want %v", text, length, x, want)
	}
	return length
}

func TestShortDecimalsMatchStrconv(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 300_000 {
		text := strconv.FormatFloat(rng.NormFloat64()*math.Pow10(rng.IntN(22)-4), 'f', rng.IntN(22), 64)
		digits := len(strings.NewReplacer("-", "", ".", "").Replace(text))
		if length := checkShortDecimal(t, text+",9"); digits <= 19 && len(strings.Split(text, ".")[0]) < 15 && length != len(text) {
			t.Fatalf("%s missed the fast path", text)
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
		transcript(r)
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
			fresh := NewMessageReader(r.names)
			fresh.Reset(r.raw)
			if err := fresh.Next(); err != nil {
				t.Fatalf("accepted %q: %v", r.raw, err)
			}
			for i := range r.names {
				if got, want := r.cells[i], fresh.cells[i]; string(got.text) != string(want.text) || (got.kind == absent) != (want.kind == absent) {
					t.Fatalf("%q: field %d is %q, want %q", r.raw, i, got.text, want.text)
				}
			}
			var object map[string]json.RawMessage
			if err := json.Unmarshal(r.raw, &object); err != nil {
				t.Fatalf("accepted %q: %v", r.raw, err)
			}
			if want, err := strconv.ParseFloat(string(object["y"]), 64); err == nil {
				if got, err := r.Number(0); got != want || err != nil {
					t.Fatalf("%q: y is %v (%v)", r.raw, got, err)
				}
			}
		}
		if string(data) != message {
			t.Fatal("the message was changed")
		}
	})
}

// FuzzFile checks that a file reads alike however it arrives, and that its rows keep their values as messages.
func FuzzFile(f *testing.F) {
	f.Add("y,k,t,v\n" + strings.Repeat("1.5,a,2024-01-31,x\n-20,\"b\"\"\",7,1e3\n", 3))
	f.Add("Title\r\nY;K;T;V\r\n" + strings.Repeat("1.234,5;007;13/01/2024;1,5\r\nNA;1,5;;true\r\n", 3))
	f.Add(strings.Repeat(`{"y":1.5,"k":"a","t":12,"v":null}`+"\n", 3))
	f.Add(`[{"y":1,"k":"a","t":12},` + "\n" + `{"y":2,"k":"b","t":"2024-01-31 10:00"}]`)
	f.Add("1\n2.5\n-3e2\n")
	f.Fuzz(func(t *testing.T, content string) {
		if strings.HasPrefix(content, "\x1f\x8b") {
			t.Skip("where damage shows in gzip depends on the size of reads")
		}
		const names = "y k t v"
		readFile(t, content, "y", Options{})
		readFile(t, content, names, Options{})
		r, err := Open(strings.NewReader(content), strings.Fields(names), Options{})
		for err == nil && r.Next() == nil {
			var values []string
			for i := 0; i < len(r.names) && err == nil; i++ {
				var value any
				value, err = field(r, i)
				values = append(values, fmt.Sprint(value))
			}
			if err != nil {
				return
			}
			line, err := r.AppendJSON(nil)
			if got, want := readMessage(string(line), names), strings.Join(values, " "); got != want || err != nil {
				t.Fatalf("%q reads as %q, want %q (%v)", line, got, want, err)
			}
		}
	})
}
