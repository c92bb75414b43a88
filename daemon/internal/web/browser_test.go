package web

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dsssched/dsssched/testdata/testenv"
)

// browser is one tab of a headless Chromium, driven over its debugging pipe: the
// DevTools protocol as JSON, with a zero byte after each message.
type browser struct {
	t        *testing.T
	commands *os.File
	replies  *os.File
	reader   *bufio.Reader
	session  string
	calls    int
	// What the page has done so far.
	requests, errors []string
}

type object = map[string]any

func startBrowser(t *testing.T) *browser {
	t.Helper()
	testenv.Need(t, "chromium")
	b := &browser{t: t}
	itsCommands, commands, err := os.Pipe()
	testenv.Must(t, err)
	replies, itsReplies, err := os.Pipe()
	testenv.Must(t, err)
	b.commands, b.replies, b.reader = commands, replies, bufio.NewReader(replies)

	profile, err := os.MkdirTemp("", "chromium") // t.TempDir would fail the test over a file that a dying child writes
	testenv.Must(t, err)
	cmd := exec.Command("chromium", "--headless", "--remote-debugging-pipe", "--user-data-dir="+profile, "--no-startup-window",
		"--disable-gpu", "--disable-quic", "--disable-extensions", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox") // it does not start as root otherwise
	}
	cmd.Env = append(os.Environ(), "TMPDIR="+profile)
	cmd.ExtraFiles, cmd.SysProcAttr = []*os.File{itsCommands, itsReplies}, &syscall.SysProcAttr{Setpgid: true}
	testenv.Must(t, cmd.Start())
	_, _ = itsCommands.Close(), itsReplies.Close()
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_, _, _, _ = cmd.Wait(), commands.Close(), replies.Close(), os.RemoveAll(profile)
	})

	var tab struct{ TargetID, SessionID string }
	b.call("Target.createTarget", object{"url": "about:blank"}, &tab)
	b.call("Target.attachToTarget", object{"targetId": tab.TargetID, "flatten": true}, &tab)
	b.session = tab.SessionID
	for _, domain := range []string{"Runtime", "Log", "Network"} {
		b.call(domain+".enable", object{}, nil)
	}
	b.call("Emulation.setFocusEmulationEnabled", object{"enabled": true}, nil)
	return b
}

func (b *browser) call(method string, params object, result any) {
	b.t.Helper()
	b.calls++
	command := object{"id": b.calls, "method": method, "params": params}
	if b.session != "" {
		command["sessionId"] = b.session
	}
	text, err := json.Marshal(command)
	testenv.Must(b.t, err)
	_, err = b.commands.Write(append(text, 0))
	testenv.Must(b.t, err)
	testenv.Must(b.t, b.replies.SetReadDeadline(time.Now().Add(2*time.Minute)))
	for {
		if text, err = b.reader.ReadBytes(0); err != nil {
			b.t.Fatalf("no answer to %s: %v", method, err)
		}
		var reply struct {
			ID            int
			Method        string
			Result, Error json.RawMessage
			Params        struct {
				Request, Entry struct{ URL, Level, Source string }
			}
		}
		testenv.Must(b.t, json.Unmarshal(text[:len(text)-1], &reply))
		switch {
		case reply.Error != nil:
			b.t.Fatalf("%s: %s", method, reply.Error)
		case reply.ID == b.calls:
			if result != nil {
				testenv.Must(b.t, json.Unmarshal(reply.Result, result))
			}
			return
		case reply.Method == "Network.requestWillBeSent":
			b.requests = append(b.requests, reply.Params.Request.URL)
		case reply.Params.Entry.Source == "network" && !strings.HasSuffix(reply.Params.Entry.URL, ".js"): // a refusal, or no daemon: the page says so itself
		case reply.Method == "Runtime.exceptionThrown", reply.Method == "Runtime.consoleAPICalled", reply.Params.Entry.Level == "error":
			b.errors = append(b.errors, string(text))
		}
	}
}

// eval returns the value of an expression as text, or what it threw.
func (b *browser) eval(expression string) string {
	b.t.Helper()
	var answer struct {
		Result struct {
			Value       any
			Description string
		}
	}
	b.call("Runtime.evaluate", object{"expression": expression, "returnByValue": true, "awaitPromise": true}, &answer)
	if answer.Result.Value == nil {
		return answer.Result.Description
	}
	return fmt.Sprint(answer.Result.Value)
}

// await waits until the value of an expression holds each of the texts.
func (b *browser) await(expression string, texts ...string) {
	b.t.Helper()
	deadline := time.Now().Add(time.Minute)
	for _, text := range texts {
		for got := b.eval(expression); !strings.Contains(got, text); got = b.eval(expression) {
			if time.Now().After(deadline) {
				b.t.Fatalf("%s lacks %q:\n%s\nerrors: %s", expression, text, got, b.errors)
			}
			time.Sleep(50 * time.Millisecond)
		}
	}
}

// textOf is an expression for the visible text of some elements. Any white space is one space.
func textOf(selector string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.innerText).join().replace(/\s+/g, " ")`, selector)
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
	b.call("Page.navigate", object{"url": address}, nil)
	b.requests, b.errors = nil, nil
	t.Cleanup(func() {
		site, _, _ := strings.Cut(address, "#")
		for _, url := range b.requests {
			if !strings.HasPrefix(url, site) && !strings.HasPrefix(url, "data:") {
				t.Errorf("the page asked for %s", url)
			}
		}
		if len(b.errors) > 0 {
			t.Errorf("the page had errors:\n%s", strings.Join(b.errors, "\n"))
		}
		b.call("Page.navigate", object{"url": "about:blank"}, nil)
	})
}

// refresh spares a test the page's pause.
func (b *browser) refresh() { b.eval(`document.onvisibilitychange()`) }

func (b *browser) press(keys ...string) {
	for _, key := range keys {
		code := map[string]int{"Tab": 9, "Enter": 13}[key] // the browser's own actions go by these
		b.call("Input.dispatchKeyEvent", object{"type": "keyDown", "key": key, "windowsVirtualKeyCode": code}, nil)
		b.call("Input.dispatchKeyEvent", object{"type": "keyUp", "key": key, "windowsVirtualKeyCode": code}, nil)
	}
}

// see waits until an element is shown with each of the texts.
func (b *browser) see(selector string, texts ...string) {
	b.t.Helper()
	b.await(textOf(selector), texts...)
}

func (b *browser) resize(width, height int) {
	b.call("Emulation.setDeviceMetricsOverride", object{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false}, nil)
}

// pointAt moves the mouse to the {x, y} that an expression gives, and returns that place.
func (b *browser) pointAt(expression string) (place object) {
	b.t.Helper()
	b.await(expression+"?.x > 0", "true")
	testenv.Must(b.t, json.Unmarshal([]byte(b.eval("JSON.stringify("+expression+")")), &place))
	place["type"] = "mouseMoved"
	b.call("Input.dispatchMouseEvent", place, nil)
	return place
}

func (b *browser) click(place object, count int) {
	for _, kind := range []string{"mousePressed", "mouseReleased"} {
		b.call("Input.dispatchMouseEvent", object{"type": kind, "x": place["x"], "y": place["y"], "button": "left", "clickCount": count}, nil)
	}
}

func (b *browser) search(text string) {
	b.eval(`document.querySelector("#search").focus(); document.querySelector("#search").select()`)
	b.call("Input.insertText", object{"text": text}, nil)
}
