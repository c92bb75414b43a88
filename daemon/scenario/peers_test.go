package scenario

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dsssched/dsssched/clients/dss"
	"github.com/dsssched/dsssched/daemon/internal/server"
	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/testdata/testenv"
)

// capMemory makes an allocation on a peer's word fatal to the daemon.
func capMemory(t *testing.T, daemon *testenv.Daemon) {
	must(t, unix.Prlimit(daemon.PID(), unix.RLIMIT_DATA, &unix.Rlimit{Cur: 512 << 20, Max: 512 << 20}, nil))
}

func expectError(t *testing.T, conn *shmproto.Conn, code shmproto.Code, words string) {
	t.Helper()
	m, _, err := conn.Receive()
	for err == nil && m.Op != shmproto.OpError {
		m, _, err = conn.Receive()
	}
	if err != nil || m.Code != code || !strings.Contains(m.Text, words) {
		t.Errorf("got %+v, %v; want a %s error about %q", m, err, code, words)
	}
}

func expectHangUp(t *testing.T, conn *shmproto.Conn) {
	t.Helper()
	if m, _, err := conn.Receive(); !errors.Is(err, io.EOF) {
		t.Errorf("got %+v, %v; want the end of the connection", m, err)
	}
}

func TestBadPeersLoseOnlyTheirOwnConnection(t *testing.T) {
	daemon := testenv.StartDaemon(t)
	capMemory(t, daemon)
	good := attach(t, daemon, "test")
	publish(t, good, 0, 10)

	garbage := make([]byte, 1000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(garbage)
	lying := encoded(100)
	binary.LittleEndian.PutUint32(lying[24:], 1<<31)
	for words, spoil := range map[string]func(rawClient){
		"past the limit": func(c rawClient) { _, _ = c.ring.Write(garbage) },
		"declares":       func(c rawClient) { _, _ = c.ring.Write(lying) },
		"do not fit":     func(c rawClient) { _, _ = c.ringFile.WriteAt([]byte{0, 0, 0, 0, 1}, 128) },
	} {
		bad := attachRaw(t, daemon)
		spoil(bad)
		must(t, bad.Send(shmproto.Message{Op: shmproto.OpRing}, nil, time.Minute))
		expectError(t, bad.Conn, shmproto.CodeProtocol, words)
		expectHangUp(t, bad.Conn)
	}
	for words, packet := range map[string]string{
		"not a msgpack map": "GET / HTTP/1.0",
		"declares more":     "\x81\xa1x\xdd\xff\xff\xff\xff",
		"nested deeper":     "\x81\xa1x" + strings.Repeat("\x91", 10_000) + "\x00",
		"past the limit":    strings.Repeat("\x80", shmproto.MaxPacket+1),
		"not hello":         "\x81\xa2op\xa4next",
	} {
		socket, err := net.DialUnix("unixpacket", nil, &net.UnixAddr{Name: daemon.Socket})
		must(t, err)
		_, err = socket.Write([]byte(packet))
		must(t, err)
		conn, err := shmproto.NewConn(socket)
		must(t, err)
		expectError(t, conn, shmproto.CodeProtocol, words)
		expectHangUp(t, conn)
		must(t, conn.Close())
	}

	if scores := fuzz(t, good, 10); len(scores) != 10 || daemon.Campaign().Seeds != 10 {
		t.Errorf("the good client got %d seeds of %+v", len(scores), daemon.Campaign())
	}
	if lines := strings.Count(daemon.Log(), "dropped a client"); lines != 1 {
		t.Errorf("eight bad peers made %d log lines", lines)
	}
	expectText(t, strings.Join(daemon.Status().Warnings, "\n"), "dropped a client")
}

func TestVersionsAndUnknownRequests(t *testing.T) {
	daemon := testenv.StartDaemon(t)
	for oldest, accepted := range map[uint64]bool{1: true, 2: false} {
		conn, err := shmproto.Dial(t.Context(), daemon.Socket)
		must(t, err)
		defer conn.Close()
		must(t, conn.Send(shmproto.Message{Op: shmproto.OpHello, ID: 1, Min: oldest, Max: 9}, nil, time.Minute))
		if !accepted {
			expectError(t, conn, shmproto.CodeVersion, "upgrade")
		} else if m, _, err := conn.Receive(); err != nil || m.Version != 1 {
			t.Errorf("a newer client was answered %+v, %v", m, err)
		}
	}
	c := attachRaw(t, daemon)
	for _, id := range []uint64{0, 2, 3} {
		must(t, c.Send(shmproto.Message{Op: "teleport", ID: id}, nil, time.Minute))
	}
	expectError(t, c.Conn, shmproto.CodeUnsupported, "teleport")
	expectError(t, c.Conn, shmproto.CodeUnsupported, "teleport")
}

func TestSeedsPastALimitAreRefusedAndTheRestScheduled(t *testing.T) {
	t.Parallel()
	daemon := testenv.StartDaemon(t, "--max-seeds=12", "--max-memory=256MiB")
	capMemory(t, daemon)
	client := attach(t, daemon, "test")
	publish(t, client, 0, 10)
	wide := func(step uint32) (trace dss.Trace) { // a 7-million-entry map, hit all over
		for edge := uint32(1); edge < 7_000_000; edge += step {
			trace = append(trace, edge<<3)
		}
		return trace
	}
	greedy := attach(t, daemon, "test")
	must(t, greedy.Publish(t.Context(), dss.Seed{Input: []byte("too wide"), Trace: wide(7)}))
	must(t, greedy.Flush(t.Context()))
	if problem := greedy.Stats().Problem; problem == nil || !strings.Contains(problem.Error(), "--max-memory") {
		t.Errorf("a seed that could outgrow the memory was answered %v", problem)
	}
	must(t, client.Publish(t.Context(), dss.Seed{Entry: 10, Input: []byte("wide"), Trace: wide(70)}))
	publish(t, client, 11, 20)
	if problem := client.Stats().Problem; problem == nil || !strings.Contains(problem.Error(), "--max-seeds") {
		t.Errorf("the client was told %v", problem)
	}

	for words, record := range map[string]shmproto.Record{
		"16777217 bytes": {Input: make([]byte, shmproto.MaxInput+1)},
		"set bits":       {Trace: make(dss.Trace, shmproto.MaxTrace+1)},
		"hits edge":      {Trace: dss.Trace{shmproto.MaxMapSize << 3}},
	} {
		c := attachRaw(t, daemon)
		for rest := record.Append(nil); len(rest) > 0; time.Sleep(time.Millisecond) {
			rest, _ = c.ring.Write(rest)
			must(t, c.Send(shmproto.Message{Op: shmproto.OpRing}, nil, time.Minute))
		}
		expectError(t, c.Conn, shmproto.CodeLimit, words)
	}
	scores, scored := fuzz(t, client, 60), 0
	for _, score := range scores {
		if score > 0 {
			scored++
		}
	}
	if len(scores) != 20 || scored != 12 {
		t.Errorf("%d entries had a turn and %d of them a score, want 20 and 12", len(scores), scored)
	}
}

func TestOneClientTooManyIsToldSo(t *testing.T) {
	daemon := testenv.StartDaemon(t)
	capMemory(t, daemon)
	for range server.MaxClients {
		attachRaw(t, daemon)
	}
	extra, err := dialRaw(daemon.Socket)
	if err == nil || !strings.Contains(err.Error(), "start a second daemon") {
		t.Fatalf("the last was told %v", err)
	}
	must(t, extra.Close())
	if got := daemon.Campaign().Clients; got != server.MaxClients {
		t.Errorf("%d clients", got)
	}
}

func playStranger(arguments []string) {
	socket, err := net.Dial("unixpacket", arguments[0])
	if err == nil {
		_, _ = socket.Write([]byte("\x84\xa2op\xa5hello\xa2id\x01\xa3min\x01\xa3max\x01"))
		_, err = socket.Read(make([]byte, 100))
	}
	fmt.Println("by hand:", err != nil)
	_, err = dialRaw(arguments[0])
	fmt.Println(err)
}

func TestAnotherUserCannotConnect(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can start a process as another user")
	}
	daemon := testenv.StartDaemon(t)
	folder := filepath.Dir(daemon.Socket)
	if info, err := os.Stat(daemon.Socket); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the socket: %v, %v", info, err)
	}
	// Even with the permissions opened up, both ends must refuse.
	program := filepath.Join(folder, "stranger")
	copied := exec.Command("cp", self(t), program).Run()
	must(t, errors.Join(copied, os.Chmod(program, 0o755), os.Chmod(folder, 0o755), os.Chmod(daemon.Socket, 0o666)))
	cmd := exec.Command(program, "stranger", daemon.Socket)
	cmd.Dir, cmd.SysProcAttr = folder, &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	output, err := cmd.CombinedOutput()
	must(t, err)
	expectText(t, string(output), "by hand: true", "is user 0 and this is user 65534")
	expectText(t, daemon.Log(), "is user 65534")
}
