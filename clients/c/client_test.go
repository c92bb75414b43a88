package cclient

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/dsssched/dsssched/clients/c/testdata/scripted"
	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/testdata/testenv"
)

var oneEdge = []byte{0, 1}

// pickInTime asks until a pick arrives within the client's patience, which on a
// loaded machine need not be the first.
func (d *driver) pickInTime() (entry string) {
	d.t.Helper()
	d.pollUntil("a pick arrives", func() bool {
		entry = d.do("next")
		return entry != "none"
	})
	return entry
}

func TestWithoutSocketThereIsNoClient(t *testing.T) {
	startDriver(t).want("0", "open target")
	startDriver(t, "DSSSCHED_SOCKET=").want("0", "open target")
}

func TestNamesTheBuild(t *testing.T) {
	for want, environ := range map[string][]string{
		fmt.Sprintf("%x", sha256.Sum256([]byte("the target"))): nil,
		"release-1.2": {"DSSSCHED_BUILD=release-1.2"},
	} {
		daemon := scripted.Start(t, testenv.Socket(t), nil)
		openClient(t, daemon.Socket, environ...).pollUntil("it says hello", func() bool {
			return daemon.Heard(shmproto.OpHello) != nil
		})
		hello := daemon.Heard(shmproto.OpHello)[0]
		if hello.Build != want || hello.Target != "target" || hello.Name != "driver" {
			t.Errorf("got %+v, want build %s", hello, want)
		}
	}
}

// The entries go to a daemon that comes late, and again after it has hung up.
func TestCatchesUpWithEveryDaemon(t *testing.T) {
	t.Parallel()
	socket := testenv.Socket(t)
	d := openClient(t, socket)
	random := rand.New(rand.NewPCG(1, 2))
	want := scripted.Entries{}
	add := func(number uint32, inputSize, mapSize, edges int) {
		content := bytes.Repeat([]byte{byte(number)}, inputSize)
		record := &shmproto.Record{Name: fmt.Sprint("entry", number), Input: content}
		classified := make([]byte, mapSize)
		for range edges {
			classified[random.IntN(mapSize)] = 1 << random.IntN(8)
		}
		for bit := 8; bit < 8*mapSize; bit++ {
			if classified[bit/8]>>(bit%8)&1 == 1 {
				record.Trace = append(record.Trace, uint32(bit))
			}
		}
		if !d.publish(number, record.Input, classified) {
			t.Fatalf("entry %d was left out: %s", number, d.warnings())
		}
		want[number] = record
	}
	for number := range uint32(200) {
		add(number, random.IntN(5000), 1+random.IntN(3000), random.IntN(500))
	}
	add(1000, 0, 0, 0)
	add(1001, 1<<20, 7_000_000, 5) // an input larger than the ring, and long gaps

	want[3].Origin, want[3].Input = sha256.Sum256(want[3].Input), []byte("trimmed while alone")
	d.write("entry3", want[3].Input)
	d.do("retract 4")
	delete(want, 4)

	daemon := scripted.Start(t, socket, nil)
	caughtUp := func(connections int) {
		t.Helper()
		d.pollUntil("the daemon has every entry", func() bool {
			return len(daemon.Heard(shmproto.OpHello)) == connections && len(daemon.Entries()) == len(want)
		})
		for number, got := range daemon.Entries() {
			w := want[number]
			if got.Name != w.Name || got.Origin != w.Origin ||
				!bytes.Equal(got.Input, w.Input) || !slices.Equal(got.Trace, w.Trace) {
				t.Errorf("entry %d differs", number)
			}
		}
	}
	caughtUp(1)
	daemon.HangUp()
	add(1002, 10, 64, 3)
	caughtUp(2)
}

func TestPickTrimAndDone(t *testing.T) {
	d, daemon := attach(t, scripted.Picking(slices.Max))
	d.publish(5, []byte("untrimmed"), oneEdge)
	if entry := d.pickInTime(); entry != "5" {
		t.Fatalf("picked %s", entry)
	}
	d.write("entry5", []byte("un"))
	d.do("refresh 5")
	d.do("done 5")
	d.stop()
	daemon.AwaitDeparture()

	asked, ended := daemon.Heard(shmproto.OpNext), daemon.Heard(shmproto.OpDone)
	done := ended[len(ended)-1]
	if done.Lease != asked[len(asked)-1].ID || done.Outcome != shmproto.Fuzzed ||
		done.Execs != 1000 || done.Finds != 2 || done.Micros != 250 {
		t.Errorf("got %+v", done)
	}
	if got := daemon.Entries()[5]; string(got.Input) != "un" || got.Origin != sha256.Sum256([]byte("untrimmed")) {
		t.Errorf("after trimming the daemon has %+v", got)
	}
}

func TestAsksASilentDaemonOnceAndAbandonsItsLatePick(t *testing.T) {
	d, daemon := attach(t, func(m shmproto.Message, _ scripted.Entries) *shmproto.Message {
		if m.Op == shmproto.OpNext {
			return scripted.Silence
		}
		return nil
	})
	d.publish(0, []byte("seed"), oneEdge)
	for range 100 {
		d.want("none", "next")
	}
	d.pollUntil("every fallback is reported", func() bool { return daemon.Totals().Fallbacks == 100 })
	asked := daemon.Heard(shmproto.OpNext)
	if len(asked) != 1 {
		t.Fatalf("asked %d times", len(asked))
	}
	daemon.Say(shmproto.Message{Op: shmproto.OpPick, ID: asked[0].ID}, nil)
	d.pollUntil("the late pick is ended", func() bool { return daemon.Heard(shmproto.OpDone) != nil })
	if done := daemon.Heard(shmproto.OpDone)[0]; done.Lease != asked[0].ID || done.Outcome != shmproto.Abandoned {
		t.Errorf("got %+v", done)
	}
}

// The daemon reads nothing while the socket and the ring fill up.
func TestLosesNothingToAFrozenDaemon(t *testing.T) {
	t.Parallel()
	var frozen atomic.Bool
	thaw := make(chan struct{})
	d, daemon := attach(t, func(shmproto.Message, scripted.Entries) *shmproto.Message {
		if frozen.Load() {
			<-thaw
		}
		return nil
	})
	frozen.Store(true)
	for number := range uint32(1000) {
		d.publish(number, make([]byte, 300), oneEdge)
		d.do("next")
	}
	close(thaw)
	d.pollUntil("the daemon has every entry", func() bool { return len(daemon.Entries()) == 1000 })
}

func TestItsOwnChoiceIsReportedAndNoFallback(t *testing.T) {
	d, daemon := attach(t, func(m shmproto.Message, _ scripted.Entries) *shmproto.Message {
		if m.Op == shmproto.OpNext {
			return &shmproto.Message{Op: shmproto.OpChoose, ID: m.ID, Micros: 70_000}
		}
		return nil
	})
	var fallbacks string
	d.pollUntil("an answer arrives in time", func() bool {
		fallbacks = d.do("fallbacks")
		return d.do("next") == "none within 70000"
	})
	d.want(fallbacks, "fallbacks")
	d.do("done 9")
	d.stop()
	daemon.AwaitDeparture()

	asked := daemon.Heard(shmproto.OpNext)
	want := shmproto.Message{
		Op: shmproto.OpDone, Lease: asked[len(asked)-1].ID, Entry: 9, Outcome: shmproto.Fuzzed,
		Execs: 1000, Micros: 250, Finds: 2,
	}
	if got := daemon.Heard(shmproto.OpDone); len(got) != 1 || got[0] != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestRefusesAnEntryThatItDoesNotHold(t *testing.T) {
	d, daemon := attach(t, func(m shmproto.Message, _ scripted.Entries) *shmproto.Message {
		if m.Op == shmproto.OpNext {
			return &shmproto.Message{Op: shmproto.OpPick, ID: m.ID, Entry: 1 << 32}
		}
		return nil
	})
	d.publish(0, []byte("seed"), oneEdge)
	d.pollUntil("it refuses", func() bool {
		d.want("none", "next")
		return slices.ContainsFunc(daemon.Heard(shmproto.OpDone), func(m shmproto.Message) bool {
			return m.Outcome == shmproto.Refused
		})
	})
}

func TestTakesEveryOfferInOrder(t *testing.T) {
	t.Parallel()
	d, daemon := attach(t, nil)
	var inputs [][]byte
	var want strings.Builder
	for i := range 20_000 { // more batches than the client holds at once
		input := bytes.Repeat(fmt.Append(nil, i), i%3)
		inputs = append(inputs, input)
		fmt.Fprintf(&want, "%x,", input)
	}
	daemon.Offer(inputs...)
	d.pollUntil("the client holds all that it may", func() bool { return d.do("offered") == fmt.Sprint(64*256) })
	got := ""
	d.pollUntil("all are taken", func() bool {
		got += d.do("take")
		return len(got) >= want.Len()
	})
	if got != want.String() {
		t.Error("the inputs differ")
	}
}

func TestHangsUpOnAFileThatItCannotTrust(t *testing.T) {
	batch := shmproto.AppendInput(nil, []byte("input"))
	sealed := func(data []byte) *os.File {
		file, err := shmproto.NewFile(data)
		testenv.Must(t, err)
		return file
	}
	unsealed, err := os.Create(filepath.Join(t.TempDir(), "batch"))
	testenv.Must(t, err)
	_, err = unsealed.Write(batch)
	testenv.Must(t, err)

	for name, file := range map[string]*os.File{"none": nil, "cut short": sealed(batch[:6]), "unsealed": unsealed} {
		t.Run(name, func(t *testing.T) {
			defer file.Close()
			d, daemon := attach(t, func(m shmproto.Message, _ scripted.Entries) *shmproto.Message {
				if m.Op == shmproto.OpFetch {
					return scripted.Silence
				}
				return nil
			})
			daemon.Offer()
			d.pollUntil("it fetches", func() bool { return daemon.Heard(shmproto.OpFetch) != nil })
			fetch := daemon.Heard(shmproto.OpFetch)[0]
			daemon.Say(shmproto.Message{Op: shmproto.OpInputs, ID: fetch.ID, Count: 1}, file)
			d.pollUntil("it hangs up", func() bool { return d.do("attached") == "0" })
			d.want("", "take")
		})
	}
}

func TestLeavesOutWhatIsPastALimit(t *testing.T) {
	t.Parallel()
	farEdge := make([]byte, shmproto.MaxMapSize+1)
	farEdge[shmproto.MaxMapSize] = 1
	for _, c := range []struct {
		number            uint32
		input, classified []byte
		warning           string
	}{
		{0, make([]byte, shmproto.MaxInput+1), oneEdge, "larger than 16 MiB"},
		{0, nil, farEdge, "an edge numbered 16 Mi or more"},
		{0, nil, bytes.Repeat([]byte{1}, shmproto.MaxTrace+2), "more than 1 Mi edges"},
		{shmproto.MaxEntries, nil, oneEdge, "more than 4 Mi entries"},
	} {
		d, daemon := attach(t, nil)
		if d.publish(c.number, c.input, c.classified) || d.publish(c.number+1, c.input, c.classified) {
			t.Errorf("%s, yet published", c.warning)
		}
		log := d.warnings()
		if strings.Count(log, c.warning) != 1 || !strings.Contains(log, fmt.Sprint("entry", c.number)) {
			t.Errorf("want one warning of %q, got:\n%s", c.warning, log)
		}
		d.publish(2, nil, oneEdge)
		d.pollUntil("a later entry arrives", func() bool { return daemon.Entries()[2] != nil })
	}
}

func TestAnEntryAtEveryLimitArrives(t *testing.T) {
	t.Parallel()
	d, daemon := attach(t, nil)
	classified := make([]byte, shmproto.MaxMapSize)
	copy(classified[len(classified)-shmproto.MaxTrace:], bytes.Repeat([]byte{128}, shmproto.MaxTrace))
	d.publish(shmproto.MaxEntries-1, make([]byte, shmproto.MaxInput), classified)
	d.pollUntil("it arrives", func() bool { return len(daemon.Entries()) == 1 })
}

func TestADeletedFileIsRetracted(t *testing.T) {
	socket := testenv.Socket(t)
	d := openClient(t, socket)
	d.publish(0, nil, oneEdge)
	d.publish(1, nil, oneEdge)
	testenv.Must(t, os.Remove(filepath.Join(d.folder, "entry0")))
	daemon := scripted.Start(t, socket, nil)
	d.pollUntil("the other entry arrives", func() bool { return daemon.Entries()[1] != nil })
	if len(daemon.Entries()) != 1 ||
		!strings.Contains(d.warnings(), "entry0 is left to the fuzzer's own order: No such file") {
		t.Errorf("%d entries, and warnings:\n%s", len(daemon.Entries()), d.warnings())
	}
}

func TestShowsTheDaemonsErrorOnceAndSafely(t *testing.T) {
	d, daemon := attach(t, nil)
	for range 50 {
		daemon.Say(shmproto.Message{Op: shmproto.OpError, Code: shmproto.CodeLimit, Text: "too many\x1b[2J seeds"}, nil)
	}
	daemon.HangUp()
	d.pollUntil("it has read all", func() bool { return d.do("attached") == "0" })
	if log := d.warnings(); strings.Count(log, "too many?[2J seeds") != 1 {
		t.Errorf("warnings:\n%q", log)
	}
}

func TestEveryDaemonLearnsThatItOnlyObserves(t *testing.T) {
	t.Parallel()
	d, daemon := attach(t, nil)
	reason := strings.Repeat("why", 100)
	d.do("observe %s", reason)
	for connections := 1; connections <= 2; connections++ {
		d.pollUntil("it is attached", func() bool { return len(daemon.Heard(shmproto.OpHello)) == connections })
		earlier := len(daemon.Heard(shmproto.OpReport))
		d.pollUntil("it reports", func() bool {
			return slices.ContainsFunc(daemon.Heard(shmproto.OpReport)[earlier:], func(report shmproto.Message) bool {
				return report.Observing && report.Text == reason
			})
		})
		daemon.HangUp()
	}
}

func TestChildrenGetNothingAndBreakNothing(t *testing.T) {
	d, daemon := attach(t, scripted.Picking(slices.Max))
	d.want(startDriver(t).do("spawn"), "spawn")
	d.publish(0, nil, oneEdge)
	d.pickInTime()
	if hellos := len(daemon.Heard(shmproto.OpHello)); hellos != 1 {
		t.Errorf("%d connections", hellos)
	}
}
