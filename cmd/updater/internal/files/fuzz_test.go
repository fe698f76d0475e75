package files

import (
	"fmt"
	"strings"
	"testing"

	"example.com/gibbs/internal/rows/rowstest"
)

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
		r, err := openEncoder(strings.NewReader(content), strings.Fields(names), Options{})
		for err == nil && r.Next() == nil {
			var values []string
			for i := 0; i < len(r.Names) && err == nil; i++ {
				var value any
				value, err = rowstest.Field(r, r.Names, i)
				values = append(values, fmt.Sprint(value))
			}
			if err != nil {
				return
			}
			line, err := r.AppendJSON(nil)
			if got, want := rowstest.Message(string(line), names), strings.Join(values, " "); got != want || err != nil {
				t.Fatalf("%q reads as %q, want %q (%v)", line, got, want, err)
			}
		}
	})
}
