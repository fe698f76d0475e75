package model_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"example.com/gibbs/model"
	"example.com/gibbs/particles/loss"
)

// outcome returns "true" or "false" as a row passes a condition, or else why it was rejected.
func outcome(t *testing.T, condition string, row map[string]any) string {
	t.Helper()
	spec := with(rate(), func(s *model.Spec) { s.Where, s.Particles = condition, 32 })
	if err := spec.Check(); err != nil {
		return err.Error()
	}
	r := start(t, spec)
	row["y"] = 1
	data, err := json.Marshal(row)
	must(t, err)
	r.send("", string(data))
	if r.flush(); len(r.rejections) > 0 {
		return fmt.Sprintf("%s: %s", r.rejections[0].Reason, r.rejections[0].Detail)
	}
	return fmt.Sprint(r.Stats().Filtered == 0)
}

func TestAnExpressionsWorkIsBounded(t *testing.T) {
	list := func(prefix string, n int) string {
		items := make([]string, n)
		for i := range items {
			items[i] = fmt.Sprint(prefix, i)
		}
		return strings.Join(items, ",")
	}
	doubling := "let a0 = [n, n]; "
	for i := range 60 {
		doubling += fmt.Sprintf("let a%d = [a%d, a%[2]d]; ", i+1, i)
	}
	small := map[string]any{"s": list("", 20), "t": list("t", 20), "n": 3}
	large := map[string]any{"s": list("", 60_000), "t": list("t", 60_000), "n": 60_000}
	for _, condition := range []string{
		`let b = split(t, ","); count(split(s, ","), # in b) == 0`,
		`let b = 1..int(n); all(b, all(b, # > 0))`,
		`all(split(s, ","), s contains #)`,
		`all(1..int(n), s != t)`,
		`all(1..int(n), len(upper(s)) > 0)`,
		`len(uniq(map(split(s, ","), int(#)))) > 0`,
		`s matches "([0-9,]?){900}$"`,
		`not (s matches t)`,
		`trim(s, t) == ""`,
		`n < 9 || (` + doubling + `len(toJSON(a60)) > 0)`,
		`n < 9 || (` + doubling + `a60 == a60)`,
	} {
		if got := outcome(t, condition, small); got != "true" {
			t.Errorf("%.80s on a small row: %s", condition, got)
		}
		if got := outcome(t, condition, large); !strings.HasPrefix(got, "expression: it needs over 1000000 steps") {
			t.Errorf("%.80s on a large row: %s", condition, got)
		}
	}
	for _, linear := range []string{`"t59999" in split(t, ",")`, `lower(t) matches "(?i)t599"`, `count(split(s, ","), # endsWith "00") == 599`, `len(uniq(split(s, ","))) == n`} {
		if got := outcome(t, linear, large); got != "true" {
			t.Errorf("%s on a large row: %s", linear, got)
		}
	}
}

func TestEachRowHasItsOwnAllowanceOfWork(t *testing.T) {
	r := start(t, with(rate(), func(s *model.Spec) { s.Where = "all(1..int(n), # > 0)" }))
	r.send("", strings.Repeat(`{"y": 1, "n": 200000}`, 3)+`{"y": 1, "n": 900000} {"y": 1, "n": 1}`)
	same(t, r.counts(), map[string]int64{"": 4})
}

func TestAMessageOfSlowRowsDoesNotOutlastItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	spec := with(rate(), func(s *model.Spec) { s.Where = "all(1..int(n), # > 0)" })
	set, err := model.New(spec, newDisk().option(), model.OnReject(func(model.Rejection) { cancel() }))
	must(t, err)
	defer set.Close()
	minutesOfWork := `{"y": 2, "n": 1}` + strings.Repeat(`{"y": 1, "n": 200000}`, 40_000)
	if err := set.Ingest(ctx, model.Message{Data: []byte(minutesOfWork)}); !errors.Is(err, context.Canceled) {
		t.Errorf("Ingest gave %v", err)
	}
	if set.Cut(func(context.Context, uint64, []byte) error { return nil }).Wait(t.Context()) == nil {
		t.Error("half a message was saved")
	}
}

func TestDatesAndMapsGiveTheSameOnEveryHost(t *testing.T) {
	const noonEDT = "Mon, 01 Jul 2024 12:00:00 EDT"
	for _, c := range []struct{ condition, at, want string }{
		{`date(at) == date("2024-07-01T16:00:00Z") && date(at).Hour() == 12`, noonEDT, "true"},
		{`date(at, "Mon, 02 Jan 2006 15:04:05 MST").UTC().Hour() == 16`, noonEDT, "true"},
		{`date(at).Unix() > 0`, "Mon, 01 Jul 2024 12:00:00 IST", "expression: IST does not identify a time zone"},
		{`date(at, "2006-01-02 15:04 MST", "Asia/Kolkata").UTC().Minute() == 30`, "2024-07-01 12:00 IST", "true"},
		{`date(at, "2006-01-02 15:04 MST", "Asia/Shanghai").UTC().Hour() == 4`, "2024-07-01 12:00 CST", "true"},
		{`date(at, "2006-01-02 15:04 -0700 MST").UTC().Hour() == 10`, "2024-07-01 12:00 +0200 CEST", "true"},
		{`date(at).In(timezone("Europe/Paris")).Hour() == 14`, "2024-07-01T12:00:00Z", "true"},
		{`date(at).Format("MST") == "+0530"`, "2024-07-01T12:00:00+05:30", "true"},
		{`date(at).In(timezone("Local")).Hour() == 1`, "2024-07-01", `expression: "Local" is not a time zone`},
		{`date(at).Local().Hour() == 1`, "2024-07-01", "where: Local() is not allowed"},
		{`join(keys(fromJSON(at))) == "abcdefghij" && values(fromJSON(at))[0] == 1 && toPairs(fromJSON(at))[9][0] == "j"`,
			`{"j":0,"b":0,"c":0,"d":0,"e":0,"f":0,"g":0,"h":0,"i":0,"a":1}`, "true"},
	} {
		if got := outcome(t, c.condition, map[string]any{"at": c.at}); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s at %s: got %s, want %s", c.condition, c.at, got, c.want)
		}
	}
}

// The host's zone must change nothing, so the tests run in one that would.
func init() { time.Local = time.FixedZone("IST", 5*3600+1800) }

func TestWeekdaysAndMonthsAreNumbersOrNames(t *testing.T) {
	for condition, want := range map[string]string{
		`date(at).Weekday() == 1 && date(at).Month() == 7`:                      "true",
		`date(at).Weekday() == "Monday" && date(at).Month() in ["July"]`:        "true",
		`date(at).Weekday() in [0, 6] || date(at).Weekday() >= 5`:               "false",
		`date(at).Weekday() in [1, 2] && date(at).Month() in 6..8`:              "true",
		`floor((date(at).Month() - 1) / 3) == 2`:                                "true",
		`date(at).Weekday() == day && date(at).Weekday() % 2 == 1`:              "true",
		`let d = date(at).Weekday(); d == 1 && string(d) == "Monday"`:           "true",
		`date(at).Weekday().String() + "-" + date(at).Month() == "Monday-July"`: "true",
		`date(at).Weekday() == date("2024-07-08").Weekday()`:                    "true",
	} {
		if got := outcome(t, condition, map[string]any{"at": "2024-07-01", "day": 1}); got != want {
			t.Errorf("%s: got %s", condition, got)
		}
	}
}

// brittle is a loss that panics on a negative value.
type brittle struct{ loss.Loss }

func (brittle) Check(row []float64) error { _ = make([]int, int(row[0])); return nil }

func (brittle) Predict(_ []float64, _ loss.Points, features []float64) {
	_ = make([]int, int(features[0]))
}

func TestAPanicInALossSpoilsOnlyItsRowOrQuery(t *testing.T) {
	r := start(t, with(median(), func(s *model.Spec) {
		s.Loss, s.Target = "", ""
		s.Custom = &model.Custom{Loss: brittle{loss.Quantile(1, 0.5)}, Fields: []string{"y", "x"}, Parameters: []string{"a", "b"}}
	}))
	r.send("", `{"y": 1, "x": 1} {"y": -1, "x": 1} {"y": 2, "x": 1}`)
	bad := r.read("y,x\n-1,1\n3,1\n")
	same(t, r.counts(), map[string]int64{"": 3})
	if len(bad) != 1 || len(r.rejections) != 1 || !strings.Contains(r.rejections[0].Detail, "panic in the loss's Check") {
		t.Errorf("errors = %v, rejections = %v", bad, r.rejections)
	}
	if _, err := try(t.Context(), r, "predict", `{"x": -1}`); err == nil || !strings.Contains(err.Error(), "panic in the loss's Predict") {
		t.Errorf("predict: %v", err)
	}
}

func TestPredictRefusesARowThatLeavesOutASource(t *testing.T) {
	r := start(t, with(median(), func(s *model.Spec) {
		s.Features = []string{"eu", "slow", "cut", "gold"}
		s.Derive = map[string]string{
			"eu": `region == "eu"`, "seconds": "ms / 1000", "slow": "seconds in 1..9", "cut": "discount ?? 0", "gold": `plan == "gold" || plan == nil`,
		}
	}))
	for row, want := range map[string]string{
		`{"region": "eu", "ms": 1}`:    "",
		`{"region": null, "ms": null}`: "",
		`{"eu": 0, "slow": 1}`:         "",
		`{"regoin": "eu", "ms": 1}`:    "region: the row lacks this field",
		`{"region": "eu"}`:             "ms: the row lacks this field",
	} {
		if _, err := try(t.Context(), r, "predict", row); (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", row, err, want)
		}
	}
}
