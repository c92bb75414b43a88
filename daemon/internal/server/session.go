package server

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"time"

	"github.com/dsssched/dsssched/daemon/internal/campaign"
	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/shmproto/ring"
	"github.com/dsssched/dsssched/shmproto/status"
)

// ringCapacity holds about 700 typical seeds.
const ringCapacity = 2 << 20

// session is one connection. Its goroutine answers packets and never scores;
// that is the intake's work.
type session struct {
	server   *Server
	conn     *shmproto.Conn
	greeting uint64 // the number of the hello, until it is answered
	client   *campaign.Client
	intake   *intake
	// withdraw ends the weights that this connection has set, if any.
	withdraw func()
}

// run returns why the connection ended.
func (s *session) run(ctx context.Context, hello *shmproto.Message) error {
	if hello == nil {
		timeout := time.AfterFunc(patience, func() { _ = s.conn.Close() })
		first, file, err := s.conn.Receive()
		_ = file.Close()
		timeout.Stop()
		if err != nil {
			return err
		}
		hello = &first
	}
	s.greeting = hello.ID
	switch {
	case hello.Op != shmproto.OpHello:
		return fmt.Errorf("%w: the first message is %.20q, not hello", shmproto.ErrMalformed, hello.Op)
	case hello.Min > shmproto.Version || hello.Max < shmproto.Version:
		return fmt.Errorf("%w: the client speaks %d to %d and the daemon %d; upgrade the older one",
			errVersion, hello.Min, hello.Max, shmproto.Version)
	case hello.Build == "":
		return s.converse(ctx, nil)
	}
	return s.runFuzzer(ctx, *hello)
}

func (s *session) runFuzzer(ctx context.Context, hello shmproto.Message) error {
	defer s.server.clients.Add(-1)
	if s.server.clients.Add(1) > MaxClients {
		return fmt.Errorf("%w: the daemon has %d fuzzers; start a second daemon", shmproto.ErrLimit, MaxClients)
	}
	reader, file, err := ring.Create(ringCapacity)
	if err != nil {
		return err
	}
	defer reader.Close()
	defer file.Close()
	s.client, err = s.server.Campaigns.Attach(campaign.Hello{
		Build: hello.Build, Target: hello.Target, Name: hello.Name, Group: hello.Group, Output: hello.Output,
		PID: s.conn.PeerPID(), Offer: reader.Offer,
	})
	if err != nil {
		return err
	}
	defer s.client.Detach()
	log := s.server.Log.With("name", hello.Name, "pid", s.conn.PeerPID(), "build", fmt.Sprintf("%.12s", hello.Build))
	s.server.note(log, "fuzzer attached")
	defer s.server.note(log, "fuzzer detached")

	s.intake = startIntake(s, reader)
	err = s.converse(ctx, file)
	return cmp.Or(s.intake.finish(), err) // a fault in the ring is what ended the conversation
}

// converse sends the welcome, closes the ring's file, and answers packets.
func (s *session) converse(ctx context.Context, ringFile *os.File) error {
	err := s.send(shmproto.Message{Op: shmproto.OpWelcome, ID: s.greeting, Version: shmproto.Version}, ringFile)
	if s.greeting = 0; ringFile != nil {
		_ = ringFile.Close()
	}
	for err == nil {
		err = s.serveRequest(ctx)
	}
	if s.withdraw != nil {
		s.withdraw()
	}
	return err
}

// send does not fail on a peer that has left: its last packets are still to be read.
func (s *session) send(m shmproto.Message, file *os.File) error {
	if err := s.conn.Send(m, file, patience); !peerLeft(err) {
		return err
	}
	return nil
}

func (s *session) serveRequest(ctx context.Context) error {
	m, file, err := s.conn.Receive()
	if err != nil {
		return err
	}
	switch m.Op {
	case shmproto.OpPrefer:
		return s.answer(m, shmproto.Message{Op: shmproto.OpOK}, s.prefer(m.Build, file))
	case shmproto.OpAdopt:
		return s.answer(m, shmproto.Message{Op: shmproto.OpOK}, s.adopt(ctx, m, file))
	}
	_ = file.Close() // no other request has a reason to carry one
	return s.handle(m)
}

// adopt serves a connection whose hello another process has received.
func (s *session) adopt(ctx context.Context, hello shmproto.Message, file *os.File) error {
	conn, err := shmproto.FileConn(file)
	if err == nil {
		hello.Op, hello.ID = shmproto.OpHello, hello.Lease
		s.server.begin(ctx, conn, &hello)
	}
	return err
}

// prefer replaces the connection's weights.
func (s *session) prefer(build string, file *os.File) error {
	data, err := shmproto.ReadFile(file)
	if err != nil {
		return err
	}
	weights, err := shmproto.ParseWeights(data)
	if err = cmp.Or(err, shmproto.CheckBuild(build)); err != nil {
		return err
	}
	if s.withdraw != nil {
		defer s.withdraw()
	}
	s.withdraw, err = s.server.Campaigns.Prefer(build, weights)
	return err
}

func (s *session) handle(m shmproto.Message) error {
	switch m.Op {
	case shmproto.OpStatus:
		document, err := s.server.Status()
		if err != nil {
			return s.answer(m, shmproto.Message{}, err)
		}
		return s.answerWithFile(m, shmproto.Message{Op: shmproto.OpOK}, document)
	case shmproto.OpDrop:
		return s.answer(m, shmproto.Message{Op: shmproto.OpOK}, s.server.Campaigns.Drop(m.Build))
	case shmproto.OpBugs:
		bugs := status.Bugs{Count: count(m.Count), New: count(m.Finds), Unsorted: count(m.Queued)}
		return s.answer(m, shmproto.Message{Op: shmproto.OpOK},
			s.server.Campaigns.SetBugs(campaign.GroupName(m.Group, m.Output), bugs))
	}
	if s.client == nil {
		return s.answer(m, shmproto.Message{},
			fmt.Errorf("%w: %.20q, on a connection that named no build", errUnsupported, m.Op))
	}
	if m.Op == shmproto.OpRing && m.ID != 0 {
		s.intake.confirm(m.ID)
		return nil
	}
	defer s.intake.poke() // after the answer, which must not share a core with scoring
	switch m.Op {
	case shmproto.OpRing:
	case shmproto.OpNext:
		return s.next(m)
	case shmproto.OpDone:
		s.client.Done(m.Lease, campaign.Round{
			Outcome: m.Outcome, Entry: uint32(min(m.Entry, shmproto.MaxEntries)), Execs: m.Execs,
			Time: duration(m.Micros), Finds: m.Finds, Crashes: m.Crashes,
		})
	case shmproto.OpReport:
		s.report(m)
	case shmproto.OpFetch:
		return s.fetch(m)
	default:
		return s.answer(m, shmproto.Message{},
			fmt.Errorf("%w: %.20q; the daemon may be older than the client", errUnsupported, m.Op))
	}
	return nil
}

func count(n uint64) int { return int(min(n, math.MaxInt32)) }

// duration is at most a year, so that sums of them do not overflow.
func duration(micros uint64) time.Duration {
	return time.Duration(min(micros, 1<<45)) * time.Microsecond
}

func (s *session) report(m shmproto.Message) {
	s.client.Report(m.Fallbacks, m.Observing, m.Text)
	beat := campaign.Heartbeat{
		Fuzzing: duration(m.Micros), Steered: duration(m.Steered), Execs: m.Execs, Imports: m.Imports,
		Crashes: m.Crashes, Hangs: m.Hangs, CutShort: m.CutShort, Queued: m.Queued, Starting: m.Starting,
	}
	if beat != (campaign.Heartbeat{}) {
		s.client.Beat(beat)
	}
}

func (s *session) next(request shmproto.Message) error {
	if request.ID == 0 {
		return fmt.Errorf("%w: next has no id to lease its pick under", shmproto.ErrMalformed)
	}
	s.intake.noteRequest()
	if request.Explore {
		s.client.AllowExploring()
	}
	behind := s.intake.behind()
	pick, err := s.client.Next(request.ID, request.Partial || behind)
	if pick == nil && err == nil && !request.Partial && s.intake.catchUp() {
		pick, err = s.client.Next(request.ID, false)
	}
	if pick == nil {
		return s.answer(request, shmproto.Message{Op: shmproto.OpChoose,
			Micros: uint64(s.client.OwnLimit().Microseconds())}, err)
	}
	return s.answer(request, shmproto.Message{
		Op: shmproto.OpPick, Entry: uint64(pick.Entry), Score: pick.Score, Micros: uint64(pick.Limit.Microseconds()),
		Partners: shmproto.MakePartners(pick.Partners), Donors: shmproto.MakePartners(pick.Donors),
		Explore: pick.Explore,
	}, nil)
}

func (s *session) fetch(request shmproto.Message) error {
	inputs, err := s.client.Fetch()
	if err != nil {
		s.server.Warnings.Incident("offer", "cannot offer an input", err)
	}
	if len(inputs) == 0 {
		return s.answer(request, shmproto.Message{Op: shmproto.OpInputs}, nil)
	}
	var file []byte
	for _, input := range inputs {
		file = shmproto.AppendInput(file, input)
	}
	return s.answerWithFile(request, shmproto.Message{Op: shmproto.OpInputs, Count: uint64(len(inputs))}, file)
}

// answer sends m, or failure if there is one, unless request asked for no answer.
func (s *session) answer(request, m shmproto.Message, failure error) error {
	if m.ID = request.ID; failure != nil {
		if m = errorMessage(request.ID, failure); m.Code == shmproto.CodeProtocol {
			return failure
		}
	}
	if request.ID == 0 {
		return nil
	}
	return s.send(m, nil)
}

func (s *session) answerWithFile(request, m shmproto.Message, data []byte) error {
	file, err := shmproto.NewFile(data)
	if err != nil {
		return s.answer(request, m, err)
	}
	defer file.Close()
	m.ID = request.ID
	return s.send(m, file)
}
