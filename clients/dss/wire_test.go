package dss_test

import (
	"net"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dsssched/dsssched/clients/dss"
	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/shmproto/ring"
	"github.com/dsssched/dsssched/testdata/testenv"
)

// A script stands in for the daemon where a test must choose its answers, or see
// each key. It answers "next" from a list, and passes on what it is told.
type script struct {
	heard   chan shmproto.Message
	records chan *shmproto.Record
}

func attachToScript(t *testing.T, options dss.Options, answers ...shmproto.Message) (*dss.Client, script) {
	options.Socket = testenv.Socket(t)
	options.Build = "test"
	options.Patience = time.Minute
	listener, err := net.ListenUnix("unixpacket", &net.UnixAddr{Name: options.Socket})
	testenv.Must(t, err)
	s := script{make(chan shmproto.Message, 1000), make(chan *shmproto.Record, 1000)}
	ended := make(chan error)
	go func() { ended <- s.serve(listener, answers) }()
	client, err := dss.Attach(options)
	testenv.Must(t, err)
	t.Cleanup(func() {
		client.Close()
		listener.Close()
		testenv.Must(t, <-ended)
	})
	return client, s
}

func (s script) serve(listener *net.UnixListener, answers []shmproto.Message) error {
	socket, err := listener.AcceptUnix()
	if err != nil {
		return err
	}
	conn, err := shmproto.NewConn(socket)
	if err != nil {
		return err
	}
	defer conn.Close()
	reader, file, err := ring.Create(1 << 16)
	if err != nil {
		return err
	}
	defer reader.Close()
	defer file.Close()
	for err == nil {
		m, _, hungUp := conn.Receive()
		switch {
		case hungUp != nil:
			return nil
		case m.Op == shmproto.OpHello:
			s.heard <- m
			welcome := shmproto.Message{Op: shmproto.OpWelcome, ID: m.ID, Version: shmproto.Version}
			err = conn.Send(welcome, file, time.Minute)
		case m.Op == shmproto.OpRing:
			s.readRecords(reader)
			_ = conn.Send(shmproto.Message{Op: shmproto.OpOK, ID: m.ID}, nil, time.Minute) // the client may have left
		case m.Op == shmproto.OpNext:
			answer := answers[0]
			answer.ID = m.ID
			answers = append(answers[1:], answer)
			err = conn.Send(answer, nil, time.Minute)
		default:
			s.heard <- m
		}
	}
	return err
}

func (s script) readRecords(reader *ring.Reader) {
	stream, _ := reader.Read(nil)
	for record, size, _ := shmproto.ParseRecord(stream); size > 0; record, size, _ = shmproto.ParseRecord(stream) {
		s.records <- record
		stream = stream[size:]
	}
}

func (s script) next(op shmproto.Op) shmproto.Message {
	for {
		if m := <-s.heard; m.Op == op {
			return m
		}
	}
}

func TestGreetingAndRecordsSayWhereSeedsBelong(t *testing.T) {
	t.Setenv("DSSSCHED_GROUP", "png")
	client, daemon := attachToScript(t, dss.Options{Output: "out"})
	hello := daemon.next(shmproto.OpHello)
	if hello.Group != "png" || !filepath.IsAbs(hello.Output) || filepath.Base(hello.Output) != "out" {
		t.Errorf("%+v", hello)
	}
	first := seed(1)
	first.Parent = new(uint32(0))
	first.Imported = true
	first.Steady = true
	for _, s := range []dss.Seed{first, {Entry: 1, Input: []byte("1")}} { // and then trimmed
		testenv.Must(t, client.Publish(t.Context(), s))
		if record := <-daemon.records; record.Parent != 1 || !record.Imported || !record.Steady {
			t.Errorf("%+v", record)
		}
	}
}

func TestEveryKindOfRoundHasALimitAndAnEnd(t *testing.T) {
	client, daemon := attachToScript(t, dss.Options{},
		shmproto.Message{Op: shmproto.OpPick, Entry: 1, Micros: 70_000,
			Partners: shmproto.MakePartners([]uint32{3, 99, 2}), Donors: shmproto.MakePartners([]uint32{98, 2})},
		shmproto.Message{Op: shmproto.OpPick, Entry: 1, Micros: 70_000, Partners: shmproto.MakePartners([]uint32{3})},
		shmproto.Message{Op: shmproto.OpChoose, Micros: 30_000},
		shmproto.Message{Op: shmproto.OpError, Code: shmproto.CodeRefused})
	publish(t, client, 1, 2, 3)
	for _, want := range []struct {
		kind     string
		entry    uint32
		limit    time.Duration
		partners []uint32
		donors   []uint32
	}{
		{"pick", 1, 70 * time.Millisecond, []uint32{3, 2}, []uint32{2}},
		{"pick", 1, 70 * time.Millisecond, []uint32{3}, []uint32{3}},
		{"choose", 2, 30 * time.Millisecond, nil, nil},
		{"fallback", 2, 30 * time.Millisecond, nil, nil},
	} {
		pick, err := client.NextOr(t.Context(), func() uint32 { return 2 })
		testenv.Must(t, err)
		if pick.Entry != want.entry || pick.Limit != want.limit || pick.Own == (want.kind == "pick") ||
			!slices.Equal(pick.Partners(), want.partners) || !slices.Equal(pick.Donors(), want.donors) {
			t.Errorf("%s: %+v", want.kind, pick)
		}
		round := dss.Round{Execs: 5, Time: time.Millisecond, Finds: 6, Crashes: 7}
		testenv.Must(t, client.Done(t.Context(), pick, round))
		done := daemon.next(shmproto.OpDone)
		if (done.Lease == 0) != (want.kind == "fallback") || pick.Own && done.Entry != 2 ||
			done.Execs != 5 || done.Micros != 1000 || done.Finds != 6 || done.Crashes != 7 {
			t.Errorf("%s: %+v", want.kind, done)
		}
	}
}

func TestReportsCarryWhatIsNew(t *testing.T) {
	client, daemon := attachToScript(t, dss.Options{})
	client.Report(dss.Activity{Execs: 10, Starting: true})
	client.Report(dss.Activity{
		Execs: 25, Crashes: 1, Hangs: 2, Imports: 3, Queued: 4,
		Time: time.Second, Steered: time.Millisecond,
	})
	for _, want := range []shmproto.Message{
		{Op: shmproto.OpReport, Execs: 10, Starting: true},
		{
			Op: shmproto.OpReport, Execs: 15, Crashes: 1, Hangs: 2, Imports: 3, Queued: 4,
			Micros: 1_000_000, Steered: 1000,
		},
	} {
		if got := daemon.next(shmproto.OpReport); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestEntriesPastALimitGetTheirTurns(t *testing.T) {
	client, _ := attachToScript(t, dss.Options{}, shmproto.Message{Op: shmproto.OpPick, Entry: 1})
	publish(t, client, 1, 2, 3)
	for _, entry := range []uint32{4, 5, 6} {
		if client.Publish(t.Context(), dss.Seed{Entry: entry, Name: strings.Repeat("n", shmproto.MaxText+1)}) == nil {
			t.Fatal("the name is within the limit")
		}
	}
	testenv.Must(t, client.Retract(t.Context(), 6))
	turns := make([]int, 7)
	for range 50 {
		pick, err := client.NextOr(t.Context(), func() uint32 { return 0 })
		testenv.Must(t, err)
		turns[pick.Entry]++
	}
	if !slices.Equal(turns, []int{0, 30, 0, 0, 10, 10, 0}) {
		t.Errorf("turns by entry: %v", turns)
	}
}
