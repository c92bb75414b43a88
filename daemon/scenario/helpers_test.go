package scenario

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dsssched/dsssched/clients/dss"
	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/shmproto/ring"
	"github.com/dsssched/dsssched/testdata/testenv"
)

// roles are what the test binary does when a test starts it as another process.
var roles = map[string]func(arguments []string){
	"stranger": playStranger, "fuzzer": playFuzzer, "greeter": playGreeter, "half-record": playHalfRecord,
}

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && roles[os.Args[1]] != nil {
		roles[os.Args[1]](os.Args[2:])
		return
	}
	_ = os.Unsetenv(shmproto.SocketVariable)
	os.Exit(m.Run())
}

func self(t *testing.T) string {
	path, err := os.Executable()
	must(t, err)
	return path
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectText(t *testing.T, got string, want ...string) {
	t.Helper()
	for _, words := range want {
		if !strings.Contains(got, words) {
			t.Errorf("no %q in:\n%s", words, got)
		}
	}
}

// dsssched runs the program to its end, and returns all that it printed.
func dsssched(t *testing.T, arguments ...string) (output string, exit int) {
	t.Helper()
	program := testenv.Program(t, "dsssched")
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, arguments...)
	text, _ := cmd.CombinedOutput()
	return string(text), cmd.ProcessState.ExitCode()
}

func attach(t *testing.T, daemon *testenv.Daemon, build string) *dss.Client {
	t.Helper()
	client, err := dss.Attach(dss.Options{Socket: daemon.Socket, Build: build, Name: "test", Patience: time.Minute})
	must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// seed returns the same seed for the same number.
func seed(n int) dss.Seed {
	random := rand.New(rand.NewPCG(uint64(n), 0))
	input := fmt.Appendf(nil, "%d:%*d", n, 1+random.IntN(300), 0)
	s := dss.Seed{Entry: uint32(n), Name: fmt.Sprint("seed", n), Input: input}
	for range 20 + random.IntN(200) {
		s.Trace = append(s.Trace, random.Uint32N(5000))
	}
	slices.Sort(s.Trace)
	s.Trace = slices.Compact(s.Trace)
	return s
}

func publish(t *testing.T, client *dss.Client, from, to int) {
	t.Helper()
	for n := from; n < to; n++ {
		must(t, client.Publish(t.Context(), seed(n)))
	}
	must(t, client.Flush(t.Context()))
}

// fuzz takes and ends count picks, and returns each entry's score.
func fuzz(t *testing.T, client *dss.Client, count int) map[uint32]float64 {
	t.Helper()
	must(t, client.Flush(t.Context()))
	scores := map[uint32]float64{}
	for range count {
		pick, err := client.Next(t.Context())
		must(t, err)
		must(t, client.Done(t.Context(), pick, dss.Round{Execs: 1}))
		scores[pick.Entry] = pick.Score
	}
	return scores
}

// rawClient speaks the protocol by hand, so that it can speak it badly.
type rawClient struct {
	*shmproto.Conn
	ring     *ring.Writer
	ringFile *os.File
}

var hello = shmproto.Message{Op: shmproto.OpHello, ID: 1, Min: 1, Max: 1, Build: "test"}

func dialRaw(socket string) (c rawClient, err error) {
	if c.Conn, err = shmproto.Dial(context.Background(), socket); err != nil {
		return c, err
	}
	_ = c.Send(hello, nil, time.Minute)
	answer, file, err := c.Receive()
	if err != nil || answer.Op != shmproto.OpWelcome {
		return c, fmt.Errorf("no welcome: %+v, %w", answer, err)
	}
	c.ringFile = file
	c.ring, err = ring.Open(file)
	return c, err
}

func attachRaw(t *testing.T, daemon *testenv.Daemon) rawClient {
	t.Helper()
	c, err := dialRaw(daemon.Socket)
	must(t, err)
	t.Cleanup(func() { _, _, _ = c.Close(), c.ring.Close(), c.ringFile.Close() })
	return c
}

func encoded(n int) []byte {
	s := seed(n)
	return (&shmproto.Record{Entry: s.Entry, Name: s.Name, Input: s.Input, Trace: s.Trace}).Append(nil)
}
