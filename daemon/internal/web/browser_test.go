package web

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/dsssched/dsssched/testdata/testenv"
)

// browser is one tab of a headless Chromium.
type browser struct {
	t    *testing.T
	tab  context.Context
	site string // that is being visited

	mu               sync.Mutex
	requests, errors []string // of the page so far
}

type object = map[string]any

func startBrowser(t *testing.T) *browser {
	t.Helper()
	testenv.Need(t, "chromium")
	b := &browser{t: t}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath("chromium"), chromedp.DisableGPU,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	b.tab, stop = chromedp.NewContext(allocator, chromedp.WithListener(b.note))
	t.Cleanup(stop)
	testenv.Must(t, chromedp.Do(b.tab))
	b.call("Emulation.setFocusEmulationEnabled", object{"enabled": true})
	return b
}

func (b *browser) note(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch e := event.(type) {
	case *network.EventRequestWillBeSent:
		b.requests = append(b.requests, e.Request.URL)
	case *runtime.EventExceptionThrown:
		b.errors = append(b.errors, fmt.Sprint(e.ExceptionDetails.Text, e.ExceptionDetails.Exception.Description))
	case *log.EventEntryAdded:
		// A refusal, or no daemon, is for the page to word.
		if e.Entry.Level == "error" && (e.Entry.Source != "network" || strings.Contains(e.Entry.Text, "404") &&
			strings.HasSuffix(e.Entry.URL, ".js")) {
			b.errors = append(b.errors, e.Entry.Text)
		}
	}
}

// take returns and forgets what the page has done.
func (b *browser) take() (requests, errors []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	requests, errors = b.requests, b.errors
	b.requests, b.errors = nil, nil
	return requests, errors
}

func (b *browser) call(method string, params object) {
	b.t.Helper()
	testenv.Must(b.t, chromedp.FromContext(b.tab).Target.Call(b.tab, method, params, nil))
}

// eval returns the value of an expression as text, or what it threw.
func (b *browser) eval(expression string) string {
	value, err := chromedp.Run(b.tab, chromedp.Evaluate[any](expression, chromedp.EvalAwaitPromise))
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(value)
}

// await waits until the value of an expression holds each of the texts.
func (b *browser) await(expression string, texts ...string) {
	b.t.Helper()
	deadline := time.Now().Add(time.Minute)
	for _, text := range texts {
		for got := b.eval(expression); !strings.Contains(got, text); got = b.eval(expression) {
			if time.Now().After(deadline) {
				b.t.Fatalf("%s lacks %q:\n%s", expression, text, got)
			}
			time.Sleep(50 * time.Millisecond)
		}
	}
}

// textOf is an expression for the visible text of some elements. Any white space is one space.
func textOf(selector string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.innerText).join()
		.replace(/\s+/g, " ")`, selector)
}

// expect checks a condition now, without waiting.
func (b *browser) expect(condition string) {
	b.t.Helper()
	if got := b.eval(condition); got != "true" {
		b.t.Errorf("%s is %s, on the page:\n%s", condition, got, b.eval(textOf("body")))
	}
}

// visit gives the tab to a subtest, and opens an address in it.
func (b *browser) visit(t *testing.T, address string) {
	b.t = t
	b.resize(1300, 1100)
	b.take()
	testenv.Must(t, chromedp.Do(b.tab, chromedp.Navigate(address)))
	b.site, _, _ = strings.Cut(address, "#")
	t.Cleanup(b.leave)
}

// leave checks what the page did during a visit, and closes it.
func (b *browser) leave() {
	if b.site == "" {
		return
	}
	requests, errors := b.take()
	if len(requests) == 0 {
		b.t.Error("the browser has told of no request")
	}
	for _, url := range requests {
		if !strings.HasPrefix(url, b.site) && !strings.HasPrefix(url, "data:") {
			b.t.Errorf("the page asked for %s", url)
		}
	}
	if len(errors) > 0 {
		b.t.Errorf("the page had errors:\n%s", strings.Join(errors, "\n"))
	}
	b.site = ""
	testenv.Must(b.t, chromedp.Do(b.tab, chromedp.Navigate("about:blank")))
}

// refresh spares a test the page's pause.
func (b *browser) refresh() { b.eval(`document.onvisibilitychange()`) }

func (b *browser) press(keys ...string) {
	for _, key := range keys {
		code := map[string]int{"Tab": 9, "Enter": 13}[key] // the browser's own actions go by these
		b.call("Input.dispatchKeyEvent", object{"type": "keyDown", "key": key, "windowsVirtualKeyCode": code})
		b.call("Input.dispatchKeyEvent", object{"type": "keyUp", "key": key, "windowsVirtualKeyCode": code})
	}
}

// see waits until an element is shown with each of the texts.
func (b *browser) see(selector string, texts ...string) {
	b.t.Helper()
	b.await(textOf(selector), texts...)
}

func (b *browser) resize(width, height int) {
	testenv.Must(b.t, chromedp.Do(b.tab, chromedp.EmulateViewport(int64(width), int64(height))))
}

// pointAt moves the mouse to the {x, y} that an expression gives, and returns that place.
func (b *browser) pointAt(expression string) (place object) {
	b.t.Helper()
	b.await(expression+"?.x > 0", "true")
	testenv.Must(b.t, json.Unmarshal([]byte(b.eval("JSON.stringify("+expression+")")), &place))
	place["type"] = "mouseMoved"
	b.call("Input.dispatchMouseEvent", place)
	return place
}

func (b *browser) click(place object, count int) {
	for _, kind := range []string{"mousePressed", "mouseReleased"} {
		b.call("Input.dispatchMouseEvent",
			object{"type": kind, "x": place["x"], "y": place["y"], "button": "left", "clickCount": count})
	}
}

func (b *browser) search(text string) {
	b.eval(`document.querySelector("#search").focus(); document.querySelector("#search").select()`)
	b.call("Input.insertText", object{"text": text})
}
