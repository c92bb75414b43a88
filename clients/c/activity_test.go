package cclient

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dsssched/dsssched/clients/c/testdata/scripted"
	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/testdata/testenv"
)

// The values of enum dss_finding.
const (
	crash = iota
	foreignCrash
	hang
)

func TestNamesItsGroupAndOutput(t *testing.T) {
	// Texts of any length leave a packet that the daemon can read.
	for _, length := range []int{5, 5000} {
		daemon := scripted.Start(t, testenv.Socket(t), nil)
		group := strings.Repeat("g", length)
		d := startDriver(t, "DSSSCHED_SOCKET="+daemon.Socket, "DSSSCHED_GROUP="+group, "DSSSCHED_BUILD=b")
		testenv.Must(t, os.Mkdir(filepath.Join(d.folder, "out"), 0o700))
		d.want("1", "open %s ./out/", strings.Repeat("t", length))
		d.pollUntil("it says hello", func() bool { return daemon.Heard(shmproto.OpHello) != nil })
		output, err := filepath.EvalSymlinks(filepath.Join(d.folder, "out"))
		testenv.Must(t, err)
		hello := daemon.Heard(shmproto.OpHello)[0]
		if hello.Group != group[:min(length, 4096)] || hello.Output != output {
			t.Errorf("got %+v", hello)
		}
	}
}

func TestReportsWhatItDid(t *testing.T) {
	d, daemon := attach(t, scripted.Picking(slices.Min))
	d.publish(0, []byte("seed"), oneEdge)
	d.do("publish 1 %s 0 0 map 0", d.write("find", []byte("find")))
	d.do("publish 2 %s 0 0 map import", d.write("import", []byte("import")))
	d.do("queued 7")
	d.do("settle")
	d.pickInTime()
	for _, finding := range []int{crash, crash, foreignCrash, hang} {
		d.do("saved %d", finding)
	}
	d.do("done 0")
	d.stop()
	daemon.AwaitDeparture()

	sum := daemon.Totals()
	reports := daemon.Heard(shmproto.OpReport)
	if sum.Execs != d.polls || sum.Steered == 0 || sum.Steered > sum.Micros ||
		sum.Crashes != 3 || sum.Hangs != 1 || sum.Imports != 1 {
		t.Errorf("after %d executions the reports add up to %+v", d.polls, sum)
	}
	if last := reports[len(reports)-1]; !reports[0].Starting || last.Starting || last.Queued != 7 {
		t.Errorf("the reports go from %+v to %+v", reports[0], last)
	}
	if ended := daemon.Heard(shmproto.OpDone); ended[len(ended)-1].Crashes != 2 {
		t.Errorf("got %+v", ended)
	}
	entries := daemon.Entries()
	if entries[0].Parent != 0 || entries[1].Parent != 1 || entries[1].Imported || !entries[2].Imported {
		t.Errorf("got %v", entries)
	}
}

func TestPartnersAndDonorsAreEntriesThatItHolds(t *testing.T) {
	d, _ := attach(t, func(m shmproto.Message, _ scripted.Entries) *shmproto.Message {
		if m.Op != shmproto.OpNext {
			return nil
		}
		return &shmproto.Message{Op: shmproto.OpPick, ID: m.ID,
			Partners: shmproto.MakePartners([]uint32{300, 9, 1}), Donors: shmproto.MakePartners([]uint32{8, 1})}
	})
	for _, number := range []uint32{0, 1, 300} {
		d.publish(number, nil, oneEdge)
	}
	d.pickInTime()
	d.want("300,1,", "partners")
	d.want("1,", "donors")
	d.do("done 0")
	d.want("", "partners")
	d.want("", "donors")
}

func TestARoundOfItsOwnIsReportedOnce(t *testing.T) {
	d, daemon := attach(t, nil)
	d.publish(4, nil, oneEdge)
	for _, command := range []string{"choose", "done 4", "done 4", "choose", "done 5"} {
		d.do("%s", command)
	}
	d.stop()
	daemon.AwaitDeparture()
	want := shmproto.Message{
		Op: shmproto.OpDone, Entry: 4, Outcome: shmproto.Fuzzed, Execs: 1000, Micros: 250, Finds: 2,
	}
	if got := daemon.Heard(shmproto.OpDone); len(got) != 1 || got[0] != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestSettlingGivesUpOnASilentDaemon(t *testing.T) {
	t.Parallel()
	d, daemon := attach(t, func(m shmproto.Message, _ scripted.Entries) *shmproto.Message {
		if m.Op == shmproto.OpRing {
			return scripted.Silence
		}
		return nil
	})
	d.publish(0, nil, oneEdge)
	d.do("settle")
	d.pollUntil("it has asked", func() bool {
		return slices.ContainsFunc(daemon.Heard(shmproto.OpRing), func(m shmproto.Message) bool { return m.ID != 0 })
	})
}
