package web_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// A browser is one tab of headless Chromium.
type browser struct {
	t   *testing.T
	ctx context.Context
}

// startBrowser fails the test on any exception, and on any breach of the content security policy.
func startBrowser(t *testing.T, more ...chromedp.ExecAllocatorOption) *browser {
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("chromium is not on PATH")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))
	ctx, closeBrowser := chromedp.NewExecAllocator(context.Background(), append(options, more...)...)
	ctx, closeTab := chromedp.NewContext(ctx)
	console, done := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(done)
		for m, err := range console {
			if err == nil && m.Source != "network" {
				t.Errorf("the console says: %v", m)
			}
		}
	}()
	t.Cleanup(func() {
		closeTab()
		closeBrowser()
		<-done
	})
	return &browser{t, ctx}
}

func (b *browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	if err := chromedp.Do(ctx, actions...); err != nil {
		b.t.Fatal(err)
	}
}

func (b *browser) evaluate(expression string) string {
	return must(chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")")))
}

// expect waits until the value of a JavaScript expression matches pattern.
func (b *browser) expect(expression, pattern string) {
	b.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		if got := b.evaluate(expression); regexp.MustCompile("(?s)" + pattern).MatchString(got) {
			return
		} else if time.Now().After(deadline) {
			b.t.Fatalf("%s is %q, want a match of %s; the page reads:\n%s", expression, got, pattern, b.evaluate("document.body.innerText"))
		}
	}
}

// shows waits until the visible text of the elements, joined by "|", matches pattern.
func (b *browser) shows(selector, pattern string) {
	b.t.Helper()
	b.expect(fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => e.innerText).join("|")`, selector), pattern)
}

// fits checks that the page needs no sideways scrolling at this width, and
// leaves a picture among the test's artifacts (go test -artifacts).
func (b *browser) fits(width int64) {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(width, 900))
	b.expect("document.documentElement.scrollWidth <= innerWidth", "true")
	picture := must(chromedp.Run(b.ctx, chromedp.FullScreenshot(100)))
	must(0, os.WriteFile(filepath.Join(b.t.ArtifactDir(), fmt.Sprint(width, ".png")), picture, 0o644))
}
