package files

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"example.com/gibbs/internal/rows/rowstest"
	"example.com/gibbs/model"
)

func TestJSONFiles(t *testing.T) {
	for content, want := range map[string]string{
		"[\n  {\"y\": 1},\n  {\"y\": 2}\n]\n":        "1 | 2",
		"\ufeff{\"y\":1}\r{\"y\":2}\r":               "1 | 2",
		gzipped("{\"y\":1}\n{\"y\":2}\n"):            "1 | 2",
		"```json\n{\"y\":1}\n{\"y\":2}\n```\n":       "1 | 2",
		"// a note\n{\"y\":1}\n":                     "syntax@1 | 1",
		"oops\n{\"y\":1}\n":                          "syntax@1 | 1",
		`[{"y":1},{"y":{2},{"y":3}`:                  "1 | syntax@1 | STOP line 1: the array cannot be read past the bad row here",
		"[Latency]\ny,x\n1,2\n":                      "1",
		"[" + strings.Repeat(" ", 5000) + "12.5, 2]": "12.5 | 2",
	} {
		if got := readFile(t, content, "y", Options{}); got != want {
			t.Errorf("%.200q\n got %s\nwant %s", content, got, want)
		}
	}
}

func TestAllFindsNestedFields(t *testing.T) {
	r, _ := Open(strings.NewReader(`{"a":1,"b":{"c":2},"d":[3],"y":4}`+"\n"+`{"e":5}`), []string{"y"}, Options{All: true})
	rowstest.Transcript(r, nil)
	if got := strings.Join(r.Names, " "); got != "y a b.c e" {
		t.Errorf("got %s", got)
	}
}

func TestAppendJSON(t *testing.T) {
	for _, c := range []struct{ content, names, want string }{
		{"Key;Size KB;When;other\n007;1.234,5;13/01/1970;x\nNA;;14/01/1970;x\n", "key size_kb when",
			`{"key":"007","size_kb":1234.5,"when":1036800}` + "\n" + `{"key":"NA","when":1123200}` + "\n"},
		{"a.b,c\n1.50,\"say \"\"hi\"\"\"\n", "", `{"a.b":1.50,"c":"say \"hi\""}` + "\n"},
		{"[{\n\"y\": 1.50\n}, {\"y\": 2}]", "y", `{"y": 1.50}` + "\n" + `{"y": 2}` + "\n"},
	} {
		r, err := openEncoder(strings.NewReader(c.content), strings.Fields(c.names), Options{})
		var got []byte
		for err == nil && r.Next() == nil {
			got, err = r.AppendJSON(got)
		}
		if string(got) != c.want || err != nil {
			t.Errorf("%q\n got %s (%v)\nwant %s", c.content, got, err, c.want)
		}
	}
}

func TestAppendJSONKeepsBothMeaningsOfAFieldOrStops(t *testing.T) {
	for cell, want := range map[string]string{
		"1.5": `{"x":"1.5"}`, "1706693400": `{"x":"1706693400"}`, "2024-01-31": `{"x":"2024-01-31"}`,
		"1,5": "cannot hold both", "1,234.5": "cannot hold both", "31/01/2024": "cannot hold both",
	} {
		r, _ := openEncoder(strings.NewReader("x;z\n"+cell+";1\n"), []string{"x"}, Options{})
		_ = r.Next()
		if _, err := r.Number(0); err != nil {
			_, _ = r.Time(0)
		}
		_, _ = r.Text(0)
		if line, err := r.AppendJSON(nil); !strings.Contains(fmt.Sprint(string(line), err), want) {
			t.Errorf("%s: got %s, %v", cell, line, err)
		}
	}
	r, _ := openEncoder(strings.NewReader("x,z\n"+strings.Repeat("45323,1\n", 20)), []string{"x"}, Options{Dates: "serial"})
	_ = r.Next()
	_ = r.Numbers(make([]float64, 1), []int{0})
	_, _ = r.Time(0)
	if line, err := r.AppendJSON(nil); err == nil {
		t.Errorf("a day that is also a number became %s", line)
	}
}

func TestAFormulaThatChoosesAFieldReadsItAsTheTableDoes(t *testing.T) {
	spec := model.Spec{
		Name: "m", Loss: "bernoulli", Target: "y", Time: "t", Priors: map[string]string{"p": "beta(1, 1)"},
		Derive: map[string]string{"t": "absent ?? local"},
	}
	r, _ := openEncoder(strings.NewReader("local,y\n31/01/2024 09:30,1\n"), []string{"y", "absent", "local"}, Options{})
	validate, err := spec.Validator(r)
	if err := cmp.Or(err, r.Next(), validate()); err != nil {
		t.Fatal(err)
	}
	if line, err := r.AppendJSON(nil); string(line) != `{"y":1,"local":1706693400}`+"\n" {
		t.Errorf("got %s, %v", line, err)
	}
}
