package steering

import (
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/testdata/testenv"
)

// relay passes packets between clients and a real daemon. It edits the clients', and counts
// the rounds that end after a "choose".
type relay struct {
	edit             func(*shmproto.Message)
	chosenRoundsDone atomic.Int64
}

func startRelay(t *testing.T, socket, daemon string, edit func(*shmproto.Message)) *relay {
	listener, err := net.ListenUnix("unixpacket", &net.UnixAddr{Name: socket})
	testenv.Must(t, err)
	r := &relay{edit: edit}
	var connections sync.WaitGroup
	connections.Go(func() {
		for {
			accepted, err := listener.AcceptUnix()
			if err != nil {
				return
			}
			connections.Go(func() { r.serve(t, accepted, daemon) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		connections.Wait()
	})
	return r
}

func (r *relay) serve(t *testing.T, accepted *net.UnixConn, socket string) {
	client, err := shmproto.NewConn(accepted)
	if err != nil {
		t.Error(err)
		return
	}
	defer client.Close()
	daemon, err := shmproto.Dial(t.Context(), socket)
	if err != nil {
		return // the test is ending
	}
	var chosen sync.Map // the ids of requests that were answered "choose"
	go forward(daemon, client, func(m *shmproto.Message) {
		if m.Op == shmproto.OpChoose {
			chosen.Store(m.ID, true)
		}
	})
	forward(client, daemon, func(m *shmproto.Message) {
		r.edit(m)
		_, wasChosen := chosen.Load(m.Lease)
		if wasChosen && m.Op == shmproto.OpDone && m.Outcome == shmproto.Fuzzed && m.Execs > 0 {
			r.chosenRoundsDone.Add(1)
		}
	})
}

func forward(from, to *shmproto.Conn, edit func(*shmproto.Message)) {
	defer to.Close()
	for {
		m, file, err := from.Receive()
		if err != nil {
			return
		}
		edit(&m)
		err = to.Send(m, file, time.Minute)
		_ = file.Close() // nil is harmless
		if err != nil {
			return
		}
	}
}
