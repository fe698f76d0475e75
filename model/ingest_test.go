package model_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/gibbs/internal/rows"
	"example.com/gibbs/model"
	"example.com/gibbs/particles"
	"example.com/gibbs/particles/loss"
)

func TestRatesMatchTheirBetaPosteriors(t *testing.T) {
	r := start(t, with(rate(), func(s *model.Spec) { s.Trials, s.Key = "of", []string{"site.region", "arm"} }))
	r.send("ignored", `[{"site": {"region": "eu"}, "arm": 1, "y": 30, "of": 100}, {"site": {"region": "us"}, "arm": "b", "y": 1, "of": 10}]`)
	r.send("", `{"site.region": "eu", "arm": "1", "y": "10", "of": 100, "other": [1, {}]}`)
	r.flush()
	for key, ab := range map[string][2]float64{"eu.1": {41, 161}, "us.b": {2, 10}} {
		got, a, b := ask[model.Posterior](t, r, "posterior?key="+key, ""), ab[0], ab[1]
		sd := math.Sqrt(a*b/(a+b+1)) / (a + b)
		near(t, key+" n", float64(got.N), a+b-2, 0)
		near(t, key+" mean", got.Parameters[0].Mean, a/(a+b), 0.1*sd)
		near(t, key+" sd", got.Parameters[0].SD, sd, 0.1*sd)
		if got.Monitor == nil || got.Monitor.N != got.N {
			t.Errorf("%s: the monitor has not caught up after Flush: %+v", key, got.Monitor)
		}
	}
}

func TestEachBadRowIsRejectedAlone(t *testing.T) {
	spec := with(rate(), func(s *model.Spec) {
		s.Key, s.Time, s.MaxKeys, s.Where = []string{"k"}, "t", 1, `(a ?? 1) + (b ?? a ?? 1) > 0`
	})
	good := `{"k": "a", "t": 5, "y": 1}`
	for row, want := range map[string]model.Reason{
		`{"k": "a", "t": 5, "y": }`:                                        model.ReasonSyntax,
		`{"k": ` + strings.Repeat("[", 99) + strings.Repeat("]", 99) + `}`: model.ReasonTooLarge,
		`{"k": "a", "t": 5}`:                                               model.ReasonMissing,
		`{"t": 5, "y": 1}`:                                                 model.ReasonMissing,
		`{"k": "a", "t": 5, "y": "\u0001` + strings.Repeat(`\u0001`, 5000) + `"}`: model.ReasonValue,
		`{"k": "a", "t": "noon", "y": 1}`:                                         model.ReasonValue,
		`{"k": "a", "t": 5, "y": 1, "a": "x"}`:                                    model.ReasonExpression,
		`{"k": "new", "t": 5, "y": 2}`:                                            model.ReasonDomain,
		`{"k": "` + strings.Repeat("<", 257) + `", "t": 5, "y": 1}`:               model.ReasonKey,
		`{"k": "b", "t": 5, "y": 1}`:                                              model.ReasonMaxKeys,
		fmt.Sprintf(`{"k": "a", "t": %d, "y": 1}`, time.Now().Unix()+25*3600):     model.ReasonTime,
	} {
		t.Run(string(want), func(t *testing.T) {
			clean, r := start(t, spec), start(t, spec)
			clean.send("", good+"\n"+good)
			r.send("", good+"\n"+row+"\n"+good)
			same(t, r.results(), clean.results())
			if len(r.rejections) != 1 || r.Stats().Rejected[want] != 1 {
				t.Fatalf("rejections = %+v, want one for %s", r.rejections, want)
			}
			notice, _ := json.Marshal(r.rejections[0])
			if got := r.rejections[0]; got.Reason != want || got.Sequence != 1 || got.Position != 2 || len(notice) > 4096 {
				t.Errorf("notice = %s", notice)
			}
		})
	}
}

func TestAnImpossibleRowIsReportedWithItsPlace(t *testing.T) {
	r := start(t, model.Spec{
		Name: "m", Loss: "expr", Expr: "(log(y) - a)^2", Alpha: 1, Particles: 64, Priors: map[string]string{"a": "normal(0, 1)"},
	})
	r.send("", "[1, 2]")
	r.send("", `[1, "x", 2, -1, 3, -2]`)
	same(t, r.counts(), map[string]int64{"": 5})
	var got []string
	for _, bad := range r.rejections {
		got = append(got, fmt.Sprint(bad.Sequence, bad.Position, " ", bad.Reason))
	}
	if want := []string{"2 2 value", "2 4 impossible", "2 6 impossible"}; !slices.Equal(got, want) {
		t.Errorf("rejections = %q, want %q", got, want)
	}
}

func TestKeysFromTheSubjectAreChecked(t *testing.T) {
	r := start(t, rate())
	r.send("\xff", "1")
	r.send(strings.Repeat("k", 257), "1")
	r.send(strings.Repeat("k", 256), "1")
	r.send("", "1")
	same(t, r.counts(), map[string]int64{"": 1, strings.Repeat("k", 256): 1})
	near(t, "bad keys", float64(r.Stats().Rejected[model.ReasonKey]), 2, 0)
}

func TestWhereAndDeriveReadTablesAndMessagesAlike(t *testing.T) {
	const table = "status,zip,region,ok,http.ms,Load Time,note,date,log\n200,01234,NA,true,250,3,,2024-03-01T17:30:00Z,1\n"
	const message = `{"status": 200, "zip": "01234", "region": "NA", "ok": 1, "http": {"ms": "250"}, "Load Time": 3, "note": null, "date": "2024-03-01T17:30:00Z", "log": 1}`
	for condition, want := range map[string]bool{
		`status == 200 && status == "200"`:                               true,
		`status in [200, 204] and status in 200..299`:                    true,
		`status in ["500"] || status >= 500`:                             false,
		`seconds in 0..1 && seconds not in 1..2 && status in 0..9999999`: true,
		`note in 0..1 || region in 0..1`:                                 false,
		`postcode == "01234" && postcode + 1 == 1235 && area == "NA"`:    true,
		`date("2024-03-01T17:30:00").Hour() == 17 && date("1 Mar 2024").Day() == 1 && date("17:30:00").Minute() == 30`: true,
		`weekday == 5 && weekday == "Friday" && date(date).Unix() % 60 == 0`:                                           true,
		`zip != "http://a"`: true,
		`status % 3 == 2`:   true,
		`zip == "01234" && zip startsWith "0" && zip[:2] == "01"`: true,
		`zip == 1234`: true,
		`region == "NA" && lower(region) matches "^n"`: true,
		`date(date).Hour() == 17 && log(log) == 0`:     true,
		`region == 1`: false,
		`ok && ok == true && ok == 1 && !(not ok)`:                     true,
		`http.ms > 200 && http?.ms < 300 && $env["Load Time"] == 3`:    true,
		`note == nil && note != "x" && (note ?? "none") == "none"`:     true,
		`note == "x" || note contains "x"`:                             false,
		`let limit = 2 * 100; http.ms > limit`:                         true,
		`slow && seconds == 0.25 && abs(log(seconds) + 1.386) < 0.001`: true,
		`tag == "NA-200"`: true,
		`date("2024-01-02") - date("2024-01-01") == duration("24h")`: true,
	} {
		spec := with(rate(), func(s *model.Spec) {
			s.Where, s.Target, s.Particles = condition, "slow", 32
			s.Derive = map[string]string{"slow": "seconds > 0.2", "seconds": "http.ms / 1000", "tag": `region + "-" + status`}
			s.Derive["postcode"], s.Derive["area"], s.Derive["weekday"] = "note ?? zip", "ok ? region : zip", "date(date).Weekday()"
		})
		fromTable, fromMessage := start(t, spec), start(t, spec)
		bad := fromTable.read(table)
		fromMessage.send("", message)
		for _, r := range []*rig{fromTable, fromMessage} {
			r.flush()
			if s := r.Stats(); (s.Observations == 1) != want || s.Observations+s.Filtered != 1 {
				t.Errorf("%s: want %v, got %+v, %v, %v", condition, want, s, bad, r.rejections)
			}
		}
	}
}

func TestADerivedFieldMayReplaceItsInput(t *testing.T) {
	spec := with(median(), func(s *model.Spec) { s.Key, s.Time = []string{"k"}, "t" })
	plain := start(t, spec)
	spec.Derive = map[string]string{"y": "y / 1000", "k": "floor(k / 100)", "t": "t / 1000"}
	derived := start(t, spec)
	plain.send("", `{"y": 0.25, "k": 4, "t": 1700000000}`)
	derived.send("", `{"y": 250, "k": 404, "t": 1700000000000} {"k": 404, "t": 1}`)
	same(t, derived.results(), plain.results())
	if got := derived.Answers()[0].LastObservation; got.Unix() != 1700000000 {
		t.Errorf("last observation = %v", got)
	}
}

func TestDerivedKeysAreNeitherMergedNorSplit(t *testing.T) {
	for source, want := range map[string]map[string]int64{
		"a ?? b":   {"007": 1, "7": 1, "1234567890123456789": 1, "1234567890123456788": 1},
		"round(x)": {"0": 4},
	} {
		r := start(t, with(rate(), func(s *model.Spec) { s.Key, s.Derive = []string{"k"}, map[string]string{"k": source} }))
		r.read("a,b,x,y\n007,,0.1,1\n7,,-0.1,1\n1234567890123456789,,0,1\n,1234567890123456788,0,1\n")
		same(t, r.counts(), want)
	}
}

func TestADerivedTimeMayBeSpeltLikeAGivenOne(t *testing.T) {
	for _, source := range []string{`day + " " + clock`, "absent ?? local", `date(day + "T" + clock)`} {
		r := start(t, with(rate(), func(s *model.Spec) { s.Time, s.Derive = "t", map[string]string{"t": source} }))
		bad := r.read("day,clock,local,y\n2024-01-31,09:30,31.01.2024 09:30,1\n")
		if r.flush(); r.Answers()[0].LastObservation.Unix() != 1706693400 {
			t.Errorf("%s: got %v, %v", source, r.Answers()[0].LastObservation, bad)
		}
	}
}

func TestMisleadingFormulasAreRefused(t *testing.T) {
	for source, want := range map[string]string{
		"ms // 100":                      "would start a comment",
		"id == 1234567890123456789":      "put it in quotes",
		"id in [1, 1234567890123456789]": "put it in quotes",
	} {
		err := with(rate(), func(s *model.Spec) { s.Derive = map[string]string{"x": source} }).Check()
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", source, err)
		}
	}
}

func TestAWatchOnARangeCoversItsFractions(t *testing.T) {
	r := start(t, with(rate(), func(s *model.Spec) { s.Watch = map[string]string{"within": "100*p in 20..70"} }))
	near(t, "P(0.2 ≤ p ≤ 0.7)", r.Answers()[0].Watch["within"], 0.5, 0.05)
}

func TestAFileNamesTheLineOfABadRow(t *testing.T) {
	r := start(t, with(rate(), func(s *model.Spec) { s.Key = []string{"k"} }))
	bad := r.read("k,y\na,1\na,NA\nb,7\na,0\n")
	same(t, r.counts(), map[string]int64{"a": 2})
	if len(bad) != 2 || !errors.Is(bad[0], rows.ErrMissing) || !strings.HasPrefix(bad[1].Error(), "line 4, column 2") {
		t.Errorf("errors = %v", bad)
	}
	timed := start(t, with(rate(), func(s *model.Spec) { s.HalfLife = time.Hour }))
	if bad := timed.read("y\n1\n"); len(bad) != 1 || !strings.Contains(bad[0].Error(), "needs the setting time") {
		t.Errorf("a file with no times gave %v", bad)
	}
}

func TestAHalfLifeFollowsTheTimesOfMessages(t *testing.T) {
	r, then := start(t, with(rate(), func(s *model.Spec) { s.HalfLife = time.Hour })), time.Now().Add(-5*time.Hour)
	r.sendAt(then, "", outcomes(400, 0))
	r.sendAt(then.Add(2*time.Hour), "", outcomes(0, 300))
	r.flush()
	near(t, "mean", r.Answers()[0].Parameters[0].Mean, 101.0/402, 0.003)
}

func TestSilentKeysExpireAndMakeRoom(t *testing.T) {
	spec := with(rate(), func(s *model.Spec) { s.KeyTTL, s.MaxKeys = time.Hour, 2 })
	r, then := start(t, spec), time.Now().Add(-100*time.Minute)
	at := func(minute int) time.Time { return then.Add(time.Duration(minute) * time.Minute) }
	r.sendAt(at(0), "a", "1")
	r.sendAt(at(10), "b", "1")
	r.sendAt(at(20), "c", "1") // No room.
	r.sendAt(at(30), "a", "x") // A bad row does not break the silence.
	r.sendAt(at(65), "b", "1")
	r.sendAt(at(66), "a", "0")
	same(t, r.counts(), map[string]int64{"a": 1, "b": 2})

	idle := start(t, spec)
	idle.sendAt(at(0), "a", "1")
	if _, err := try(t.Context(), idle, "posterior?key=a", ""); err == nil || len(idle.States()[0].Keys) > 0 {
		t.Error("an overdue key shows on an idle stream")
	}
	idle.SetLag(5)
	same(t, idle.counts(), map[string]int64{"a": 1})
}

func TestAGapInAKeysOwnTimesStartsItAgain(t *testing.T) {
	spec := with(rate(), func(s *model.Spec) { s.KeyTTL, s.Time, s.Key = time.Minute, "t", []string{"k"} })
	const data = `{"k":"a","t":0,"y":1}` + "\n" + `{"k":"b","t":9000,"y":1}` + "\n" + `{"k":"a","t":50,"y":1}` + "\n" + `{"k":"b","t":9061,"y":0}
{"k":"a","t":7200,"y":1}
{"k":"b","t":9062,"y":0}
{"k":"a","t":60,"y":1}`
	file, stream := start(t, spec), start(t, spec)
	file.read(data)
	stream.send("", data)
	same(t, file.counts(), map[string]int64{"a": 4, "b": 2}) // One row alone, dated ahead, does not end a.
	same(t, stream.results(), file.results())
}

func TestAFiniteSetWithALossInGo(t *testing.T) {
	r := start(t, model.Spec{
		Name: "m", Alpha: 1,
		Custom: &model.Custom{
			Loss:   loss.Func(1, 1, func(theta, row []float64) float64 { return math.Abs(row[0] - theta[0]) }),
			Fields: []string{"x"}, Parameters: []string{"centre"},
		},
		Hypotheses: []particles.Hypothesis{{Theta: []float64{0}, Prior: 3}, {Theta: []float64{1}, Prior: 1}},
		Watch:      map[string]string{"one": "centre == 1"},
	})
	r.send("", "[1, 1]")
	r.flush()
	near(t, "P(centre = 1)", r.Answers()[0].Watch["one"], 1/(1+3*math.Exp(-2)), 1e-12)
}

func FuzzIngest(f *testing.F) {
	for _, seed := range []string{`{"y":1,"k":"a","t":1}`, `[{"y":0,"k":1,"t":"2020-01-01T00:00:00Z","x":"u"},7]`, "{\"y\":1e999}\n\xff", `{"y":1,"k":"a","t":-1e308}`} {
		f.Add([]byte(seed))
	}
	spec := with(rate(), func(s *model.Spec) {
		s.Key, s.Time, s.MaxKeys, s.Particles, s.HalfLife, s.KeyTTL = []string{"k"}, "t", 3, 32, time.Hour, time.Hour
		s.Where, s.Derive = `x != "u"`, map[string]string{"y": "y ?? z"}
	})
	f.Fuzz(func(t *testing.T, data []byte) {
		r := start(t, spec)
		r.send("", string(data))
		r.results()
		stats, reader, want := r.Stats(), rows.NewMessageReader(r.Fields), 0
		for reader.Reset(data); !errors.Is(reader.Next(), io.EOF); {
			want++
		}
		if got := int(stats.Observations+stats.Filtered) + len(r.rejections); got != want {
			t.Errorf("%d rows are accounted for, of %d", got, want)
		}
	})
}

func TestDotsInKeyFieldsMergeNoKeys(t *testing.T) {
	r := start(t, with(rate(), func(s *model.Spec) { s.Key = []string{"u", "v"} }))
	r.read("u,v,y\na.b,c,1\na,b.c,1\na\\,b.c,1\na\\b,c,1\n")
	same(t, r.counts(), map[string]int64{`a\.b.c`: 1, `a.b.c`: 1, `a\\.b.c`: 1, `a\b.c`: 1})
}

func TestKeysStoredWithUnescapedDotsKeepTheirNamesAndRows(t *testing.T) {
	spec := with(rate(), func(s *model.Spec) { s.Key, s.Partitions, s.Particles = []string{"host", "status"}, 3, 32 })
	const old = `{"host": "a.com", "status": 200, "y": 1} {"host": "b.com", "status": 200, "y": 1} {"host": "c.com", "status": 200, "y": 1}`
	const fresh = `{"host": "d.com", "status": 200, "y": 1} {"host": "d", "status": "com.200", "y": 1} {"host": "e", "status": "com.200", "y": 1} {"host": "e.com", "status": 200, "y": 1}`
	got := map[string]int64{}
	for partition := range spec.Partitions {
		// These rows make the names and ids that the first release gave to the old ones, and its index lacked one member.
		d := newDisk()
		r := start(t, spec, d.option(), model.WithPartition(partition))
		r.send("", strings.ReplaceAll(old, `.com", "status": 200`, `", "status": "com.200"`))
		d.begin(r)()
		payload := bytes.Replace(d.index[8:len(d.index)-crc32.Size], []byte(`,"last_unescaped_id":0`), nil, 1)
		d.index = withVersion(slices.Concat(binary.LittleEndian.AppendUint32(d.index[:4:4], uint32(len(payload))), payload, make([]byte, crc32.Size)), 0, 1)

		for range 2 {
			r = start(t, spec, d.option(), model.WithPartition(partition))
			r.send("", old+fresh)
			d.begin(r)()
		}
		maps.Copy(got, r.counts())
	}
	same(t, got, map[string]int64{
		"a.com.200": 3, "b.com.200": 3, "c.com.200": 3, `d\.com.200`: 2, "d.com.200": 2, `e\.com.200`: 2, "e.com.200": 2,
	})
}

func TestAWeightCountsAsThatManyRows(t *testing.T) {
	r := start(t, with(rate(), func(s *model.Spec) { s.Weight, s.Derive = "w", map[string]string{"w": "1 / sampled"} }))
	r.send("", `{"y": 1, "sampled": 0.01} {"y": 0, "sampled": -1} {"y": 0} {"y": 0, "sampled": 0.0025}`)
	same(t, r.counts(), map[string]int64{"": 2})
	near(t, "mean", r.Answers()[0].Parameters[0].Mean, 101.0/502, 0.002)
	if len(r.rejections) != 2 || r.rejections[0].Reason != model.ReasonDomain || r.rejections[0].Field != "w" || r.rejections[1].Reason != model.ReasonMissing {
		t.Errorf("rejections = %+v", r.rejections)
	}
}

func TestAClusterIsItsTextInAnyFormat(t *testing.T) {
	spec := with(median(), func(s *model.Spec) { s.Alpha, s.Weight, s.Cluster, s.Time, s.HalfLife = 0, "w", "user", "t", time.Hour })
	table, message := "y,w,user,t\n", ""
	for i := range 600 {
		y, user := math.Sin(float64(i%40))+math.Sin(float64(i))/10, 1234567890123456700+i%40
		table += fmt.Sprintf("%v,2,%d,%d\n", y, user, i)
		message += fmt.Sprintf(`{"y": %v, "w": 2, "user": "%d", "t": %d}`, y, user, i)
	}
	d := newDisk()
	fromTable, fromMessage := start(t, spec), start(t, spec, d.option())
	fromTable.read(table)
	fromMessage.send("", message+`{"y": 1, "w": 1, "t": 1}`)
	same(t, fromMessage.results(), fromTable.results())
	if same(t, fromTable.counts(), map[string]int64{"": 600}); len(fromMessage.rejections) != 1 || fromMessage.rejections[0].Field != "user" {
		t.Errorf("rejections = %+v", fromMessage.rejections)
	}
	d.begin(fromMessage)()
	if _, err := model.New(with(spec, func(s *model.Spec) { s.Cluster = "site" }), d.option()); !errors.Is(err, particles.ErrMismatch) {
		t.Errorf("another cluster gave %v", err)
	}
}

func TestRepeatedUsersWidenTheIntervalAndSaySo(t *testing.T) {
	const users, visits = 400, 16
	rng := rand.New(rand.NewPCG(1, 1))
	file, own := "y,user\n", make([]float64, users)
	for i := range users * visits {
		user := i % users
		if i < users {
			own[user] = rng.NormFloat64()
		}
		file += fmt.Sprintf("%v,u%d\n", own[user], user)
	}
	spec := model.Spec{Name: "m", Loss: "normal", Target: "y", Cluster: "user", Priors: map[string]string{"mean": "normal(0, 10)", "sd": "halfcauchy(1)"}}
	r := start(t, spec)
	r.read(file)
	r.flush()
	got := ask[model.Posterior](t, r, "posterior", "")
	near(t, "sd of the mean", got.Parameters[0].SD, 1/math.Sqrt(users), 0.25/math.Sqrt(users))
	uncalibrated := got.Parameters[1].Mean / math.Sqrt(float64(got.Alpha)*users*visits)
	near(t, "its factor", got.Calibration["mean"], got.Parameters[0].SD/uncalibrated, 0.1)
}
