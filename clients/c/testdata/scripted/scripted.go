// Package scripted is a daemon for tests of clients. It speaks the protocol
// through package shmproto, keeps all that it is told, and picks as the test says.
package scripted

import (
	"errors"
	"maps"
	"net"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/shmproto/ring"
	"github.com/dsssched/dsssched/testdata/testenv"
)

// Entries is the latest record of each entry that a client has not retracted.
type Entries map[uint32]*shmproto.Record

// A Script may answer a message in the daemon's place. It returns nil to leave
// the message to the daemon, whose own answer to "next" is "choose".
type Script func(m shmproto.Message, entries Entries) *shmproto.Message

// Silence is the answer that is not sent.
var Silence = &shmproto.Message{}

// Picking returns a Script that answers "next" with the entry that choose names.
func Picking(choose func(numbers []uint32) uint32) Script {
	return func(m shmproto.Message, entries Entries) *shmproto.Message {
		if m.Op != shmproto.OpNext || len(entries) == 0 {
			return nil
		}
		chosen := choose(slices.Sorted(maps.Keys(entries)))
		return &shmproto.Message{Op: shmproto.OpPick, ID: m.ID, Entry: uint64(chosen)}
	}
}

// Daemon serves one client at a time.
type Daemon struct {
	Socket string
	t      testing.TB
	script Script

	mu      sync.Mutex
	conn    *shmproto.Conn
	ring    *ring.Reader
	stream  []byte
	entries Entries
	heard   []shmproto.Message
	offers  [][]byte
}

// Start serves at socket until the test ends. script may be nil.
func Start(t testing.TB, socket string, script Script) *Daemon {
	t.Helper()
	listener, err := net.ListenUnix("unixpacket", &net.UnixAddr{Name: socket, Net: "unixpacket"})
	if err != nil {
		t.Fatal(err)
	}
	d := &Daemon{Socket: socket, t: t, script: script}
	var serving sync.WaitGroup
	serving.Go(func() {
		for {
			accepted, err := listener.AcceptUnix()
			if err != nil {
				return
			}
			d.serve(accepted)
		}
	})
	t.Cleanup(func() {
		listener.Close()
		d.HangUp()
		serving.Wait()
	})
	return d
}

func (d *Daemon) serve(socket *net.UnixConn) {
	// Small enough that records wrap, and large inputs go in pieces.
	reader, file, ringErr := ring.Create(256 << 10)
	conn, connErr := shmproto.NewConn(socket)
	if err := errors.Join(ringErr, connErr); err != nil {
		d.t.Error(err)
		return
	}
	d.locked(func() { d.conn, d.ring, d.stream, d.entries = conn, reader, nil, Entries{} })
	defer d.locked(func() {
		d.drain()
		d.conn, d.ring = nil, nil
		conn.Close()
		reader.Close()
		file.Close()
	})
	for {
		m, _, err := conn.Receive()
		if errors.Is(err, shmproto.ErrMalformed) {
			d.t.Errorf("the client's packet: %v", err)
		}
		if err != nil {
			return
		}
		d.locked(func() { d.answer(m, file) })
	}
}

func (d *Daemon) locked(action func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	action()
}

func (d *Daemon) drain() {
	var err error
	d.stream, err = d.ring.Read(d.stream)
	for err == nil {
		var record *shmproto.Record
		var size int
		if record, size, err = shmproto.ParseRecord(d.stream); record == nil {
			break
		}
		d.stream = d.stream[size:]
		if d.entries[record.Entry] = record; record.Retracted {
			delete(d.entries, record.Entry)
		}
	}
	if err != nil {
		d.t.Errorf("the client's ring: %v", err)
	}
}

func (d *Daemon) answer(m shmproto.Message, ringFile *os.File) {
	d.drain()
	d.heard = append(d.heard, m)
	if d.script != nil {
		if reply := d.script(m, d.entries); reply == Silence {
			return
		} else if reply != nil {
			d.send(*reply, nil)
			return
		}
	}
	switch m.Op {
	case shmproto.OpHello:
		d.send(shmproto.Message{Op: shmproto.OpWelcome, ID: m.ID, Version: shmproto.Version}, ringFile)
	case shmproto.OpRing:
		if m.ID != 0 {
			d.send(shmproto.Message{Op: shmproto.OpOK, ID: m.ID}, nil)
		}
	case shmproto.OpNext:
		d.send(shmproto.Message{Op: shmproto.OpChoose, ID: m.ID}, nil)
	case shmproto.OpFetch:
		count := min(len(d.offers), 256)
		var batch []byte
		for _, input := range d.offers[:count] {
			batch = shmproto.AppendInput(batch, input)
		}
		d.offers = d.offers[count:]
		var file *os.File
		if count > 0 {
			var err error
			if file, err = shmproto.NewFile(batch); err != nil {
				d.t.Error(err)
			}
			defer file.Close()
		}
		d.send(shmproto.Message{Op: shmproto.OpInputs, ID: m.ID, Count: uint64(count)}, file)
	}
}

func (d *Daemon) send(m shmproto.Message, file *os.File) {
	_ = d.conn.Send(m, file, time.Minute) // a client may leave at any moment
}

// Say sends a message to the client.
func (d *Daemon) Say(m shmproto.Message, file *os.File) { d.locked(func() { d.send(m, file) }) }

// Offer has the client fetch inputs. It must be attached.
func (d *Daemon) Offer(inputs ...[]byte) {
	d.locked(func() {
		d.offers = append(d.offers, inputs...)
		d.ring.Offer()
	})
}

// HangUp ends the connection, if there is one.
func (d *Daemon) HangUp() {
	d.locked(func() {
		if d.conn != nil {
			d.conn.Close()
		}
	})
}

// AwaitDeparture waits until the client is gone and its last words are read.
func (d *Daemon) AwaitDeparture() {
	d.t.Helper()
	testenv.Eventually(d.t, "the client has left", func() (gone bool) {
		d.locked(func() { gone = d.conn == nil })
		return gone
	})
}

// Entries returns those of the latest connection.
func (d *Daemon) Entries() (entries Entries) {
	d.locked(func() { entries = maps.Clone(d.entries) })
	return entries
}

// Heard returns the messages of one kind, from all connections.
func (d *Daemon) Heard(op shmproto.Op) (heard []shmproto.Message) {
	d.locked(func() {
		for _, m := range d.heard {
			if m.Op == op {
				heard = append(heard, m)
			}
		}
	})
	return heard
}

// Totals returns the sum of the counters of all reports.
func (d *Daemon) Totals() (sum shmproto.Message) {
	for _, report := range d.Heard(shmproto.OpReport) {
		sum.Execs += report.Execs
		sum.Micros += report.Micros
		sum.Steered += report.Steered
		sum.Fallbacks += report.Fallbacks
		sum.Crashes += report.Crashes
		sum.Hangs += report.Hangs
		sum.Imports += report.Imports
		sum.CutShort += report.CutShort
	}
	return sum
}
