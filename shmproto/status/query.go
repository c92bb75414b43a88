package status

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dsssched/dsssched/shmproto"
)

// ErrNoDaemon is wrapped by the error for a socket that nothing listens on.
var ErrNoDaemon = errors.New("no daemon answers")

const patience = 3 * time.Second

// Query asks the daemon at socket for its status. It also returns the JSON as it
// came, which may have keys that this release does not know.
func Query(ctx context.Context, socket string) (*Document, []byte, error) {
	file, err := request(ctx, socket, shmproto.Message{Op: shmproto.OpStatus}, patience)
	if err != nil {
		return nil, nil, err
	}
	text, err := shmproto.ReadFile(file)
	var document Document
	if err == nil {
		err = json.Unmarshal(text, &document)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("the daemon at %s sent a status that cannot be read: %w", socket, err)
	}
	return &document, text, nil
}

// Drop has the daemon at socket forget a campaign.
func Drop(ctx context.Context, socket, build string) error {
	_, err := request(ctx, socket, shmproto.Message{Op: shmproto.OpDrop, Build: build}, time.Minute)
	return err
}

// ReportBugs tells the daemon at socket what the crashes of a group come down to. The
// group is named as a fuzzer's greeting names it.
func ReportBugs(ctx context.Context, socket, group, output string, bugs Bugs) error {
	m := shmproto.Message{
		Op: shmproto.OpBugs, Group: group, Output: output,
		Count: uint64(bugs.Count), Finds: uint64(bugs.New), Queued: uint64(bugs.Unsorted),
	}
	_, err := request(ctx, socket, m, patience)
	return err
}

// Prefer has the daemon at socket favour the seeds of a build that reach weighted edges. The
// weights hold until the connection ends.
func Prefer(ctx context.Context, socket, build string, weights shmproto.Weights) (*shmproto.Conn, error) {
	file, err := shmproto.NewFile(weights.Encode())
	if err != nil {
		return nil, err
	}
	defer file.Close()
	conn, _, err := exchange(ctx, socket, shmproto.Message{Op: shmproto.OpPrefer, Build: build}, file, time.Minute)
	return conn, err
}

// HandOver has the daemon at socket serve a connection from which hello has been received.
func HandOver(ctx context.Context, socket string, fuzzer *shmproto.Conn, hello shmproto.Message) error {
	file, err := fuzzer.File()
	if err != nil {
		return err
	}
	defer file.Close()
	hello.Op, hello.Lease = shmproto.OpAdopt, hello.ID
	conn, _, err := exchange(ctx, socket, hello, file, patience)
	if err != nil {
		return err
	}
	return conn.Close()
}

// Listening reports whether a daemon has the socket open, even a stopped one.
func Listening(ctx context.Context, socket string) bool {
	_, listening := Listener(ctx, socket)
	return listening
}

// Listener is Listening, with the daemon's process id if that can be told.
func Listener(ctx context.Context, socket string) (pid int, listening bool) {
	conn, err := shmproto.Dial(ctx, socket)
	if err != nil {
		return 0, errors.Is(err, unix.EAGAIN) // a full backlog
	}
	defer conn.Close()
	return conn.PeerPID(), true
}

// request returns the file of the answer, if it has one.
func request(ctx context.Context, socket string, m shmproto.Message, limit time.Duration) (*os.File, error) {
	conn, answer, err := exchange(ctx, socket, m, nil, limit)
	if err == nil {
		_ = conn.Close()
	}
	return answer, err
}

// exchange greets the daemon and makes one request. After a success the connection is open.
func exchange(
	ctx context.Context, socket string, m shmproto.Message, file *os.File, limit time.Duration,
) (*shmproto.Conn, *os.File, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	conn, err := shmproto.Dial(ctx, socket)
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ECONNREFUSED) {
		return nil, nil, fmt.Errorf("%w at %s; start one with `dsssched serve` or `dsssched run`, "+
			"or name its socket with --socket", ErrNoDaemon, socket)
	} else if err != nil {
		return nil, nil, fmt.Errorf("cannot reach the daemon at %s: %w", socket, err)
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	ask := func(m shmproto.Message, file *os.File) (*os.File, error) {
		_ = conn.Send(m, file, limit) // if this fails, Receive has the daemon's reason or the same error
		answer, file, err := conn.Receive()
		switch {
		case err != nil && ctx.Err() != nil:
			return nil, fmt.Errorf("the daemon at %s (pid %d) did not answer within %v; is it stopped?",
				socket, conn.PeerPID(), limit)
		case err != nil:
			return nil, fmt.Errorf("the daemon at %s hung up: %w", socket, err)
		case answer.Op == shmproto.OpError:
			return nil, errors.New(answer.Text)
		}
		return file, nil
	}
	m.ID = 2
	if _, err = ask(shmproto.Message{Op: shmproto.OpHello, ID: 1, Min: 1, Max: shmproto.Version}, nil); err == nil {
		file, err = ask(m, file)
	}
	if err != nil {
		_ = conn.Close()
		return nil, nil, err
	}
	return conn, file, nil
}
