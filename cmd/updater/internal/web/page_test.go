package web_test

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
)

const pageModels = `
models:
  - name: coin
    loss: bernoulli
    target: y
    key: [who]
    alpha: 1
    priors: {p: "beta(1, 1)"}
    watch: {biased: p > 0.4}
    compare: {baseline: fair}
    monitor: {reference: {p: 0.5}}
  - {name: latency, loss: quantile, target: ms, window: auto, particles: 256, priors: {"*": "cauchy(0, 1000)"}, watch: {slow: intercept > 100}}
  - {name: empty, loss: poisson, target: y, priors: {rate: "gamma(1, 1)"}}
  - {name: routes, loss: bernoulli, target: y, key: [route, release], priors: {p: "beta(1, 1)"}, compare: {within: route, baseline: old, best: min}}
  - {name: many, loss: bernoulli, target: y, key: [who], alpha: 1, particles: 64, priors: {p: "beta(1, 1)"}}
`

func TestPage(t *testing.T) {
	t.Parallel()
	b := startBrowser(t)
	s := startService(t, pageModels)
	open := func(view string) { b.evaluate(fmt.Sprintf("location.hash = %q", view)) }
	rng := rand.New(rand.NewPCG(1, 1))
	toss := func(who string, heads, n int) {
		order := rng.Perm(n)
		s.publish("coin", n, func(i int) string { return fmt.Sprintf(`{"who": %q, "y": %t}`, who, order[i] < heads) })
	}
	step := func(name string, check func()) {
		t.Log(name)
		check()
	}
	toss("fair", 500, 1000)
	b.do(chromedp.EmulateViewport(1280, 900), chromedp.Navigate(s.URL))

	step("it opens on the first key, with the exact Beta(501, 501)", func() {
		b.shows("h1", "^coin / fair$")
		b.shows("#models .name", `^coin\|empty\|latency\|many\|routes$`)
		b.shows(".tiles", `Rows\s+1,000.*Lag\s+none.*Flags\s+none`)
		b.shows(".parameter .interval", `^0\.47\d to 0\.52\d$`)
		b.shows(".watch", `biased\s*holds\s+> 99.9%.*p > 0.4`)
		b.shows("#masses tbody tr", `^\s*0\.1\s+< 0\.001\s+1e-\d+\s+certified\|`)
	})

	step("it follows new rows, and draws their history", func() {
		toss("fair", 1500, 3000)
		b.shows(".tiles", `Rows\s+4,000`)
		toss("fair", 500, 1000)
		b.shows(".tiles", `Rows\s+5,000`)
		b.expect(`[...document.querySelectorAll("[role=img]")].filter(chart => chart.querySelector("path.line[d*=L]")).map(chart => chart.ariaLabel)`,
			"^Density of p,History of p,Probability of biased,Mass outside each ball, and its bound,Divergence, and its bounds$")
		b.do(chromedp.Click(chromedp.CSS(".switch a:last-child")))
		b.expect(`document.querySelector(".parameter .probe:last-child text").textContent`, `^5,000 rows: 0\.48\d* to 0\.51`)
	})

	step("a key that is markup stays text, and flags come in plain words", func() {
		key := `<script>console.log("ran")</script><img src=x onerror=console.log(1)>&#` + strings.Repeat("W", 150)
		toss(key, 800, 1000)
		b.shows("#comparison tbody tr", `^<script>.*> 99\.9%.*\+(59|60)\.\d%.*better.*0\.2\d to 0\.3\d.*\|fair`)
		b.do(chromedp.Click(chromedp.CSS("#comparison tbody a")))
		b.shows("h1", "^coin / "+regexp.QuoteMeta(key)+"$")
		b.shows(".flags", "the reference is not the best value")
		b.expect(`document.querySelectorAll("body script, main img, nav img").length`, "^0$")
		b.do(chromedp.Click(chromedp.CSS("#flagged")))
		b.shows("#keys .name", "^<script>[^|]*$")
		for _, width := range []int64{360, 800, 1280} {
			b.fits(width)
		}
	})

	step("keys for which a watch holds are marked, counted and can be listed alone", func() {
		b.do(chromedp.Click(chromedp.CSS("#flagged")))
		toss("low", 100, 1000)
		open("model=coin&key=low")
		b.shows(".watch", `^biased\s+< 0.1%`)
		b.shows("#keys li", `^<script>.*biased.*\|fair\s+biased\s+5K\|low\s+1K$`)
		b.shows("#models .tag", "^2$")
		b.do(chromedp.Click(chromedp.CSS("#holding")))
		b.shows("#keys .name", `^<script>[^|]*\|fair$`)
	})

	step("a key is compared within its group", func() {
		for key, rate := range map[[2]string]float64{{"a", "old"}: 0.1, {"a", "new"}: 0.3, {"b", "old"}: 0.7, {"b", "new"}: 0.7} {
			rng := rand.New(rand.NewPCG(2, uint64(key[1][0])))
			s.publish("routes", 2000, func(int) string {
				return fmt.Sprintf(`{"route": %q, "release": %q, "y": %t}`, key[0], key[1], rng.Float64() < rate)
			})
		}
		open("model=routes&key=a.new")
		b.expect(`document.getElementById("holding").checkVisibility()`, "false")
		b.shows("#comparison tbody tr", `^a\.old[^|]*\|a\.new[^|]*worse[^|]*$`)
		open("model=routes&key=b.old")
		b.shows("#comparison", `Which key of b has the lowest p.*undecided`)
	})

	step("a change is marked in each history, on either axis", func() {
		open("model=latency&axis=rows")
		sent := 0
		for _, scale := range []float64{50, 50, 50, 500, 500} {
			s.publish("latency", 1000, func(int) string { return fmt.Sprintf(`{"ms": %.1f}`, scale*rng.ExpFloat64()) })
			if sent++; scale == 50 {
				b.shows(".tiles", fmt.Sprintf(`Rows\s+%d,000.*Last change\s+none`, sent))
				b.expect(`document.querySelectorAll(".rule").length`, "^0$")
			} else {
				b.shows(".tiles", fmt.Sprintf(`Rows\s+%d,000.*Last change\s+(just now|\d+ s ago)`, sent))
			}
		}
		b.expect(`[...document.querySelectorAll(".parameter .rule, .watch .rule")].map(e => e.textContent)`, `^(The rows changed at row (2,99|3,0\d)\d,?){2}$`)
		// The mark lies at about the third of the five answers.
		const offset = `Math.abs(document.querySelector(".watch .rule line").x1.baseVal.value -
			[...document.querySelectorAll(".watch .probe")].find(e => e.textContent.match(/^3,000 rows/)).querySelector("line").x1.baseVal.value)`
		b.expect(offset+" < 10", "true")
		open("model=latency")
		b.shows(".switch [aria-current]", "By time")
		b.expect(`document.querySelector(".watch .rule line").getAttribute("x1")`, `^[1-9]\d\.\d\d%$`)
		b.fits(380)
		b.fits(1200)
	})

	step("ten thousand keys are paged and searched", func() {
		s.publish("many", 10_000, func(i int) string { return fmt.Sprintf(`{"who": "k%04d", "y": 1}`, i) })
		open("model=many")
		b.shows(".pager", "1–20 of 10,000")
		b.do(chromedp.Click(chromedp.CSS("#next")))
		b.shows("#keys .name", `^k0020\|.*\|k0039$`)
		b.do(chromedp.SendKeys(chromedp.CSS("#search"), "9876"))
		b.shows("#keys .name", "^k9876$")
		b.do(chromedp.Click(chromedp.CSS("#keys a")))
		b.shows("h1", "^many / k9876$")
	})

	step("what is missing is said", func() {
		open("model=empty")
		b.shows(".notice", "No rows yet.*gibbs.obs.empty")
		open("model=coin&key=" + url.QueryEscape("<b>"))
		b.shows(".notice", `no key "<b>"`)
		open("model=nope")
		b.shows(".notice", "No model is named")
	})

	step("it loaded nothing from outside, and says when it is no longer live", func() {
		b.expect(`[...new Set(performance.getEntriesByType("resource").map(r => new URL(r.name).origin))]`, "^"+s.URL+"$")
		b.shows("#status", "^Live$")
		s.stop()
		b.shows(".stale #status", "no updater is running")
		s.Close()
		b.shows(".stale #status", "Cannot reach")
	})
}
