package web

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/dsssched/dsssched/testdata/testenv"
)

// inkOf is an expression for the pixels of the map that have a colour of the style
// sheet: how many there are, and their middle in the window.
func inkOf(colour string) string {
	return fmt.Sprintf(`(() => {
		const map = document.querySelector("#map"), {data, width} = map.getContext("2d").getImageData(0, 0, map.width, map.height);
		const hex = getComputedStyle(map).getPropertyValue("--%s").trim().split(" ").at(-1), box = map.getBoundingClientRect();
		const wanted = [1, 3, 5].map(at => parseInt(hex.substr(at, 2), 16));
		let n = 0, x = 0, y = 0;
		for (let i = 0; i < data.length; i += 4) {
			if (data[i + 3] > 200 && wanted.every((value, k) => Math.abs(data[i + k] - value) < 4)) n++, x += i / 4 %% width, y += Math.floor(i / 4 / width);
		}
		return {n, x: box.x + x / n, y: box.y + y / n};
	})()`, colour)
}

// One browser start serves the whole visit, as starting is most of the cost.
func TestThePageInABrowser(t *testing.T) {
	s, b := startSite(t), startBrowser(t)
	b.call("Page.navigate", object{"url": s.URL()}, nil)
	b.see("#welcome", "No fuzzer has attached yet")

	const markup = `<img src=x onerror="document.title='ran'">`
	f := s.attach("b", "<i>main</i>", append(figure1(), record(5, markup, "66666666", 1, 7, 8), record(6, "a\u202egnp.\xff", "77777777", 1, 7, 9))...)
	s.cluster.Store(exampleCluster())
	f.fuzz()
	f.take()
	b.see("#verdict", "Steering 1 fuzzer")
	b.see("#figures", "Edges 9", "Seeds 7 6 never picked", "Picks 2", "Really fuzzed 100.0%")
	b.see("#fuzzers", "<i>main</i> 0 7 6 9 2 1 0 0", "s4")
	b.see("#cluster", "connected to nats://hub:4222", "22 imported", "33 to read, 44 to send", "<b>rack-2</b> 8 1,234")
	b.see("#seed", "s4", "Rank 2 of 7", "Picked now", "s1 4 B 0", "s2 3 B 1")
	b.await(`document.querySelectorAll("#charts .curve").length`, "3")
	b.see("#charts", "9 edges", "2 picks, 0 fallbacks")

	t.Log("names are text, and can be searched for")
	b.see("#neighbours", markup, `"a\u202egnp.\xff"`)
	b.eval(`addEventListener("keydown", onhashchange)`) // a refresh overtakes the search, and must not lose it
	b.search("onerror")
	b.see("#seed-name", markup)
	b.await(`document.querySelectorAll("main img, #fuzzers i, #peers b").length`, "0")
	b.eval(`[...document.querySelectorAll("#neighbours button")].find(e => e.innerText == "s3").click()`)
	b.see("#seed", "Rank 1 of 7", "Picked 1 time", "3 finds from 1.5K runs in 2 s")

	t.Log("the ring marks the open pick, and the dot in it can be chosen; the wheel zooms")
	b.click(b.pointAt(inkOf("leased")))
	b.see("#tip", "1 B")
	b.see("#seed-name", "s4")
	place := b.eval(inkOf("leased") + ".x")
	b.call("Input.dispatchMouseEvent", object{"type": "mouseWheel", "x": 450, "y": 400, "deltaX": 0, "deltaY": -50}, nil)
	b.await(fmt.Sprintf("Math.abs(%s.x - %s) > 1", inkOf("leased"), place), "true")
	b.eval(`document.querySelector("[value=picks]").click()`)
	b.see("#blank", "never picked")
	b.await(inkOf("blank")+".n > 0", "true")

	t.Log("a fault shows, whichever campaign has it")
	seeds := testenv.Scale(10_000, 50_000)
	s.attach("large", "watcher", grow(seeds, 30)...).Report(0, true, "its layout is unknown")
	b.see("#alerts", "watcher on parser (large) only observes: its layout is unknown")

	t.Log("a large campaign is drawn")
	began := time.Now()
	b.eval(`document.querySelector("[value=score]").click(); location.hash = "campaign=large"`)
	b.see("#verdict", "NOT STEERING 1 of 1 fuzzer")
	b.see("#seed", fmt.Sprintf("of %d,000", seeds/1000))
	b.await(inkOf("ramp")+".n > 100", "true")
	t.Logf("%d seeds: shown after %v", seeds, time.Since(began))
	if testenv.Scale(false, true) {
		t.Logf("a frame of zooming takes %s ms", b.eval(`(async () => {
			const began = performance.now(), frames = 40;
			for (let i = 0; i < frames; i++) {
				document.querySelector("#map").dispatchEvent(new WheelEvent("wheel", {deltaY: -10, clientX: 450, clientY: 400}));
				await new Promise(requestAnimationFrame);
			}
			return Math.round((performance.now() - began) / frames);
		})()`))
	}
	b.resize(400, 800)
	b.await(`document.documentElement.scrollWidth <= 400`, "true")

	if len(b.errors) > 0 {
		t.Errorf("the page had errors:\n%s", strings.Join(b.errors, "\n"))
	}
	for _, url := range b.requests {
		if !strings.HasPrefix(url, s.URL()) && !strings.HasPrefix(url, "data:") {
			t.Errorf("the page asked for %s", url)
		}
	}
	s.stop()
	b.see("#verdict", "The daemon does not answer")
}
