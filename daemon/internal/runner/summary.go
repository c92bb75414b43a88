package runner

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dsssched/dsssched/daemon/internal/safetext"
	"github.com/dsssched/dsssched/daemon/internal/status"
)

// FinalStatus returns the daemon's status once it has taken the last words of the
// fuzzer that had the given process id.
func FinalStatus(ctx context.Context, socket string, fuzzer int) (*status.Document, error) {
	for deadline := time.Now().Add(2 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		document, _, err := status.Query(ctx, socket)
		if err != nil || time.Now().After(deadline) || !slices.ContainsFunc(document.Campaigns, func(c status.Campaign) bool {
			return slices.ContainsFunc(c.Fuzzers, func(f status.Fuzzer) bool { return f.PID == fuzzer })
		}) {
			return document, err
		}
	}
}

// Summary is what the scheduler did during one run.
type Summary struct {
	Before, After *status.Document // Before is nil if the daemon did not answer then
	Elapsed       time.Duration
	CPU           time.Duration // of the daemons that the run started; 0 if it joined one
	Deaths        int
}

// Attached reports whether any fuzzer attached during the run.
func (s *Summary) Attached() bool { return len(s.active()) > 0 }

// active returns the campaigns that a fuzzer attached to, with this run's tallies.
func (s *Summary) active() (active []status.Campaign) {
	for _, c := range s.After.Campaigns {
		if s.Before != nil {
			i := slices.IndexFunc(s.Before.Campaigns, func(old status.Campaign) bool { return old.Build == c.Build && old.Created.Equal(c.Created) })
			if i >= 0 {
				old := s.Before.Campaigns[i]
				if c.LastAttached.Equal(old.LastAttached) {
					continue
				}
				// A killed daemon can take the last half second of counts with it.
				since := func(now, then uint64) uint64 { return now - min(now, then) }
				c.Tally = status.Tally{
					Picks: since(c.Picks, old.Picks), Fuzzed: since(c.Fuzzed, old.Fuzzed),
					Refused: since(c.Refused, old.Refused), Fallbacks: since(c.Fallbacks, old.Fallbacks),
				}
			}
		}
		active = append(active, c)
	}
	return active
}

// Text returns the summary's lines.
func (s *Summary) Text() string {
	var text strings.Builder
	for _, c := range s.active() {
		fmt.Fprintf(&text, "dsssched: %s: %d seeds, %d picks, %s really fuzzed, %d fallbacks", safetext.Terminal(filepath.Base(string(c.Target))),
			c.Seeds, c.Picks, status.FuzzedShare(c.Tally, c.Fuzzers...), c.Fallbacks)
		if c.Clients > 0 {
			fmt.Fprintf(&text, " (with %d still attached)", c.Clients)
		}
		if text.WriteString("\n"); c.LastFault != "" {
			fmt.Fprintf(&text, "dsssched: the fuzzer %s\n", c.LastFault)
		}
		if exchange := s.After.Cluster.Summary(c.Build); exchange != "" {
			fmt.Fprintf(&text, "dsssched: NATS: %s\n", exchange)
		}
	}
	if !s.Attached() {
		text.WriteString("dsssched: the fuzzer never attached, so nothing was scheduled; it must be AFL++, a patched AFL, dssfuzz or another client of ours\n")
	}
	cpu := s.CPU.Seconds()
	if cpu == 0 && s.Before != nil && s.Before.PID == s.After.PID {
		cpu = s.After.CPUSeconds - s.Before.CPUSeconds
	}
	fmt.Fprintf(&text, "dsssched: daemon CPU %.2f s, %s of a core; policy %s, kernel %s\n", cpu, status.Percent(cpu, s.Elapsed.Seconds()), s.After.Policy, s.After.Kernel)
	if s.Deaths > 0 {
		fmt.Fprintf(&text, "dsssched: the daemon died and was started again (%d in all)\n", s.Deaths)
	}
	for _, warning := range s.After.Warnings {
		fmt.Fprintf(&text, "dsssched: warning: %s\n", warning)
	}
	return safetext.Message(text.String())
}
