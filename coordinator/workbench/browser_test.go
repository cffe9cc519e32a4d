package workbench_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/internal/testing/testenv"
)

var screenshots = flag.String("screenshots", "", "save screenshots in this `directory`")

const testTimeout = 2 * time.Minute

// browser is the one Chromium that all tests share.
var browser struct {
	once sync.Once
	ctx  context.Context
	stop func()
	err  error
}

func TestMain(m *testing.M) {
	testenv.RunWaitingTests(m)
	if browser.stop != nil {
		browser.stop()
	}
}

func startBrowser(path string) {
	allocator, release := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.NoSandbox, chromedp.DisableGPU, chromedp.Flag("hide-scrollbars", true),
		// No name resolves and no proxy is asked, so the browser reaches the tests' servers and nothing else.
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-component-update", true),
	)...)
	ctx, cancel := chromedp.NewContext(allocator)
	browser.ctx, browser.stop = ctx, func() { cancel(); release() }
	browser.err = chromedp.Do(ctx, chromedp.Navigate("about:blank"))
}

// tab is a page in the browser. Any error in its console fails its test.
type tab struct {
	t   *testing.T
	ctx context.Context
	// refusalsExpected excuses the requests that fail, for a test that breaks the way to the server or gives a bad token.
	refusalsExpected atomic.Bool
}

func openTab(t *testing.T, url string) *tab {
	t.Helper()
	// The headless shell is the same engine, and costs far less than a browser with its windows hidden.
	path := testenv.Program(t, "chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
	browser.once.Do(func() { startBrowser(path) })
	require.NoError(t, browser.err)
	ctx, cancel := chromedp.NewContext(browser.ctx)
	b := &tab{t: t, ctx: ctx}
	console := chromedp.Console(ctx)
	var reading sync.WaitGroup
	reading.Go(func() {
		for message, err := range console {
			if err != nil || message.Source == "network" && b.refusalsExpected.Load() {
				continue
			}
			if message.Type == chromedp.ConsoleException || message.Type == chromedp.ConsoleError {
				t.Errorf("the page reported %s at %s:%d", message.Text, message.URL, message.Line+1)
			}
		}
	})
	t.Cleanup(func() { cancel(); reading.Wait() })
	_, err := chromedp.Call(ctx, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	require.NoError(t, err)
	b.do(chromedp.EmulateViewport(1360, 900), chromedp.Navigate(url))
	return b
}

func run[T any](b *tab, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, testTimeout)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	require.NoError(b.t, err)
	return result
}

func eval[T any](b *tab, format string, args ...any) T {
	b.t.Helper()
	return run(b, chromedp.Evaluate[T](fmt.Sprintf(format, args...), chromedp.EvalAwaitPromise))
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	run(b, chromedp.Steps(steps...))
}

// texts returns what a person sees in each element, with each run of white space as one space.
func (b *tab) texts(selector string) []string {
	b.t.Helper()
	return eval[[]string](b, `[...document.querySelectorAll(%q)].map((e) => {
		const spaced = (text) => text.replace(/\s+/g, ' ').trim();
		// A name on one line is in two boxes, between which innerText puts a break that nobody sees.
		const names = [...e.querySelectorAll('.one-line')].filter((name) => name.innerText);
		return names.reduce((text, name) => text.replace(spaced(name.innerText), () => name.textContent), spaced(e.innerText ?? e.textContent));
	})`, selector)
}

func (b *tab) text(selector string) string {
	b.t.Helper()
	return strings.Join(b.texts(selector), " | ")
}

func (b *tab) until(what string, condition func() bool) {
	b.t.Helper()
	for deadline := time.Now().Add(testTimeout); !condition(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) || b.t.Failed() {
			b.t.Fatalf("gave up waiting until %s; the page shows: %.3000s", what, b.text("body"))
		}
	}
}

// awaitText waits until the elements show all of the texts.
func (b *tab) awaitText(selector string, wanted ...string) {
	b.t.Helper()
	for _, text := range wanted {
		b.until(fmt.Sprintf("%s shows %q", selector, text), func() bool { return strings.Contains(b.text(selector), text) })
	}
}

func (b *tab) awaitCount(selector string, n int) {
	b.t.Helper()
	b.until(fmt.Sprintf("there are %d of %s", n, selector), func() bool { return len(b.texts(selector)) == n })
}

// click presses the mouse on the first element that shows text.
func (b *tab) click(selector, text string) {
	b.t.Helper()
	b.awaitText(selector, text)
	at := eval[[2]float64](b, `{
		const element = [...document.querySelectorAll(%q)].find((e) => (e.innerText ?? '').includes(%q));
		element.scrollIntoView({block: 'center'});
		const box = element.getBoundingClientRect();
		[box.x + box.width / 2, box.y + box.height / 2]
	}`, selector, text)
	b.do(chromedp.MouseClickXY(at[0], at[1]))
}

func (b *tab) press(keys string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys))
}

func (b *tab) visit(hash string) {
	b.t.Helper()
	eval[string](b, `location.hash = %q`, hash)
}

// choose picks the option of a list that has a value.
func (b *tab) choose(selector, value string) {
	b.t.Helper()
	b.awaitCount(fmt.Sprintf("%s option[value=%q]", selector, value), 1)
	eval[bool](b, `{
		const list = document.querySelector(%q);
		list.value = %q;
		['input', 'change'].every((type) => list.dispatchEvent(new Event(type, {bubbles: true})))
	}`, selector, value)
}

func (b *tab) prefer(scheme string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	require.NoError(b.t, err)
}

// checkLayout checks that nothing on the page is cut off, in a wide window and on a phone, and that it shows no missing
// value such as "undefined". If asked to, it saves pictures of both, in light and in dark.
func (b *tab) checkLayout(name string) {
	b.t.Helper()
	assert.NotRegexp(b.t, `\b(undefined|NaN|null)\b|\[object`, b.text("body"), name)
	for _, window := range []struct {
		name          string
		width, height int64
	}{{"phone", 375, 740}, {"wide", 1360, 900}} {
		b.do(chromedp.EmulateViewport(window.width, window.height))
		cutOff := eval[[]string](b, `[...document.querySelectorAll('html, .scroll, dialog')]
			.filter((e) => e.scrollWidth > e.clientWidth + 1).map((e) => e.ariaLabel ?? e.localName)`)
		assert.Empty(b.t, cutOff, "what scrolls sideways in %s, %s", name, window.name)
		if *screenshots != "" {
			b.savePictures(name + "-" + window.name)
		}
	}
}

func (b *tab) savePictures(name string) {
	b.t.Helper()
	require.NoError(b.t, os.MkdirAll(*screenshots, 0o750))
	picture := chromedp.FullScreenshot(100)
	if eval[int](b, "document.documentElement.scrollHeight") > 6000 {
		picture = chromedp.CaptureScreenshot()
	}
	for _, scheme := range []string{"dark", "light"} {
		b.prefer(scheme)
		require.NoError(b.t, os.WriteFile(filepath.Join(*screenshots, name+"-"+scheme+".png"), run(b, picture), 0o600))
	}
}
