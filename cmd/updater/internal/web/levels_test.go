package web_test

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"
)

func TestPageShowsLevelsCurvesAndReports(t *testing.T) {
	t.Parallel()
	b := startBrowser(t)
	s := startService(t, `
models:
  - name: ads
    loss: logistic
    target: y
    categories: [ad, site]
    priors: {intercept: "normal(0, 3)", ad_sd: 1, site_sd: halfnormal(1)}
    compare: {category: ad, baseline: old, margin: 0.1}
  - {name: between_the_others_in_the_list, loss: poisson, target: y, priors: {rate: "gamma(1, 1)"}}
  - name: curve
    loss: normal
    target: y
    formula: a*t
    half_life: 90m
    particles: 256
    priors: {a: "normal(0, 10)", sd: halfnormal(1)}
    report: {the_level_that_is_reached_after_a_thousand_days: 1000*a}
`)
	s.publish("ads", 6000, func(i int) string {
		return fmt.Sprintf(`{"ad": %q, "site": %d, "y": %t}`, []string{"old", "<b>new"}[i%2], i%31, i*7%100 < 20+30*(i%2))
	})
	b.do(chromedp.EmulateViewport(1280, 900), chromedp.Navigate(s.URL))
	b.shows("#levels .card:first-of-type tbody tr", `^<b>new.*3,000\|old.*3,000$`)
	b.shows("#levels", "The 20 of 31 levels with the most rows")
	b.shows("#comparison tbody tr", `^<b>new.*> 99\.9%.*better.*\|old`)
	b.shows("#comparison", "Which level of ad has the highest effect")
	b.expect(`document.querySelectorAll("main b, #comparison a").length`, "^0$")
	for _, width := range []int64{360, 1280} {
		b.fits(width)
	}
	b.shows(".parameter h3", "site_sd · how much the levels of site differ")
	b.shows("#comparison", "A difference under 0.1 counts as the same")

	s.publish("curve", 200, func(i int) string { return fmt.Sprintf(`{"t": %d, "y": %d}`, i, 2*i+i%3-1) })
	b.do(chromedp.EmulateViewport(362, 900))
	b.evaluate(`location.hash = "model=curve"`)
	b.shows(".heading .hint", `^normal loss · the mean of y is a\*t · a row counts half after 90 min$`)
	b.shows(".tiles", `Rows\s+200\s`)
	b.shows("#reports tbody tr", `^the_level\w+\s+1000\*a\s+1,99\d\.\d+\s+(1,999|2,000)\.\d+\s+2,00\d\.\d+$`)
	b.expect(`document.querySelector("#models [aria-current]").getBoundingClientRect().right <= innerWidth`, "true")
	b.fits(362)
}
