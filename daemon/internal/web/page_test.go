package web

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/dsssched/dsssched/daemon/internal/campaign"
	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/shmproto/status"
	"github.com/dsssched/dsssched/testdata/testenv"
)

// inkOf is an expression for the pixels of the map that have a colour of the style
// sheet: how many there are, and their middle in the window.
func inkOf(colour string) string {
	return fmt.Sprintf(`(() => {
		const map = document.querySelector("#map"),
			{data, width} = map.getContext("2d").getImageData(0, 0, map.width, map.height);
		const hex = getComputedStyle(map).getPropertyValue("--%s").trim().split(" ").at(-1),
			box = map.getBoundingClientRect();
		const wanted = [1, 3, 5].map(at => parseInt(hex.substr(at, 2), 16));
		let n = 0, x = 0, y = 0;
		for (let i = 0; i < data.length; i += 4) {
			if (data[i + 3] > 200 && wanted.every((value, k) => Math.abs(data[i + k] - value) < 4))
				n++, x += i / 4 %% width, y += Math.floor(i / 4 / width);
		}
		return {n, x: box.x + x / n, y: box.y + y / n};
	})()`, colour)
}

func middleOf(selector string) string {
	return fmt.Sprintf(`(({x, y, width, height}) => ({x: x + width / 2,
		y: y + height / 2}))(document.querySelector(%q).getBoundingClientRect())`, selector)
}

// One browser serves every visit, as starting it is most of the cost.
func TestThePageInABrowser(t *testing.T) {
	b := startBrowser(t)
	for _, visit := range []struct {
		name string
		test func(*testing.T, *browser)
	}{
		{"figures", testFigures},
		{"search", testSearch},
		{"pointer", testTheMapByPointer},
		{"keyboard", testTheMapByKeyboard},
		{"pinch", testTheMapByFingers},
		{"refresh", testARefreshDisturbsNothing},
		{"addresses", testAddresses},
		{"switching", testSwitchingCampaigns},
		{"stored", testAStoredCampaign},
		{"bugs", testBugs},
		{"source", testFromALineToTheMap},
		{"builds", testSeveralBuilds},
		{"end", testAnEndedCampaign},
		{"steady", testTheMapStaysPut},
		{"large", testALargeCampaign},
		{"outages", testAHungAndAKilledDaemon},
		{"nats", testOtherMachines},
	} {
		t.Run(visit.name, func(t *testing.T) { visit.test(t, b) })
	}
}

// visitFigure1 shows a campaign in which s3 has led to crashes and s4 is being fuzzed.
func visitFigure1(t *testing.T, b *browser) (*site, *fuzzer) {
	t.Helper()
	s := startSite(t)
	f := s.attach("b", "main", figure1()...)
	f.fuzz(2)
	f.take()
	b.visit(t, s.URL())
	b.see("#seed-names", "main s4")
	return s, f
}

func testFigures(t *testing.T, b *browser) {
	s := startSite(t)
	b.visit(t, s.URL())
	b.see("#absence", "No fuzzer has attached yet")

	const markup = `<img src=x onerror="document.title='ran'">`
	f := s.attach("b", "<i>main</i>", append(figure1(), record(5, markup, "66666666", 1, 7, 8),
		record(6, "a\u202egnp.\xff", "77777777", 1, 7, 9))...)
	f.fuzz(0)
	f.take()
	s.attach("rebuilt", "watcher").observe("its layout is unknown")
	s.amend(withEverything)
	b.eval(`location.hash = "campaign=b"`)
	b.see("#figures", "Time steered 95.0%", "Edges 9 none new in 0s of fuzzing", "Bugs 3 1 new",
		"Crashes 7 last 5h ago 2 hangs, last",
		"Executions a second 12,300 2.5M in all 40 imports", "Seeds 7 6 never picked", "Picks 2 100.0% really fuzzed")
	b.see("#verdict", "Steering 1 fuzzer")
	b.see("#alerts", "Fault on parser (rebuilt): watcher only observes: its layout is unknown")
	b.see("#group", "/srv/<u>out</u>", "3 bugs, 1 new",
		"All builds NOT STEERING 1 of 2 fuzzers 99 - 95.0% 24.6K 80 14 4",
		"parser (rebuilt) rebuild of b; 4 seeds kept their history", "parser (b) steering 1 fuzzer 7 9")
	b.see("#fuzzers", "<i>main</i> 0 95.0% 12.3K 7 6 9 2 0 0 40 7 2 3h ago s4")
	b.see("#cluster", "22 imported", "33 to read, 44 to send", "<b>rack-2</b> 8 1,234")
	b.see("#seed", "s4", "Rank 2 of 7", "Picked now", "s1 4 B 0", "s2 3 B 1")
	b.see("#charts", "9 edges", "7 crashes, 2 hangs", "2 picks, 0 fallbacks")
	b.await(`document.querySelectorAll("#charts .curve").length`, "5")

	t.Log("names are text")
	b.see("#neighbours", markup, `"a\u202egnp.\xff"`)
	b.search("onerror")
	b.press("Enter")
	b.see("#seed-names", markup)
	b.expect(`!document.querySelector("main img, #fuzzers i, #peers b, #group u")`)

	t.Log("at every width the page fits, and shows what the fuzzer is on")
	for _, width := range []int{1300, 1241, 1000, 800, 360} {
		b.resize(width, 800)
		b.await(fmt.Sprintf(`innerWidth == %d && document.documentElement.scrollWidth <= innerWidth`, width), "true")
		b.expect(`(e => e.clientWidth >= e.scrollWidth && e.clientWidth > 10 &&
			e.getBoundingClientRect().right < innerWidth)(document.querySelector("#fuzzers button"))`)
	}
	b.eval(`document.querySelector("#fuzzers button").click()`)
	b.await("location.hash", digestOfInput("4"))
}

func testSearch(t *testing.T, b *browser) {
	s, _ := visitFigure1(t, b)
	s.attach("b", "second", record(0, "Synced", "3", 2, 3))
	b.search("S")
	b.refresh() // must not lose the search
	b.see("#results", "5 seeds with “S”", "main s1 main s2 main s3 second Synced main s4 main s5")
	b.search("sYNC")
	b.see("#results", "1 seed with")
	b.press("Tab", "Enter")
	b.see("#seed-names", "main s3 second Synced")
	b.see("#seed-facts", "Rank 1 of 5", "Picked 1 time", "3 finds from 1.5K runs in 2 s", "Crashes 2 came from it")
	b.search("zzz")
	b.see("#results", "No seed has “zzz”")
}

// ring is where the ring of the open pick is drawn.
var ring = inkOf("leased")

func (b *browser) awaitRingAt(place object, right float64) {
	b.t.Helper()
	b.await(fmt.Sprintf("Math.abs(%s.x - %v - (%v)) < 1", ring, place["x"], right), "true")
}

func (b *browser) awaitRingAwayFrom(place object) {
	b.t.Helper()
	b.await(fmt.Sprintf("!(Math.abs(%s.x - %v) < 2)", ring, place["x"]), "true")
}

func testTheMapByPointer(t *testing.T, b *browser) {
	visitFigure1(t, b)
	b.see("#crash-key", "✕ 1 seed led to crashes")
	b.click(b.pointAt(inkOf("crashed")), 1)
	b.see("#tip", "2 crashes")
	b.see("#seed-names", "s3")
	b.eval(`document.querySelector("[value=picks]").click()`)
	b.see("#blank", "never picked")
	b.await(inkOf("blank")+".n > 0", "true")

	t.Log("a double click on another seed resets the map and keeps the choice, however slow it is")
	home := b.pointAt(ring)
	for _, slow := range []bool{false, true} {
		b.call("Input.dispatchMouseEvent", object{"type": "mouseWheel", "x": 450, "y": 400, "deltaX": 0, "deltaY": -10})
		b.awaitRingAwayFrom(home)
		place := b.pointAt(ring)
		b.click(place, 1)
		if slow {
			b.see("#seed-names", "s4")
		}
		b.click(place, 2)
		b.awaitRingAt(home, 0)
		b.eval(`new Promise(done => setTimeout(done, 300))`) // outlasts a click that is still waiting
		b.expect(fmt.Sprintf("location.hash.endsWith(%q)", digestOfInput("3")))
		b.see("#seed-names", "s3")
	}
}

func testTheMapByKeyboard(t *testing.T, b *browser) {
	visitFigure1(t, b)
	home := b.pointAt(ring)
	b.eval(`document.querySelector("[value=score]").focus()`)
	b.press("Tab")
	b.see("#legend", "Arrows pan")
	b.press("ArrowLeft", "ArrowLeft", "ArrowRight")
	b.awaitRingAt(home, 40)
	b.press("0")
	b.awaitRingAt(home, 0)
	b.press("+")
	b.awaitRingAwayFrom(home)
	b.press("-", "-")
	b.awaitRingAt(home, 0)
	b.press("Enter")
	b.await("location.hash", "seed=")
	chosen := b.eval("location.hash")
	b.press("+", "Home")
	b.expect(fmt.Sprintf(`location.hash == %q && document.activeElement.id == "map"`, chosen))
}

func testTheMapByFingers(t *testing.T, b *browser) {
	visitFigure1(t, b)
	b.call("Emulation.setTouchEmulationEnabled", object{"enabled": true, "maxTouchPoints": 2})
	defer b.call("Emulation.setTouchEmulationEnabled", object{"enabled": false})
	gap := fmt.Sprintf("Math.abs(%s.x - %s.x)", ring, inkOf("crashed"))
	middle := b.pointAt(fmt.Sprintf("({x: (%[1]s.x + %[2]s.x) / 2, y: (%[1]s.y + %[2]s.y) / 2})", ring,
		inkOf("crashed")))
	before := b.eval(gap)
	touch := func(kind string, spread float64) {
		x := middle["x"].(float64)
		fingers := []object{{"id": 0, "x": x - spread, "y": middle["y"]}, {"id": 1, "x": x + spread, "y": middle["y"]}}
		b.call("Input.dispatchTouchEvent", object{"type": kind, "touchPoints": fingers})
	}
	touch("touchStart", 150)
	touch("touchMove", 170)
	touch("touchMove", 180)
	b.call("Input.dispatchTouchEvent", object{"type": "touchEnd", "touchPoints": []object{}})
	b.await(fmt.Sprintf("Math.abs(%s / %s - 1.2) < 0.03", gap, before), "true")
	b.expect(`visualViewport.scale == 1 && !location.hash.includes("seed")`)
}

func testARefreshDisturbsNothing(t *testing.T, b *browser) {
	_, f := visitFigure1(t, b)
	open := f.leases
	const readout = "#charts section:has(#seeds) output"
	b.pointAt(fmt.Sprintf("({x: document.querySelector('#seeds').getBoundingClientRect().x + 5, y: %s.y})",
		middleOf("#seeds")))
	b.see(readout, "0 seeds at 0s")
	for i, selector := range []string{"#fuzzers button", "#neighbours a", "#seeds"} {
		b.eval(fmt.Sprintf(`(window.focused = document.querySelector(%q)).focus({preventScroll: true})`, selector))
		f.publish(record(5+i, fmt.Sprint("new", i), fmt.Sprint("input", i), uint32(9+i)))
		f.fuzz(0)
		b.refresh()
		b.see("#figures", fmt.Sprint("Seeds ", 6+i))
		b.see("#seed-facts", fmt.Sprint(" of ", 6+i))
		b.expect("document.activeElement == focused")
		b.expect(textOf(readout) + ` == "0 seeds at 0s"`)
	}
	b.press("End")
	b.see(readout, "8 seeds")
	b.press("Home")
	b.see(readout, "0 seeds at 0s")

	t.Log("the focus also outlasts a moment between two picks")
	b.eval(`(window.focused = document.querySelector("#fuzzers button")).focus()`)
	f.Done(open, campaign.Round{Outcome: shmproto.Fuzzed})
	b.refresh()
	b.see("#fuzzers button", "-")
	b.expect("document.activeElement == focused")
}

func testAddresses(t *testing.T, b *browser) {
	s, f := visitFigure1(t, b)
	for _, seed := range []string{digestOfInput("none"), "nonsense", "77"} {
		b.eval(fmt.Sprintf(`location.hash = "campaign=b&seed=%s"`, seed))
		b.see("#seed-note", "no seed", seed)
		b.expect(textOf("#seed-names, #seed-facts") + `.length <= 1`)
	}
	b.eval(fmt.Sprintf(`location.hash = "campaign=b&seed=%s"`, digestOfInput("222")))
	b.see("#seed-names", "s2")

	t.Log("a dropped campaign is not replaced by another; when it is back, the address finds the same input")
	s.attach("other", "second", figure1()...)
	f.leave()
	testenv.Must(t, s.campaigns.Drop("b"))
	b.refresh()
	b.see("#absence", "no campaign of build b")
	b.expect(`!document.querySelector("main").checkVisibility() && document.querySelector("#campaigns").value == ""`)
	s.attach("b", "again", record(0, "first now", "222", 1))
	b.refresh()
	b.see("#seed-names", "again first now")
}

func testSwitchingCampaigns(t *testing.T, b *browser) {
	s, f := visitFigure1(t, b)
	f.leave()
	s.attach("newer", "second", record(0, "only", "x", 1))
	b.refresh()
	b.see("#campaigns", "parser (newer)")
	b.see("#verdict", "Idle")
	b.search("s5")
	b.see("#results", "1 seed")
	b.pointAt(inkOf("crashed"))
	b.see("#tip", "2 crashes")

	t.Log("nothing of the first campaign is left, even before the daemon answers")
	answer := make(chan struct{})
	s.amend(func(*status.Document) { <-answer })
	b.eval(`Object.assign(document.querySelector("#campaigns"), {value: "newer"}).dispatchEvent(new Event("change"))`)
	b.await(`!document.querySelector("main").checkVisibility()`, "true")
	b.expect(`[...document.querySelectorAll("#figures, #tip, #matches, #seed-facts, #fuzzers, output")]
		.every(e => !e.textContent)`)
	close(answer)
	b.see("#seed-names", "second only")
	b.expect(`!document.querySelector("#tip").checkVisibility() &&
		!document.querySelector("#crash-key").checkVisibility()`)
}

func testAStoredCampaign(t *testing.T, b *browser) {
	s := restartedSite(t, false)
	b.visit(t, s.URL())
	b.see("#figures", "Seeds 5")
	b.see("#no-map", "seeds are on disk", "Load the seeds")
	if _, err := s.campaigns.View("b"); !errors.Is(err, campaign.ErrOnDisk) {
		t.Fatalf("looking has loaded it: %v", err)
	}
	b.click(b.pointAt(middleOf("#load")), 1)
	b.see("#seed-facts", "Rank 1 of 5")
}

func testALargeCampaign(t *testing.T, b *browser) {
	s := startSite(t)
	seeds := testenv.Scale(5000, 50_000)
	s.attach("large", "main", grow(seeds, 30)...)
	began := time.Now()
	b.visit(t, s.URL())
	b.see("#seed", fmt.Sprintf("of %d,000", seeds/1000))
	b.await(inkOf("ramp")+".n > 100", "true")
	t.Logf("%d seeds: shown after %v", seeds, time.Since(began))
	if testenv.Scale(false, true) {
		t.Logf("a frame of zooming takes %s ms", b.eval(`(async () => {
			const began = performance.now(), frames = 40;
			for (let i = 0; i < frames; i++) {
				document.querySelector("#map").dispatchEvent(new WheelEvent("wheel", {deltaY: -10, clientX: 450,
					clientY: 400}));
				await new Promise(requestAnimationFrame);
			}
			return Math.round((performance.now() - began) / frames);
		})()`))
	}
}
