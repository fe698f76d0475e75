package rows

import (
	"fmt"
	"strings"
	"testing"
)

func TestMessages(t *testing.T) {
	nested := func(depth int) string {
		return `{"y":1,"z":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
	}
	for _, c := range []struct{ message, names, want string }{
		{``, "y", ""},
		{`[]`, "y", ""},
		{` {"y": 1.5, "other": [1, {"y": 9}]} `, "y", "1.5"},
		{`[{"y":1},{"y":"2.5"},{"y":true},{"y":false},{"y":-1e3}]`, "y", "1 | 2.5 | 1 | 0 | -1000"},
		{"{\"y\":1}\r\n\n{\"y\":2}{\"y\":3}\n[{\"y\":4}]", "y", "1 | 2 | 3 | 4"},
		{"{\n  \"y\": 1\n}\n{\n  \"y\": \"x\"\n}", "y", "1 | value@4"},
		{"12.5", "y", "12.5"},
		{"[1, 2]\n3\n\"4\"", "y", "1 | 2 | 3 | 4"},
		{"12.5", "y x", "syntax@1"},
		{"1\n1,5\n12 ms\n01\n1.\n2", "y", "1 | syntax@2 | syntax@3 | syntax@4 | syntax@5 | 2"},
		{`{"a":{"b":{"c":1}},"a.d":2}`, "a.b.c a.d", "1 2"},
		{`{"a":{"b":1},"a.b":2}`, "a.b", "syntax@1"},
		{`{"\u0079":1,"k":"a\nb\u00e9"}`, "y k", "1 a\nbé"},
		{`[{"k":7},{"k":"NA"},{"k":""},{"k":null},{"k":{}}]`, "k", "7 | NA | missing@1 | missing@1 | value@1"},
		{`[{"k":" a\u0303 "},{"k":" "}]`, "k", "ã | missing@1"},
		{`[{"v":"7"},{"v":"eu"},{"v":true},{"v":null},{}]`, "v", "7 | eu | true | <nil> | <nil>"},
		{`[{"t":"1970-01-01T00:01:00.5Z"},{"t":45000},{"t":"01/02/2024"}]`, "t", "60.5 | 45000 | value@1"},
		{`[{},{"Y":1},{"y":null},{"y":"NA"},{"y":"1,5"},{"y":1e999},{"y":[1]}]`, "y", "missing@1 | missing@1 | missing@1 | missing@1 | value@1 | value@1 | value@1"},

		{"{\"y\":1}\nnot json\n{\"y\":\n{\"y\":2}\n{\"y\":3} x\n{\"y\":4", "y", "1 | syntax@2 | syntax@3 | 2 | syntax@5 | syntax@6"},
		{`[{"y":1},{"y":NaN,"s":"],"},{"y":2,"y":2},[3],{"y":4}]`, "y", "1 | syntax@1 | syntax@1 | syntax@1 | 4"},
		{"{\"y\":1,\"s\":\"a\"}\n{\"y\":2,\"s\":\"\xff\"}\n{\"y\":3,\"s\":\"é\"}", "y", "1 | syntax@2 | 3"},
		{"{\n \"y\": oops,\n \"list\": [\n  {\"y\": 9}\n ]\n}\n{\"y\":1}", "y", "syntax@1 | 1"},
		{"[{\"y\":1}\n{\"y\":2}", "y", "1 | syntax@2 | 2"},
		{"[{\"y\":\n{\"y\":2}\n{\"y\":3}", "y", "syntax@1 | 2 | syntax@3 | 3"},
		{`[{"y":1},`, "y", "1 | syntax@1"},
		{`[1,23`, "y", "1 | syntax@1"},
		{nested(MaxDepth) + "\n" + nested(MaxDepth+1) + "\n" + nested(2), "y", "1 | limit@2 | 1"},
		{strings.Repeat(`{"a":`, 100_000), "y", "limit@1"},
	} {
		if got := readMessage(c.message, c.names); got != c.want {
			t.Errorf("%.200q\n got %s\nwant %s", c.message, got, c.want)
		}
	}
}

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
	transcript(r)
	if got := strings.Join(r.Columns(), " "); got != "y a b.c e" {
		t.Errorf("got %s", got)
	}
}

func TestAppendJSON(t *testing.T) {
	for _, c := range []struct{ content, names, want string }{
		{"Key;Size KB;When;other\n007;1.234,5;13/01/1970;x\nNA;;14/01/1970;x\n", "key size_kb when",
			`{"key":"007","size_kb":1234.5,"when":1036800}` + "\n" + `{"key":"NA","when":1123200}` + "\n"},
		{"a.b,c\n1.50,\"say \"\"hi\"\"\"\n", "", `{"a.b":1.50,"c":"say \"hi\""}` + "\n"},
		{"[{\n\"y\": 1.50\n}, {\"y\": 2}]", "y", `{"y":1.50}` + "\n" + `{"y": 2}` + "\n"},
	} {
		r, err := Open(strings.NewReader(c.content), strings.Fields(c.names), Options{})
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
		r, _ := Open(strings.NewReader("x;z\n"+cell+";1\n"), []string{"x"}, Options{})
		_ = r.Next()
		if _, err := r.Number(0); err != nil {
			_, _ = r.Time(0)
		}
		_, _ = r.Text(0)
		if line, err := r.AppendJSON(nil); !strings.Contains(fmt.Sprint(string(line), err), want) {
			t.Errorf("%s: got %s, %v", cell, line, err)
		}
	}
	r, _ := Open(strings.NewReader("x,z\n"+strings.Repeat("45323,1\n", 20)), []string{"x"}, Options{Dates: "serial"})
	r.ExpectNumbers([]int{0})
	_ = r.Next()
	_, _ = r.Time(0)
	if line, err := r.AppendJSON(nil); err == nil {
		t.Errorf("a day that is also a number became %s", line)
	}
}
