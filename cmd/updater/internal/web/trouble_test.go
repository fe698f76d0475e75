package web_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"
)

var troubleModels = `
models:
  - {name: latency, loss: quantile, tau: 0.99, target: ms, particles: 64, priors: {"*": "cauchy(0, 1000)"}}
  - {name: arms, loss: bernoulli, target: y, key: [who], alpha: 1, particles: 256, priors: {p: "beta(1, 1)"}, compare: {baseline: ` + longName + `}, monitor: {reference: {p: 0.5}}}
  - {name: typo, loss: bernoulli, target: y, key: [who], alpha: 1, particles: 64, priors: {p: "beta(1, 1)"}, compare: {baseline: contorl}}
`

var longName = strings.Repeat("control_", 12)

// A proxy stands before the page with TLS, a password and a prefix. While frozen is held it answers nothing, as a stopped process does.
type proxy struct {
	address string
	frozen  sync.RWMutex
}

func startProxy(t *testing.T, to string) *proxy {
	p, forward := &proxy{}, http.StripPrefix("/gibbs", httputil.NewSingleHostReverseProxy(must(url.Parse(to))))
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "ada" || password != "secret" {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		p.frozen.RLock()
		defer p.frozen.RUnlock()
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	p.address = strings.Replace(server.URL, "//", "//ada:secret@", 1) + "/gibbs/"
	return p
}

func TestPageInTrouble(t *testing.T) {
	t.Parallel()
	s := startService(t, troubleModels)
	p := startProxy(t, s.URL)
	b := startBrowser(t, chromedp.IgnoreCertErrors)
	open := func(view string) { b.evaluate(fmt.Sprintf("location.hash = %q", view)) }
	click := func(selector string) { b.evaluate(fmt.Sprintf("document.querySelector(%q).click()", selector)) }
	arm := func(name, who string, n, every int) {
		s.publish(name, n, func(i int) string { return fmt.Sprintf(`{"who": %q, "y": %t}`, who, i%every == 0) })
	}

	t.Log("an empty model says how to feed it, and why its rows were rejected")
	b.do(chromedp.EmulateViewport(1280, 900), chromedp.Navigate(p.address+"#model=latency"))
	b.shows(".notice", `^No rows yet.*with ms:\s+updater publish latency rows.csv$`)
	w := s.client.NewWriter("gibbs.obs.latency")
	must(0, w.Write(t.Context(), []byte(strings.Repeat(`{"ms": "212ms"}`, 49)+`{"<b>": 1}`)))
	must(0, w.Flush(t.Context()))
	b.shows(".notice", "^No row has been learnt: 50 rows rejected")
	b.shows("#rejections li", `^ms: the value is missing.*\|ms: "212ms" is not a finite number.*millis[^|]*$`)
	b.fits(380)
	s.publish("latency", 10, func(i int) string { return fmt.Sprint(i) })
	b.shows(".parameter h3", "^intercept · p99 of ms$")
	b.shows("#rejections", "50 so far")
	b.fits(1270)

	t.Log("the comparison shows rows and flags, fits a phone, and misses no baseline in silence")
	arm("arms", longName, 1000, 10)
	arm("arms", "lucky", 3, 1)
	open("model=arms")
	b.shows("#comparison tbody tr", `^lucky\s*3 rows.*%.*\|control_.*1,000 rows.*reference_beaten`)
	b.fits(1280)
	b.fits(390)
	b.expect(`document.querySelector("#comparison td:last-child").getBoundingClientRect().right < innerWidth`, "true")
	s.publish("typo", 50, func(i int) string { return fmt.Sprintf(`{"who": "Key%02d", "y": 1}`, 2*i) })
	open("model=typo")
	b.shows("#comparison .flags", "“contorl” has no rows")

	t.Log("the search ignores case, Next starts at the left, and Back keeps both")
	b.do(chromedp.SendKeys(chromedp.CSS("#search"), "kEY"))
	b.expect("location.hash", "search=kEY")
	b.shows(".pager", "1–20 of 50")
	b.expect(`document.querySelector("#keys ul").scrollLeft = 300`, "300")
	click("#next")
	b.shows(".pager", "21–40 of 50")
	b.expect(`document.querySelector("#keys ul").scrollLeft`, "^0$")
	click(`#models [data-name=arms]`)
	b.shows("#keys .name", `^control_\w+\|lucky$`)
	b.evaluate("history.back()")
	b.shows(".pager", "21–40 of 50")
	b.expect(`document.getElementById("search").value`, "^kEY$")

	t.Log("focus stays on its key when the list changes")
	b.evaluate(`document.querySelector("#keys [data-name=Key44]").focus()`)
	arm("typo", "Key41", 1, 1)
	b.shows("#keys .name", `^Key40\|Key41`)
	b.expect("document.activeElement.dataset.name", "^Key44$")

	t.Log("a filter that matches nothing does not make a model look empty")
	open("model=typo&search=none&flagged=true")
	b.shows(".notice", "^No key matches")
	click(`#models [data-name=typo]`)
	b.shows("h1", "^typo / Key00$")

	t.Log("a service that hangs is not live, even for one who clicks")
	func() {
		p.frozen.Lock()
		defer p.frozen.Unlock()
		b.evaluate(`window.clicks = setInterval(() => dispatchEvent(new Event("hashchange")), 1000)`)
		b.shows(".stale #status", `^No answer for \d s$`)
		b.shows(".tiles time", `^\d+ (s|min) ago$`)
		b.evaluate("clearInterval(clicks)")
	}()
	b.shows("#status", "^Live$")

	t.Log("it follows a model to another updater")
	s.stop()
	b.shows(".stale #status", ".")
	s.startUpdater()
	arm("typo", "Key00", 6, 1)
	b.shows("#status", "^Live$")
	b.shows(".tiles", `Rows\s+7\s`)

	t.Log("it says so when NATS is down")
	s.stop()
	s.stopNATS()
	b.shows(".stale #status", "NATS|No answer")
}
