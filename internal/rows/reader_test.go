package rows_test

import (
	"strings"
	"testing"

	"example.com/gibbs/internal/rows"
	"example.com/gibbs/internal/rows/rowstest"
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
		{`[{"y":1},{"y":NaN,"s":"],"},{"y":2,"y":2},[3],{"y":4}]`, "y", "1 | missing@1 | syntax@1 | syntax@1 | 4"},
		{"{\"y\":1,\"s\":\"a\"}\n{\"y\":2,\"s\":\"\xff\"}\n{\"y\":3,\"s\":\"é\"}", "y", "1 | syntax@2 | 3"},
		{"{\n \"y\": oops,\n \"list\": [\n  {\"y\": 9}\n ]\n}\n{\"y\":1}", "y", "syntax@1 | 1"},
		{"[{\"y\":1}\n{\"y\":2}", "y", "1 | syntax@2 | 2"},
		{"[{\"y\":\n{\"y\":2}\n{\"y\":3}", "y", "syntax@1 | 2 | syntax@3 | 3"},
		{"```json\n{\"y\":1}\n```", "y", "syntax@1 | 1 | syntax@3"},
		{"y\n1", "y", "syntax@1 | 1"},
		{`[{"y":1},`, "y", "1 | syntax@1"},
		{`[1,23`, "y", "1 | syntax@1"},
		{nested(rows.MaxDepth) + "\n" + nested(rows.MaxDepth+1) + "\n" + nested(2), "y", "1 | limit@2 | 1"},
		{strings.Repeat(`{"a":`, 100_000), "y", "limit@1"},
	} {
		if got := rowstest.Message(c.message, c.names); got != c.want {
			t.Errorf("%.200q\n got %s\nwant %s", c.message, got, c.want)
		}
	}
}
