package warnings

import (
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dsssched/dsssched/shmproto/status"
)

func TestIncidentsFadeAndConditionsStay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		r := New(slog.New(slog.NewTextHandler(&log, nil)))
		expect := func(want ...string) {
			t.Helper()
			if got := r.Report(&status.Document{}); !slices.Equal(got, want) {
				t.Errorf("listed %q, want %q", got, want)
			}
		}
		r.Condition("save", errors.New("disk full"))
		for range 1000 {
			r.Incident("client-dropped", "dropped a client", errors.New("garbage"))
		}
		expect("dropped a client: garbage", "disk full")
		if lines := strings.Count(log.String(), "\n"); lines != 2 {
			t.Errorf("logged %d lines:\n%s", lines, &log)
		}
		time.Sleep(incidentLife)
		expect("disk full")
		r.Condition("save", nil)
		expect()
	})
}
