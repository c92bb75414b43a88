package sidecar

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/dsssched/dsssched/shmproto/status"
)

const (
	monitorPause = time.Second
	// attachPatience is how long a fuzzer may take to attach before the user is told.
	attachPatience = 15 * time.Second

	attachRemedy = "it must be AFL++, a patched AFL, dssfuzz or another client of ours, and a wrapper must " +
		"pass on DSSSCHED_SOCKET and AFL_CUSTOM_MUTATOR_LIBRARY unchanged"
)

var notAttached = fmt.Sprintf("FAULT: the fuzzer has not attached after %v, so nothing is scheduled; %s",
	attachPatience, attachRemedy)

// monitor tells the user of a run what arises while the fuzzer runs.
type monitor struct {
	keeper  *Keeper
	notices *Notices
	say     func(string)

	looks    int   // answers from the daemon while the fuzzer ran
	fuzzers  []int // the attached processes that descend from this one
	mute     bool  // the daemon has stopped answering
	overdue  bool  // the user has been told that the fuzzer has not attached
	stranger bool  // some other process has attached since the start
}

// newMonitor says at once what is already amiss, before the fuzzer takes the screen.
func newMonitor(k *Keeper) *monitor {
	m := &monitor{keeper: k, notices: k.Notices(), say: k.say}
	if k.before != nil {
		m.tell(k.before)
	}
	return m
}

// look asks the daemon how things are.
func (m *monitor) look(ctx context.Context) {
	document, _, err := status.Query(ctx, m.keeper.Socket())
	if err != nil {
		// A daemon that has gone is the Keeper's to replace and to report.
		if !m.mute && ctx.Err() == nil && !errors.Is(err, status.ErrNoDaemon) &&
			status.Listening(ctx, m.keeper.Socket()) {
			m.mute = true
			m.say("warning: fuzzing goes on unsteered: " + err.Error())
		}
		return
	}
	if m.mute {
		m.mute = false
		m.say("the daemon answers again")
	}
	m.looks++
	m.noteFuzzers(document)
	m.tell(document)
	if !m.overdue && time.Since(m.keeper.began) > attachPatience && !m.attached(document) {
		m.overdue = true
		m.say(notAttached)
	}
}

func (m *monitor) tell(d *status.Document) {
	for _, line := range m.notices.Next(d) {
		m.say(line)
	}
}

func (m *monitor) noteFuzzers(d *status.Document) {
	for _, c := range d.Campaigns {
		for _, f := range c.Fuzzers {
			switch {
			case slices.Contains(m.fuzzers, f.PID):
			case descendsFrom(f.PID, os.Getpid()):
				m.fuzzers = append(m.fuzzers, f.PID)
			case f.Attached.After(m.keeper.began):
				m.stranger = true
			}
		}
	}
}

// attached reports whether the run's fuzzer has attached. One that came and went between
// two looks shows only in its campaign, where another run's fuzzer leaves the same mark.
func (m *monitor) attached(d *status.Document) bool {
	if len(m.fuzzers) > 0 {
		return true
	}
	marked := len((&Summary{Before: m.keeper.before, After: d}).Campaigns()) > 0
	return marked && (!m.stranger || m.looks < 3)
}
