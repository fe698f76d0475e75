package config_test

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"example.com/gibbs/config"
	"example.com/gibbs/model"
)

const full = `# Every setting.
models:
  - &api
    name: api
    loss: quantile
    tau: .95
    target: request.ms
    features: [size, no]
    priors:
      intercept: cauchy(0, 500)
      "*": normal(0, 5)
    alpha: auto
    particles: 1_024
    subject: logs.*.>
    where: >
      kind == "get" &&
      size > 0
    derive:
      no: country == "NO"
    key: [service, release]
    max_keys: 1e3
    max_exported_keys: 10
    key_ttl: 1w1.5d30m
    half_life: 90m
    time: at
    weight: w
    cluster: user
    partitions: 4
    monitor:
      epsilon: [1e-05, 0.1]
      rho: 0.02
      confidence: 0.9
      reference: {intercept: -1, size: 0, no: 2}
    watch:
      slow: intercept > 100
    compare: {parameter: size, best: min, baseline: 007, within: service, margin: 2.5}
  - name: copy
    <<: *api
    half_life: 500
    alpha: 0.5
    seed: 0
`

func TestEverySettingIsRead(t *testing.T) {
	api := model.Spec{
		Name: "api", Loss: "quantile", Tau: 0.95, Target: "request.ms", Features: []string{"size", "no"},
		Priors: map[string]string{"intercept": "cauchy(0, 500)", "*": "normal(0, 5)"}, Particles: 1024, Seed: 1,
		Subject: "logs.*.>", Where: `kind == "get" && size > 0`, Derive: map[string]string{"no": `country == "NO"`},
		Key: []string{"service", "release"}, MaxKeys: 1000, MaxExportedKeys: 10, KeyTTL: 204*time.Hour + 30*time.Minute,
		HalfLife: 90 * time.Minute, Time: "at", Weight: "w", Cluster: "user", Partitions: 4,
		Monitor: model.MonitorSpec{
			Epsilon: []float64{1e-5, 0.1}, Rho: 0.02, Confidence: 0.9, Reference: map[string]float64{"intercept": -1, "size": 0, "no": 2},
		},
		Watch: map[string]string{"slow": "intercept > 100"}, Compare: &model.CompareSpec{Parameter: "size", Best: "min", Baseline: "007", Within: []string{"service"}, Margin: 2.5},
	}
	second := api
	second.Name, second.HalfLife, second.HalfLifeRows, second.Alpha, second.Seed = "copy", 0, 500, 0.5, 0
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(full)
	for form, text := range map[string]string{
		"plain": full, "CRLF": strings.ReplaceAll(full, "\n", "\r\n"), "BOM": "\ufeff" + full, "UTF-16": utf16, "marked": "---\n" + full,
	} {
		got, err := config.Parse("m.yaml", []byte(text))
		if want := []model.Spec{api, second}; err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %v\ngot  %+v\nwant %+v", form, err, got, want)
		}
	}
}

func TestJSONIsAConfig(t *testing.T) {
	const text = "{\n\t\"models\": [{\"name\": \"m\", \"loss\": \"poisson\", \"target\": \"\\u00e9\", \"alpha\": 1e-05, \"features\": [],\n\"priors\": {\"*\": \"gamma(1, 1)\"}}]}"
	if got, err := config.Parse("m.json", []byte(text)); err != nil || got[0].Alpha != 1e-5 || got[0].Target != "é" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestEachMistakeHasItsLine(t *testing.T) {
	const head = "models:\n  - name: m\n    loss: quantile\n    target: y\n    priors:\n      intercept: normal(0, 1)\n"
	change := func(from, to string) string { return strings.Replace(head, from, to, 1) }
	for text, want := range map[string]string{
		"":                                               `1: no models`,
		"models: []":                                     `1: no models`,
		"model:\n  - name: m":                            `1: unknown setting "model"; did you mean "models"?`,
		"models:\n  name: m":                             `1: models: want a list`,
		"models:\n  - m":                                 `2: want name: value pairs`,
		head + "---\n" + head:                            `8: a second YAML document`,
		head + head[8:]:                                  `7: name: "m" is taken by the model on line 2`,
		head + "    partciles: 64":                       `7: unknown setting "partciles"; did you mean "particles"?`,
		head + "    colour: red":                         `7: unknown setting "colour"; want one of alpha,`,
		head + "    monitor:\n      row: 1":              `8: unknown setting "monitor.row"`,
		head + "    target: z":                           `7: not valid YAML: mapping key "target" already defined`,
		head + "      *: normal(0, 1)":                   `7: `,
		head + "    where: !ok":                          `7: `,
		head + "    where: !ok && a > 1\n":               `7: `,
		head + "    where: \"a\" == b\n":                 `7: `,
		head + "    where: a ? b : c\n":                  `7: not valid YAML`,
		head + "    key: " + strings.Repeat("[", 100):    `7: nested over 64 deep`,
		head + "    alpha: 0":                            `7: alpha: "0" is neither auto nor a positive number`,
		head + "    alpha:":                              `7: alpha: it has no value`,
		head + "    alpha: .nan":                         `7: alpha: ".nan" is neither`,
		head + "    tau: 99":                             `7: tau: 99 is not between 0 and 1`,
		head + "    df: 3":                               `7: df: does not apply to the quantile loss`,
		head + "    particles: 1.5":                      `7: particles: "1.5" is not a whole number`,
		head + "    particles: 2000000":                  `7: particles: 2000000 is out of range, the limit is 1048576`,
		head + "    seed: -1":                            `7: seed: "-1" is not a whole number`,
		head + "    key_ttl: 30":                         `7: key_ttl: "30" is not a length of time`,
		head + "    half_life: 0":                        `7: half_life: "0" is not a positive number`,
		head + "    half_life: 1 day":                    `7: half_life: "1 day" is not a length of time`,
		head + "    subject: a.>.b":                      `7: subject: "a.>.b" is not a NATS subject`,
		head + "    key:\n      - a\n      - [b]":        `9: key: want a single value`,
		head + "    features: [x]":                       `5: priors: "x" has none`,
		head + "    features: [y]":                       `7: features: "y" is the target`,
		head + "    features: [intercept]":               `7: features: "intercept" is the name of a parameter`,
		head + "      slope: normal(0, 1)":               `7: priors.slope: "slope" is not a parameter; the model has intercept`,
		head + "    where: a = 1":                        `7: where: unexpected token Operator("="), at character 3`,
		head + "    where: a + 1":                        `7: where: expected bool`,
		head + "    where: date(t) < now()":              `7: where: now() is not allowed`,
		head + "    derive:\n      a: f(y)":              `8: derive.a: unknown name f`,
		head + "    derive: {a: b, b: a}":                `7: derive.a: it depends on itself, through b`,
		head + "    watch:\n      w: slope > 0":          `8: watch.w: "slope" is not a parameter`,
		head + "    watch:\n      w: intercept":          `8: watch.w: intercept is a number`,
		head + "    compare:\n      best: low":           `8: compare.best: "low" is neither max nor min`,
		head + "    compare:\n      within: k":           `8: compare.within: "k" is not one of the fields under key`,
		head + "    key: k\n    compare: {within: k}":    `8: compare.within: it names every field`,
		head + "    compare: {margin: -1}":               `7: compare.margin: "-1" is not a positive number`,
		head + "    monitor:\n      confidence: 95":      `8: monitor.confidence: `,
		head + "    alpha: 1\n    monitor: {rho: 2}":     `8: monitor.rho: 2 is above alpha`,
		head + "    monitor:\n      reference: {a.b: 1}": `8: monitor.reference.a.b: "a.b" is not a parameter`,
		change("name: m", "name: a.b"):                   `2: name: "a.b" must be`,
		change("quantile", "median"):                     `3: loss: "median" is unknown: want one of bernoulli,`,
		change("    target: y\n", ""):                    `2: target: missing`,
		change("normal(0, 1)", "normal(0, -1)"):          `6: priors.intercept: `,
		change("\n      intercept: normal(0, 1)", " {intercept: normal(0, 1)}"):     `5: inside { }, YAML ends a value at a comma`,
		strings.NewReplacer("quantile", "normal", "intercept", `"*"`).Replace(head): `6: priors.*: normal(0, 1) reaches outside (0, +Inf), where sd lies`,
		change("quantile\n    target: y", "expr\n    expr: (y - intercept"):         `4: expr: `,
		change("quantile\n    target: y", "expr\n    expr: intercept^2"):            `4: expr: it reads no field`,
		head + "    where: " + strings.Repeat("a", 9000):                            `7: where: the expression has 9000 bytes`,
	} {
		_, err := config.Parse("m.yaml", []byte(text))
		if err == nil || !strings.HasPrefix(err.Error(), "m.yaml:"+want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%.300s\ngot  %v\nwant m.yaml:%s", text, err, want)
		}
	}
}

func TestLinesAreCountedAlikeWithAnyEnding(t *testing.T) {
	const text = "# One.\n# Two.\nmodels: # Three.\n  - name: m\n\n    # Six.\n    partciles: 64\n"
	for _, ending := range []string{"\n", "\r\n", "\r"} {
		_, err := config.Parse("m.yaml", []byte(strings.ReplaceAll(text, "\n", ending)))
		if err == nil || !strings.HasPrefix(err.Error(), "m.yaml:7: unknown setting") {
			t.Errorf("%q: got %v", ending, err)
		}
	}
}

func TestOfSeveralMistakesTheSameIsAlwaysNamed(t *testing.T) {
	const head = "models:\n  - name: m\n    loss: quantile\n    target: y\n    priors: {intercept: 'normal(0, 1)'}\n"
	for settings, want := range map[string]string{
		"monitor: {epsilon: [1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1], rho: 7, confidence: 95}": "monitor.epsilon",
		"monitor: {reference: {a: 1, b: 1, c: 1}}":                                                        "monitor.reference.a",
		"derive: {a: f(1), b: f(1), c: f(1)}":                                                             "derive.a",
		"watch: {a: x > 1, b: x > 1, c: x > 1}":                                                           "watch.a",
	} {
		for range 30 {
			if _, err := config.Parse("m", []byte(head+"    "+settings)); err == nil || !strings.HasPrefix(err.Error(), "m:6: "+want) {
				t.Fatalf("%s: got %v", settings, err)
			}
		}
	}
}

func TestTheManualsConfigsLoad(t *testing.T) {
	manual, err := os.ReadFile("../docs/config.md")
	if err != nil {
		t.Fatal(err)
	}
	examples := regexp.MustCompile("(?s)```yaml\r?\n(.*?)```").FindAllSubmatch(manual, -1)
	if len(examples) == 0 {
		t.Fatal("the manual has no example")
	}
	for _, example := range examples {
		path := filepath.Join(t.TempDir(), "models.yaml")
		if err := os.WriteFile(path, example[1], 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := config.Load(path); err != nil {
			t.Error(err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(full))
	f.Add([]byte("models: [{name: m, loss: expr, expr: abs(y-a), priors: {a: 'normal(0,1)'}, where: 'a?.b ?? c'}]"))
	located := regexp.MustCompile(`^m:\d+: [^\n]+$`)
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := config.Parse("m", data); err != nil && !located.MatchString(err.Error()) {
			t.Errorf("%q is not one line with a place", err)
		}
	})
}
