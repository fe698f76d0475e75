package files

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"example.com/gibbs/internal/rows"
)

func gzipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write([]byte(text))
	w.Close()
	return b.String()
}

func utf16(order unicode.Endianness, bom unicode.BOMPolicy, text string) string {
	encoded, _ := unicode.UTF16(order, bom).NewEncoder().String(text)
	return encoded
}

func TestSavedFilesReadAsTheCleanOne(t *testing.T) {
	const clean = "key,ms,size_kb\nSão Paulo,1234.5,12000\nNA,-2.25,3\nus,0.125,45\n"
	const want = "São Paulo 1234.5 12000 | NA -2.25 3 | us 0.125 45"
	with := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	for name, content := range map[string]string{
		"clean":            clean,
		"semicolons":       with(",", ";"),
		"tabs":             with(",", "\t"),
		"pipes":            with(",", "|"),
		"decimal commas":   with(",", ";", ".", ","),
		"quoted commas":    with("1234.5", `"1234,5"`, "-2.25", `"-2,25"`, "0.125", `"0,125"`),
		"thousands commas": with("1234.5", `"1,234.5"`, "12000", `"12,000"`),
		"thousands points": with(",", ";", "1234.5", "1.234,5", "12000", "12.000", ".", ","),
		"thousands spaces": with(",", ";", "1234.5", "1\u00a0234,5", "12000", "12 000", ".", ","),
		"typographic":      with("-", "−"),
		"exponents":        with("1234.5", "1.2345E+03", "0.125", "+.125"),
		"crlf":             with("\n", "\r\n"),
		"cr":               with("\n", "\r"),
		"no last line end": strings.TrimSpace(clean),
		"utf-8 mark":       "\ufeff" + clean,
		"utf-16 le":        utf16(unicode.LittleEndian, unicode.UseBOM, with(",", "\t", "\n", "\r\n")),
		"utf-16 be":        utf16(unicode.BigEndian, unicode.UseBOM, clean),
		"gzip":             gzipped(clean),
		"gzipped utf-16":   gzipped(utf16(unicode.LittleEndian, unicode.UseBOM, clean)),
		"decomposed":       with("ã", "a\u0303"),
		"header case":      with("key,ms,size_kb", " Key , MS ,Size KB"),
		"numpy header":     "# " + clean,
		"title":            "Latency, by region\n\nExported,2024-01-31,\n" + clean,
		"sep line":         "sep=;\n" + with(",", ";"),
		"code fence":       "```csv\n" + clean + "```\n",
		"empty rows":       with("\n", "\n\n,,\n  \n"),
		"padded":           with(",", " ,  "),
		"all quoted":       `"` + strings.TrimSuffix(with(",", `","`, "\n", "\"\n\""), `"`),
		"last separator":   with("\n", ",\n"),
		"extra column":     with("size_kb\n", "size_kb,note\n", "\n", ",\"a \"\"b\"\",\nc\"\n"),
		"latin-1 unread":   with("size_kb\n", "size_kb,note\n", "\n", ",caf\xe9\n"),
	} {
		if got := readFile(t, content, "key ms size_kb", Options{}); got != want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestTables(t *testing.T) {
	for _, c := range []struct {
		content, names string
		options        Options
		want           string
	}{
		{"y,x\n1,2\nNA,2\n,2\n1,n/a\nnan,1\n3,4\n", "y x", Options{}, "1 2 | missing@3 | missing@4 | missing@5 | missing@6 | 3 4"},
		{"y\nabc\ninf\n1e999\n0x10\n1_0\n(2)\n5%\nTRUE\n007\n", "y", Options{}, "value@2 | value@3 | value@4 | value@5 | value@6 | value@7 | value@8 | 1 | 7"},
		{"y,x\n1\n1,2,3\n1,2,,\n\"1,2\n3,4\n", "y", Options{}, "syntax@2 | syntax@3 | 1 | syntax@5 | 3"},
		{"k,y\n\"a\nb\",1\n5\" disk,x\n\xff,2\n", "k y", Options{}, "a\nb 1 | value@4 | syntax@5"},
		{"k,y\na,1\nb,2\nTotal,3\n,\n", "y", Options{}, "1 | 2 | syntax@4"},
		{"k,y\na,1\nTotal,1\n\nSource: sales,\n", "y", Options{}, "1 | syntax@3 | missing@5"},
		{"k,y\na,1\nb,2\nTotal,3\nAverage:,1.5\nMax,2\n", "y", Options{}, "1 | 2 | syntax@4 | syntax@5 | syntax@6"},
		{"k,y\na,1\nMin,1\n\nMEAN,1\n", "y", Options{}, "1 | syntax@3 | syntax@5"},
		{"k,y\na,1\nSubtotal,1\nmean,2\nb,3\nGrand Total,6\n", "y", Options{}, "1 | syntax@3 | 2 | 3 | syntax@6"},
		{"k,y\nMax,1\nBo,2\nTotal,3\nStd Dev,0.7\nMax,2\n", "y", Options{}, "1 | 2 | syntax@4 | syntax@5 | syntax@6"},
		{"id,rating,y\n1,Good,1\n2,Average,3\n", "y", Options{}, "1 | 3"},
		{"id,rating,y\n1,Average,1\n2,Good,3\n,Average,2\n", "y", Options{}, "1 | 3 | syntax@4"},
		{"year,region,y\n2024,EU,1\n2024,Total,1\n", "y", Options{}, "1 | syntax@3"},
		{"k,y\nmean,1\n", "y", Options{}, "1"},
		{"k,y\nAda,1\nMax,2\n", "y", Options{}, "1 | 2"},
		{"k,y\nmean,1\nmax,2\nmean,3\nmax,4\n", "y", Options{}, "1 | 2 | 3 | 4"},
		{"k,y\ntotal,1\nb,2\ntotal,3\n", "y", Options{}, "1 | 2 | 3"},
		{"v\n1.5\nTrue\nNA\neu\n", "v", Options{}, "1.5 | true | <nil> | eu"},
		{"y,Y\n1,2\n", "Y y", Options{}, "2 1"},
		{"1.5\n2\n", "y", Options{}, "1.5 | 2"},
		{"y x\n1 2\n", "x", Options{Separator: " "}, "2"},
		{"Report\n\n,a,b\n0,1,2\n", "", Options{}, "1 2"},

		{"y\n45,868\n47,6\n", "y", Options{}, "45.868 | 47.6"},
		{"y\n45.868\n47.606\n", "y", Options{}, "45.868 | 47.606"},
		{"y;x\n1.234;1\n2.5;1\n", "y", Options{}, "1.234 | 2.5"},
		{"y\tx\n1.234\t1\n7\t2,5\n", "y", Options{}, "1234 | 7"},
		{"y;x\n1.234;1\n", "y", Options{Decimal: ","}, "1234"},
		{"y;x\n1.234;1\n1,5;1\n", "y", Options{Decimal: "."}, "1.234 | value@3"},
		{"y;x\n1.234;1\n", "y", Options{}, `STOP line 2, column 1 (y): "1.234" could be 1.234 or 1234; say which with --decimal point or --decimal comma`},
		{"y,x\n\"1,234\",1\n", "y", Options{}, `STOP line 2, column 1 (y): "1,234" could be 1234 or 1.234; say which with --decimal point or --decimal comma`},
		{"y;x\n1.5;1\n2,5;1\n", "y", Options{}, `1.5 | STOP line 3, column 1 (y): "2,5" does not fit the decimal mark '.' of line 2; mend it, or choose one with --decimal point or --decimal comma`},

		{"", "y", Options{}, "STOP the file is empty"},
		{"1,2\n3,4\n", "y", Options{}, "STOP the file has no header; add a first line that names its columns"},
		{"a,b\n1,2\n", "a y", Options{}, `STOP no column named "y"; the header on line 1 has "a", "b"`},
		{"y,x,y\n1,2,3\n", "y", Options{}, `STOP line 1: columns 1 and 3 are both named "y"; rename one`},
		{"gr\xf6\xdfe,x\n1,2\n", "größe", Options{}, `STOP no column named "größe": the text is not UTF-8; for a file, name its encoding, as in --encoding windows-1252`},
		{utf16(unicode.LittleEndian, unicode.IgnoreBOM, "y,x\n1,2\n"), "y", Options{}, "STOP the file is not UTF-8 text; save it as CSV or JSON, or name its encoding with --encoding"},
	} {
		if got := readFile(t, c.content, c.names, c.options); got != c.want {
			t.Errorf("%q\n got %s\nwant %s", c.content, got, c.want)
		}
	}
}

func TestTimes(t *testing.T) {
	const morning = "1.7066934e+09" // 2024-01-31T09:30:00Z
	for _, text := range []string{
		"1706693400", "1706693400000", "1706693400000000", "1706693400000000000", "2024-01-31T09:30:00Z", "2024-01-31 09:30:00", "2024-01-31T09:30:00.000Z", "2024-01-31T15:00:00+05:30",
		"2024-01-31 10:30:00+01", "2024-01-31 10:30 +01", "2024-01-31T10:30:00+0100", "2024-01-31 09:30:00 UTC", "2024/01/31 09:30", "31.01.2024 09:30",
		"31/01/2024 09:30", "1/31/2024 9:30:00 AM", "31 Jan 2024 09:30", "Jan 31, 2024 09:30", "31/Jan/2024:10:30:00 +0100",
		"Wed, 31 Jan 2024 09:30:00 GMT",
	} {
		if got := readFile(t, "t;x\n"+text+";1\n"+text+";1\n", "t", Options{}); got != morning+" | "+morning {
			t.Errorf("%s: got %s", text, got)
		}
	}
	const february1, january2 = "1.7067456e+09", "1.7041536e+09"
	for _, c := range []struct{ column, dates, want string }{
		{"01/02/2024\n13/02/2024", "", february1 + " | 1.7077824e+09"},
		{"01/02/2024\n02/13/2024\n13/02/2024", "", january2 + " | 1.7077824e+09 | value@4"},
		{"01/02/2024", "dmy", february1},
		{"1/2/24\n01.02.2024", "mdy", january2 + " | " + january2},
		{"20240201", "ymd", february1},
		{"45323", "serial", february1},
		{"45323", "seconds", "45323"},
		{"0\n45323", "", "0 | 45323"},
		{"1706693400000\n2024-02-30\n2024-01-31 09:30 EST\nNA", "", morning + " | value@3 | value@4 | missing@5"},
		{"202401310930\n1e20", "", "value@2 | value@3"},
		{"01/02/2024", "", `STOP line 2, column 1 (t): "01/02/2024" could have the day or the month first; say which with --dates dmy or --dates mdy`},
		{"24/01/31", "", `STOP line 2, column 1 (t): "24/01/31" does not show the order of its day, month and year; say with --dates dmy, mdy or ymd`},
		{"20240201", "", `STOP line 2, column 1 (t): "20240201" could be a date or seconds since 1970; say which with --dates ymd or --dates seconds`},
		{"45323.5", "", `STOP line 2, column 1 (t): "45323.5" could be a spreadsheet's date or seconds since 1970; say which with --dates serial or --dates seconds`},
	} {
		if got := readFile(t, "t\n"+c.column, "t", Options{Dates: c.dates}); got != c.want {
			t.Errorf("%q as %q\n got %s\nwant %s", c.column, c.dates, got, c.want)
		}
	}
}

func TestWhatEncodingCSVWritesIsReadBack(t *testing.T) {
	text := rapid.StringMatching(`[a-c]([a-c ,;"\n\t]{0,12}[a-c"])?`)
	rapid.Check(t, func(rt *rapid.T) {
		var file bytes.Buffer
		w := csv.NewWriter(&file)
		w.Comma = rapid.SampledFrom([]rune(",;\t")).Draw(rt, "separator")
		w.UseCRLF = rapid.Bool().Draw(rt, "crlf")
		records := [][]string{{"k1", "y", "k2"}}
		var want []string
		for i := range rapid.IntRange(0, 20).Draw(rt, "rows") {
			record := []string{text.Draw(rt, "k1"), fmt.Sprint(float64(i) / 4), text.Draw(rt, "k2")}
			records = append(records, record)
			want = append(want, strings.Join(record, " "))
		}
		if err := w.WriteAll(records); err != nil {
			rt.Fatal(err)
		}
		if got := readFile(t, file.String(), "k1 y k2", Options{}); got != strings.Join(want, " | ") {
			rt.Fatalf("%q gave %q", file.String(), got)
		}
	})
}

func TestMalformedOutranksMissing(t *testing.T) {
	r, _ := Open(strings.NewReader("a,b,c\n1,NA,oops\n"), []string{"a", "b", "c"}, Options{})
	err := cmp.Or(r.Next(), r.Numbers(make([]float64, 3), []int{0, 1, 2}))
	if want := `line 2, column 3 (c): "oops" is not a finite number`; err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestCutShortGzipIsNeverARow(t *testing.T) {
	for _, content := range []string{"y\n" + strings.Repeat("12345\n", 50), strings.Repeat("{\"y\":12345}\n", 50), strings.Repeat("12345\n", 50)} {
		whole := gzipped(content)
		for size := 2; size < len(whole); size++ {
			got := readStream(strings.NewReader(whole[:size]), "y", Options{})
			if !strings.HasPrefix(strings.ReplaceAll(got, "12345 | ", ""), "STOP the gzip data is damaged") {
				t.Fatalf("%d of %d bytes: %s", size, len(whole), got)
			}
		}
	}
}

func TestEndlessRowsAreRefused(t *testing.T) {
	for _, start := range []string{"", "y,x\n", "y,x\n\"a\n", `{"y":"`, `[{"y":1`} {
		r, err := Open(io.MultiReader(strings.NewReader(start), endless('1')), []string{"y"}, Options{})
		if err == nil {
			err = r.Next()
		}
		if !errors.Is(err, rows.ErrLimit) {
			t.Errorf("%q: got %v", start, err)
		}
	}
}

func TestRowsAtAndPastTheLimit(t *testing.T) {
	for _, format := range []struct{ header, before, after string }{{"y,x\n", "1,", ""}, {"\n", `{"y":1,"x":"`, `"}`}} {
		row := func(size int) string {
			return format.before + strings.Repeat("a", size-len(format.before+format.after)) + format.after + "\n"
		}
		content := format.header + row(20) + row(rows.MaxRowBytes) + row(rows.MaxRowBytes+1) + row(3*rows.MaxRowBytes) + row(20)
		if got, want := readStream(strings.NewReader(content), "y", Options{}), "1 | 1 | limit@4 | limit@5 | 1"; got != want {
			t.Errorf("%s: got %s, want %s", format.before, got, want)
		}
	}
}
