package web_test

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"
)

func TestPageShowsAndComparesLevels(t *testing.T) {
	b := startBrowser(t)
	s := startService(t, `
models:
  - name: ads
    loss: logistic
    target: y
    categories: [ad, site]
    priors: {intercept: "normal(0, 3)", ad_sd: 1, site_sd: halfnormal(1)}
    compare: {category: ad, baseline: old}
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
}
