package sidecar

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/dsssched/dsssched/shmproto/status"
)

// announce says what a user must know of the daemon before fuzzers take the screen.
func (k *Keeper) announce(ctx context.Context) {
	if k.own == nil {
		k.say("joining the daemon at " + k.Socket())
		for _, flag := range k.daemon.Flags {
			name, _, _ := strings.Cut(flag, "=")
			k.say(fmt.Sprintf("that daemon keeps its own settings, so %s has no effect", name))
		}
		if k.stateNamed && k.before != nil && string(k.before.State) != k.daemon.State {
			k.say("that daemon keeps its own settings, so --state has no effect")
		}
	}
	if k.before != nil && k.before.Page != "" {
		k.say("the live page is at " + k.before.Page)
	}
	k.announceCluster(ctx)
}

// announceCluster says how a new daemon's first attempt to connect went, since its log is
// out of sight.
func (k *Keeper) announceCluster(ctx context.Context) {
	const patience = time.Second
	began := time.Now()
	for daemon := k.before; daemon != nil && daemon.Cluster != nil; daemon, _, _ = status.Query(ctx, k.Socket()) {
		switch c := daemon.Cluster; {
		case c.Connected:
			k.say(fmt.Sprintf("sharing with other machines through NATS at %s", c.Server))
		case c.Problem != "":
			k.say(fmt.Sprintf("warning: %s", c.Problem))
		case time.Since(began) > patience:
			k.say(fmt.Sprintf("NATS at %s has not answered yet; fuzzing goes on locally, and the daemon keeps trying",
				c.Server))
		default:
			time.Sleep(patience / 100)
			continue
		}
		return
	}
}
