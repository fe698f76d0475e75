package files

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"golang.org/x/text/encoding/charmap"

	"example.com/gibbs/internal/rows"
	"example.com/gibbs/model"
)

// expect compares the transcripts of files, in which | ends a line. A transcript that stops need only start as wanted.
func expect(t *testing.T, names string, cases map[string]string) {
	t.Helper()
	for content, want := range cases {
		got := readFile(t, strings.ReplaceAll(content, "|", "\n")+"\n", names, Options{})
		if got != want && (!strings.Contains(want, "STOP") || !strings.HasPrefix(got, want)) {
			t.Errorf("%s\n got %s\nwant %s", content, got, want)
		}
	}
}

func TestTotalsAreNoObservations(t *testing.T) {
	expect(t, "y", map[string]string{
		"k,y|a,10|b,21|c,30|,61":                                      "10 | 21 | 30 | syntax@5",
		"k,y|a,1.1|b,2.3|c,300.4|,303.9||Source: us":                  "1.1 | 2.3 | 300.4 | syntax@5 | syntax@7",
		"k,y|a,$10|b,$21|,$31":                                        "10 | 21 | syntax@4",
		"k,y|a,-4000|b,5234|,1234":                                    "-4000 | 5234 | syntax@4",
		"k,y|a,10|b,21|,31|c,5|d,6|,11|,42":                           "10 | 21 | syntax@4 | 5 | 6 | syntax@7 | syntax@8",
		"k,y|a,10|b,21|EU total,31|c,5|US total,5|d,7":                "10 | 21 | syntax@4 | 5 | syntax@6 | 7",
		"r,m,y|EU,Jan,1|EU,Feb,2|EU,All,3|US,Jan,4|US,Feb,5|US,All,9": "1 | 2 | syntax@4 | 4 | 5 | syntax@7",
		"k,y|a,10|b,12|c,9|d,11|e,8|Gesamt,50":                        "10 | 12 | 9 | 11 | 8 | syntax@7",
		"k,y|a,10.1|b,12.2|c,9|d,11|e,8|Summe,50.4":                   "10.1 | 12.2 | 9 | 11 | 8 | syntax@7",
		"y|10|12|9|11|8|50":                                           "10 | 12 | 9 | 11 | 8 | syntax@7",
		"k,y|,61|a,10|b,21|c,30":                                      "syntax@2 | 10 | 21 | 30",
		"k,y|Total,99|a,10|b,21":                                      "syntax@2 | 10 | 21",
		"k,y|All,42|All EU,31|a,10|b,21|All US,11|c,5|d,6":            "syntax@2 | syntax@3 | 10 | 21 | syntax@6 | 5 | 6",
		"k,y|World,50|a,10|b,12|c,9|d,11|e,8":                         "50 | 10 | 12 | 9 | 11 | 8 | STOP line 2: this row is the sum",
		"k,y|EU,3|a,1|b,2|US,9|c,4|d,5|Grand Total,12":                "3 | 1 | 2 | 9 | 4 | 5 | STOP line 8: the rows add up to twice",

		"k,y,p,q,r,s|World,5,9,9,9,5" + strings.Repeat("|a,1,7,8,9,1", 5): "5 | 1 | 1 | 1 | 1 | 1 | STOP line 2",
		"k,y,p,q,r,s|Texas,5,9,9,9,2" + strings.Repeat("|a,1,7,8,9,1", 5): "5 | 1 | 1 | 1 | 1 | 1",
		"k,y|a,1|b,2|c,3":                     "1 | 2 | 3",
		"k,y|a,1|b,2|,3|c,4|,1":               "1 | 2 | 3 | 4 | 1",
		"sex,y|All,5|All,5|All,10|All,3":      "5 | 5 | 10 | 3",
		"y|1|1|2|4|8|16|32":                   "1 | 1 | 2 | 4 | 8 | 16 | 32",
		"k,y|a,1|b,1|c,1|d,1|e,1|f,5|g,2|h,1": "1 | 1 | 1 | 1 | 1 | 5 | 2 | 1",
	})
	expect(t, "y x", map[string]string{"x,y|0,3|1,4|2,6|3,7|4,9|10,8": "3 0 | 4 1 | 6 2 | 7 3 | 9 4 | 8 10"})
	expect(t, "y k", map[string]string{"k,y|a,1|b,2|Subtotal,3|c,4": "1 a | 2 b | 3 Subtotal | 4 c"})
}

func TestAveragesAreNoObservations(t *testing.T) {
	notes := strings.Repeat("|", rows.DecimalSlack) // With these after it, even the last row may take the fast path.
	expect(t, "y", map[string]string{
		"k,y|a,10|b,21|Average,15.5|c,5|d,6" + notes:                             "10 | 21 | syntax@4 | 5 | 6",
		"k,y|a,4|b,4|c,5|MEAN:,4.3|d,5|e,7|Mean:,6|f,1" + notes:                  "4 | 4 | 5 | syntax@5 | 5 | 7 | syntax@8 | 1",
		"k,y|EU,1|EU,2|EU Average,1.5|US,6|US Average,6|Grand Average,3" + notes: "1 | 2 | syntax@4 | 6 | syntax@6 | syntax@7",
		"r,m,y|EU,Jan,1|EU,Feb,2|EU,Avg,1.5|US,Jan,4|US,Feb,6|US,Avg,5" + notes:  "1 | 2 | syntax@4 | 4 | 6 | syntax@7",
		"k,y|a,1|b,3|Total,4|Mean,2|Max,3|c,5|d,9|Total,14|Mean,7|Max,9" + notes: "1 | 3 | syntax@4 | syntax@5 | syntax@6 | 5 | 9 | syntax@9 | syntax@10 | syntax@11",
		"k,y|Max,1|Bo,3|Mean,2|Max,5|Bo,9" + notes:                               "1 | 3 | syntax@4 | 5 | 9",
		"k,y|a,10|b,NA|c,21|Average,15.5|d,5":                                    "10 | missing@3 | 21 | syntax@5 | 5",
		"k,y|a,10|b,21|c,30|,20.33" + notes:                                      "10 | 21 | 30 | syntax@5",
		"k,y|a,10%|b,20%|c,30%|,20%||Source: us":                                 "0.1 | 0.2 | 0.3 | syntax@5 | syntax@7",

		"k,y|a,10|b,21|c,30|,22" + notes:                              "10 | 21 | 30 | 22",
		"k,y|a,10|b,30|,20|c,5" + notes:                               "10 | 30 | 20 | 5",
		"k,y|a,10|,30|c,20|,20" + notes:                               "10 | 30 | 20 | 20",
		"k,y|a,1|b,1|,1" + notes:                                      "1 | 1 | 1",
		"k,y|a,10|b,21|Average,17|c,12|Average,15|d,1" + notes:        "10 | 21 | 17 | 12 | 15 | 1",
		"k,y|Poor,1|Good,5|Average,3|Good,5|Average,3|Poor,2" + notes: "1 | 5 | 3 | 5 | 3 | 2",
		"k,y|a,10|b,20|Korean,15|c,1" + notes:                         "10 | 20 | 15 | 1",
	})
	expect(t, "y k", map[string]string{"k,y|a,1|b,3|Mean,2|c,4": "1 a | 3 b | 2 Mean | 4 c"})
	if got := readFile(t, "k,y\na,1\nb,3\nMean,2\nc,6\n,3\n", "y", Options{KeepTotals: true}); got != "1 | 3 | 2 | 6 | 3" {
		t.Errorf("with KeepTotals: got %s", got)
	}
}

func TestARatingOfAverageIsRarelyTakenForOne(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	const tables = 1000
	refused := 0
	for range tables {
		content := "rating,y\n"
		for range 20 + rng.IntN(40) {
			stars := rng.IntN(5)
			content += fmt.Sprintf("%s,%d\n", []string{"Awful", "Poor", "Average", "Good", "Great"}[stars], stars+1)
		}
		if got := readStream(strings.NewReader(content+"Good,4\n"), "y", Options{}); strings.ContainsAny(got, "@S") {
			refused++
		}
	}
	if t.Logf("%d of %d", refused, tables); refused > tables/200 {
		t.Errorf("%d of %d tables of ratings have an average", refused, tables)
	}
}

func TestAnAnswerThatSaysAllIsNoTotal(t *testing.T) {
	expect(t, "y", map[string]string{
		"k,y|a,1|b,1|not at all,2|a,4|not at all,1|b,3|not at all,5|a,2": "1 | 1 | 2 | 4 | 1 | 3 | 5 | 2",
		"k,y|a,1|b,1|All,2|a,4|All,4|Overall,6|a,3|b,2|All,5|c,1":        "1 | 1 | syntax@4 | 4 | syntax@6 | syntax@7 | 3 | 2 | syntax@10 | 1",
	})
}

func TestTotalsMayBeKept(t *testing.T) {
	for _, content := range []string{"a,10|b,10|a,10|b,10|a,10|x,50", "World,50|a,10|b,10|a,10|b,10|a,10", "Total,50|a,10|b,10|Subtotal,20|Mean,10|Total,0"} {
		content = "k,y\n" + strings.ReplaceAll(content, "|", "\n")
		if got := readFile(t, content, "y", Options{}); !strings.ContainsAny(got, "@S") {
			t.Errorf("%q has no total: %s", content, got)
		}
		if got := readFile(t, content, "y", Options{KeepTotals: true}); strings.ContainsAny(got, "@S") || strings.Count(got, "|") != 5 {
			t.Errorf("%q: got %s", content, got)
		}
	}
}

func TestChanceSumsAreRarelyTakenForTotals(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	laws := []func() float64{
		func() float64 { return float64(rng.IntN(2)) },
		func() float64 { return math.Floor(2 * rng.ExpFloat64()) },
		func() float64 { return math.Round(5 * rng.NormFloat64()) },
		func() float64 { return math.Round(math.Exp(2 * rng.NormFloat64())) },
	}
	const tables = 2000
	refused := 0
	for i := range tables {
		content := "note,y\n"
		for range 20 + rng.IntN(40) {
			content += fmt.Sprintf("%s,%v\n", []string{"", "a", "b", "c", "d"}[rng.IntN(5)], laws[i%len(laws)]())
		}
		if got := readStream(strings.NewReader(content), "y", Options{}); strings.ContainsAny(got, "@S") {
			refused++
		}
	}
	if t.Logf("%d of %d", refused, tables); refused > tables/500 {
		t.Errorf("%d of %d tables of small whole numbers, with labels often blank, have a total", refused, tables)
	}
}

func TestCommentsAndSecondTables(t *testing.T) {
	expect(t, "y", map[string]string{
		`k,y|a,1|# sensor "b, replaced|#note|# one, two|#2,2|# of pets,7|# c,3`: "1 | 2 | 7 | syntax@8",
		"y|1|# note|#N/A|2":                 "1 | missing@4 | 2",
		"# y in ms|{\"y\":1}|# b|{\"y\":2}": "1 | 2",
		"k,y|a,1||# Pages|page,views|/a,90": "1 | STOP line 5: a second table",
		"k,y|a,1|Pages,|page,views|/a,90":   "1 | missing@3 | STOP line 4: a second table",
		"x,y|1,2|3,4|y,x|6,5":               "2 | 4 | STOP line 4: a second table",
		"x,y|1,2|x,y|3,4|a,b|5,6":           "2 | value@3 | 4 | value@5 | 6",
		"k,y|a,1||k,y|b,2":                  "1 | value@4 | 2",
		"k,y|a,1||Source,us":                "1 | value@4",
		"k,y|a,1||b,NA|c,2":                 "1 | missing@4 | 2",
	})
}

func TestTablesAsDatabasesAndMarkdownPrintThem(t *testing.T) {
	for _, content := range []string{
		" k | y\n---+----\n a | 1.5\n b | -2\n(2 rows)\n",
		"| k | y |\n|:--|---:|\n| a | 1.5 |\n| b | -2 |\n",
		"+---+-----+\n| k | y   |\n+---+-----+\n| a | 1.5 |\n| b |  -2 |\n+---+-----+\n2 rows in set (0.00 sec)\n",
		"k    y\n===  ===\na    1.5\nb    -2\n===  ===\n",
	} {
		if got := readFile(t, content+strings.Repeat("\n", rows.DecimalSlack), "k y", Options{}); got != "a 1.5 | b -2" {
			t.Errorf("%q: got %s", content, got)
		}
	}
}

func TestRowNamesAndAlignedColumns(t *testing.T) {
	expect(t, "k y", map[string]string{
		"\"k\"\t\"y\"|\"1\"\t\"a\"\t5|\"2\"\t\"b\"\t6": "a 5 | b 6",
		`"k" "y"|"Fiat 128" "a b" 5|"Volvo" "c" 6`:     "a b 5 | c 6",
		"    k     y|    a     5|   bb    16":          "a 5 | bb 16",
		"   k   y|0  a   5|1  b  16":                   "a 5 | b 16",
		" k y|0 a 5|1 b 6":                             "a 5 | b 6",
		"    k  y|001 a  5|002 b  6":                   "a 5 | b 6",
		"  k y|  1 5 6":                                "syntax@2",
		"k    y x|a\t5\t  0|b\t6 0":                    "a 5 | b 6",
		"'k' 'y'|a 5":                                  "a 5",
		"# k y|a 5|b 6":                                "a 5 | b 6",
		"k x y|a  5|b 1 6":                             "a 5 | b 6",
		`"k","y"|"a",5,5|"b",6,5`:                      "syntax@2 | syntax@3",
		"k\ty|1\t5\t7":                                 "syntax@2",
	})
}

func TestANameWithNoLettersMatchesNoEmptyCell(t *testing.T) {
	expect(t, "#", map[string]string{"Title||,#|a,5": "5", "# note||0 1|1 2": "STOP no column"})
}

func TestSignsAndLabels(t *testing.T) {
	expect(t, "y", map[string]string{
		"y|12.3%|-5 %|0|?":                "0.123 | -0.05 | 0 | missing@5",
		"y|0|$1,234.50|-$5|$-6|($7.50)|8": "0 | 1234.5 | -5 | -6 | -7.5 | 8",
		"y;x|1.234 €;1|2,5 €;1":           "1234 | 2.5",
		"y|USD 5|USD 6":                   "5 | 6",
		"y|21.5°C|22 °C|hot":              "21.5 | 22 | value@4",
		"y|5 ms|1 s":                      `5 | STOP line 3, column 1 (y): "1 s" is not in the unit "ms" of line 2`,
		"y|$5|€5":                         "5 | STOP line 3",
		"y|5%|0.05":                       "0.05 | STOP line 3",
		"y|5|5%|T":                        "5 | value@3 | value@4",
		"y|1st|<5":                        "value@2 | value@3",
		"y|t|F|yes|No|y":                  "1 | 0 | 1 | 0 | value@6",
		"y|T|0.25":                        "1 | STOP line 3",
		`{"y":"yes"}|{"y":"t"}|{"y":"5%"}|{"y":"12ms"}`: "1 | value@2 | value@3 | value@4",
	})
	expect(t, "k v", map[string]string{"k,v|5a,no|7,5%": "5a no | 7 5%"})
}

func TestNumbersThatPythonWrites(t *testing.T) {
	pad := strings.Repeat(" ", rows.DecimalSlack)
	expect(t, "y", map[string]string{
		`{"y":1,"x":NaN}|{"y":NaN,"x":-Infinity}|{"y":Infinity,"x":2}|{"y":2,"x":[NaN, NaN]}` + pad: "1 | missing@2 | value@3 | 2",
		`[{"x":"NaN \" NaN","y":NaN}, {"x":NaN,"y":3}]`:                                             "missing@1 | 3",
		`{"y":1NaN}|{"y":NaN5}|{"y":Nope}|{"x":NaN|{"y":4}`:                                         "syntax@1 | syntax@2 | syntax@3 | syntax@4 | 4",
	})
}

func TestOpenTelemetryAttributes(t *testing.T) {
	const route, status = `{"key":"http.route","value":{"stringValue":"/%s"}}`, `{"key": "status", "value": {"intValue": "%d"}}`
	const other = `{"key":"peer","value":{"arrayValue":{"values":[1]}}},7`
	row := func(attributes string, values ...any) string {
		return fmt.Sprintf(`{"k":[`+attributes+`],"y":1}`, values...)
	}
	expect(t, "k.http.route k.status y", map[string]string{
		row(route+","+status, "a", 200) + "|" + row(route+","+status, "b", 404) + "|" + row(status+","+other+","+route, 500, "c"): "/a 200 1 | /b 404 1 | /c 500 1",
		row(route+","+status, "a", 200) + "|" + strings.Replace(row(route+","+status, "a", 200), "status", "stator", 1):           "/a 200 1 | missing@2",
	})
}

func TestOtherEncodings(t *testing.T) {
	for _, content := range []string{"k,y\ncaf\xe9,1\n", "{\"k\":\"caf\xe9\",\"y\":1}\n"} {
		if got := readFile(t, content, "k y", Options{Encoding: charmap.Windows1252}); got != "café 1" {
			t.Errorf("%q: got %s", content, got)
		}
		r, _ := Open(strings.NewReader(content), []string{"k"}, Options{})
		err := r.Next()
		if err == nil {
			_, err = r.Text(0)
		}
		if !errors.Is(err, rows.ErrEncoding) {
			t.Errorf("%q as UTF-8: %v", content, err)
		}
	}
}

func TestAClassifiersLabelsAsPublished(t *testing.T) {
	spec := model.Spec{Name: "m", Loss: "hinge", Target: "y", Features: []string{"x"}, Priors: map[string]string{"intercept": "normal(0, 1)", "x": "normal(0, 1)"}}
	for content, want := range map[string]string{
		"1,5%|-1,-1%": `{"y":1,"x":0.05} {"y":0,"x":-0.01}`,
		"Y,-1|N,2":    `{"y":1,"x":-1} {"y":0,"x":2}`,
		"-1,1|0,1":    `label {"y":0,"x":1}`,
		"spam,1|2,1":  `label label`,
	} {
		r, _ := openEncoder(strings.NewReader("y,x\n"+strings.ReplaceAll(content, "|", "\n")), []string{"y", "x"}, Options{})
		validate, err := spec.Validator(r)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for r.Next() == nil {
			if errors.Is(validate(), rows.ErrLabel) {
				got = append(got, "label")
			} else {
				line, _ := r.AppendJSON(nil)
				got = append(got, strings.TrimSpace(string(line)))
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %s, want %s", content, got, want)
		}
	}
}
