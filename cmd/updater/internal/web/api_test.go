package web_test

import (
	"fmt"
	"math"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"example.com/gibbs/model"
)

const apiModels = `
models:
  - {name: coin, loss: bernoulli, target: y, key: [who], alpha: 1, partitions: 2, priors: {p: "beta(1, 1)"}}
  - {name: line, loss: linear, target: y, features: [x], alpha: 1, priors: {sd: halfnormal(1), "*": "normal(0, 10)"}}
`

const oddKey = `a/b c&d="é"`

func startAPI(t testing.TB) *service {
	s := startService(t, apiModels)
	s.publish("coin", 100, func(i int) string { return fmt.Sprintf(`{"who": "A", "y": %t}`, i < 30) })
	s.publish("coin", 100, func(i int) string { return fmt.Sprintf(`{"who": %q, "y": %t}`, oddKey, i < 70) })
	s.publish("line", 100, func(i int) string {
		return fmt.Sprintf(`{"x": %d, "y": %g}`, i/2, float64(1+i/2*2)+0.2*float64(i%2)-0.1)
	})
	s.awaitRows("/api/v1/models/coin/posterior?key=A", 100)
	s.awaitRows("/api/v1/models/coin/posterior?key="+url.QueryEscape(oddKey), 100)
	s.awaitRows("/api/v1/models/line/posterior", 100)
	return s
}

func TestAPI(t *testing.T) {
	s := startAPI(t)

	t.Run("the posterior is the exact one, and the same as over NATS", func(t *testing.T) {
		const path = "/api/v1/models/coin/posterior?key=A"
		if mean := float64(s.awaitRows(path, 100).Parameters[0].Mean); math.Abs(mean-31.0/102) > 0.01 {
			t.Errorf("mean %v, want 31/102", mean)
		}
		_, header, body := s.do(s.request(http.MethodGet, path, ""))
		overNATS := must(s.client.Ask(t.Context(), model.KindPosterior, "coin", []byte(`{"key": "A"}`)))
		if body != string(overNATS)+"\n" || header.Get("Content-Type") != "application/json" {
			t.Errorf("got %s as %s, want %s", body, header.Get("Content-Type"), overNATS)
		}
	})

	t.Run("arguments reach each query", func(t *testing.T) {
		var draws model.Draws
		if s.get("/api/v1/models/coin/draws?key=A&n=7", &draws); len(draws.Draws) != 7 {
			t.Errorf("got %d draws, want 7", len(draws.Draws))
		}
		var ranking model.Comparison
		s.get("/api/v1/models/coin/compare?parameter=p&key=A&key="+url.QueryEscape(oddKey), &ranking)
		if len(ranking.Keys) != 2 || ranking.Keys[0].Key != oddKey || ranking.Keys[0].ProbabilityBest < 0.99 {
			t.Errorf("got %+v", ranking)
		}
		var page model.KeyPage
		if s.get("/api/v1/models/coin/keys?limit=1&after=A", &page); len(page.Keys) != 1 || page.Keys[0].Key != oddKey {
			t.Errorf("got %+v", page)
		}
	})

	for _, c := range []struct {
		method, path, body string
		status             int
		want               string
	}{
		{"POST", "/api/v1/models/line/predict", `{"x": 10.25}`, 200, `"mean":21.`},
		{"GET", "/api/v1/models", "", 200, `"name":"line"`},
		{"GET", "/api/v1/flags/failed", "", 200, "last good answer"},
		{"GET", "/metrics", "", 200, `gibbs_posterior_observations{key="A",model="coin"} 100`},
		{"GET", "/healthz", "", 200, "ok"},
		{"GET", "/readyz", "", 200, "ok"},
		{"GET", "/", "", 200, "<!doctype html>"},

		{"GET", "/api/v1/models/nope/posterior", "", 404, `"code":"unknown_model"`},
		{"GET", "/api/v1/models/coin.A/posterior", "", 404, `"code":"unknown_model"`},
		{"GET", "/api/v1/models/%3E/keys", "", 404, `"code":"unknown_model"`},
		{"GET", "/api/v1/models/coin/posterior?key=Z", "", 404, `"code":"unknown_key"`},
		{"GET", "/api/v1/models/coin/marginals", "", 404, ""},
		{"GET", "/api/v1/flags/nope", "", 404, "no flag"},
		{"GET", "/api/v1/models/coin/posterior?kye=A", "", 400, "kye"},
		{"GET", "/api/v1/models/coin/posterior?key=%zz", "", 400, "%zz"},
		{"GET", "/api/v1/models/coin/posterior?key=%ff", "", 400, "UTF-8"},
		{"GET", "/api/v1/models/coin/draws?key=A&n=99999999", "", 400, "limit"},
		{"POST", "/api/v1/models/line/predict", `{"z": 1}`, 400, "x"},
		{"POST", "/api/v1/models/line/predict", `{"x": `, 400, "JSON"},
		{"POST", "/api/v1/models/line/predict", strings.Repeat(" ", 1<<20+1), 413, `"code":"too_large"`},
		{"GET", "/api/v1/models/line/predict", "", 405, ""},
		{"DELETE", "/api/v1/models/coin", "", 405, ""},
		{"POST", "/api/v1/models/coin/posterior", "", 405, ""},
	} {
		t.Run(c.method+c.path, func(t *testing.T) {
			status, header, body := s.do(s.request(c.method, c.path, c.body))
			if status != c.status || !strings.Contains(body, c.want) {
				t.Errorf("got %d %.300s, want %d with %s", status, body, c.status, c.want)
			}
			if !strings.HasPrefix(header.Get("Content-Security-Policy"), "default-src 'none'") {
				t.Error("no content security policy")
			}
		})
	}

	t.Run("a loopback server refuses other host names", func(t *testing.T) {
		for host, want := range map[string]int{"localhost:9747": 200, "[::1]:9747": 200, "example.com": 421, "localhost.example.com:9747": 421} {
			r := s.request(http.MethodGet, "/healthz", "")
			r.Host = host
			if status, _, _ := s.do(r); status != want {
				t.Errorf("%s: got %d, want %d", host, status, want)
			}
		}
	})

	t.Run("with no updater, nothing passes for an answer", func(t *testing.T) {
		s.stop()
		for _, path := range []string{"/readyz", "/api/v1/models", "/api/v1/models/coin/posterior?key=A"} {
			if status, _, body := s.do(s.request(http.MethodGet, path, "")); status != http.StatusServiceUnavailable {
				t.Errorf("%s: got %d %s", path, status, body)
			}
		}
	})
}

func BenchmarkAPI(b *testing.B) {
	s := startAPI(b)
	for _, query := range []string{"posterior?key=A", "posterior?key=A&trail=1&density=1", "draws?key=A&n=1", "draws?key=A&n=10000"} {
		b.Run(query, func(b *testing.B) {
			for b.Loop() {
				if status, _, body := s.do(s.request(http.MethodGet, "/api/v1/models/coin/"+query, "")); status != http.StatusOK {
					b.Fatal(body)
				}
			}
		})
	}
}
