package cluster

import (
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"
)

// troubles is what is going wrong now, by activity. The status shows all of it; the
// log hears of each trouble when it begins, every few minutes, and when it ends.
type troubles struct {
	log *slog.Logger

	mu      sync.Mutex
	current map[string]trouble
}

type trouble struct {
	text   string
	logged time.Time
}

// set notes how an activity's last attempt went.
func (t *troubles) set(activity string, err error) {
	const reminder = 5 * time.Minute
	t.mu.Lock()
	defer t.mu.Unlock()
	earlier, failing := t.current[activity]
	if err == nil {
		if delete(t.current, activity); failing {
			t.log.Info("NATS works again", "activity", activity)
		}
		return
	}
	now := trouble{err.Error(), earlier.logged}
	// Some errors name the local port, so new words alone do not make a new trouble.
	if since := time.Since(now.logged); since > reminder || now.text != earlier.text && since > reminder/10 {
		t.log.Warn(now.text)
		now.logged = time.Now()
	}
	if t.current == nil {
		t.current = map[string]trouble{}
	}
	t.current[activity] = now
}

func (t *troubles) list() (texts []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, activity := range slices.Sorted(maps.Keys(t.current)) {
		texts = append(texts, t.current[activity].text)
	}
	return texts
}
