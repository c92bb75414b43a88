// Package warnings keeps what is going wrong in a daemon, for its status and its log.
package warnings

import (
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dsssched/dsssched/shmproto/status"
)

const (
	// A kind of trouble is logged at most once in logPause.
	logPause = time.Minute
	// An incident stays listed for this long after it last happened.
	incidentLife = 10 * time.Minute
)

// Registry holds the latest trouble of each kind. A kind is a code that docs/reference/monitoring.md
// lists, perhaps with a space and a subject after it. Kinds are never made of a peer's words,
// so no peer can make it grow or flood the log. It is safe for concurrent use.
type Registry struct {
	log *slog.Logger

	mu    sync.Mutex
	kinds map[string]*warning
}

type warning struct {
	text     string
	expires  time.Time // zero for a condition
	logged   time.Time
	unlogged int
}

// New returns an empty registry.
func New(log *slog.Logger) *Registry { return &Registry{log: log, kinds: map[string]*warning{}} }

// Condition lists err until it is called for the same kind with nil.
func (r *Registry) Condition(kind string, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil {
		r.raise(kind, err.Error(), time.Time{})
	} else if r.kinds[kind] != nil {
		delete(r.kinds, kind)
		r.log.Info("works again", "activity", kind)
	}
}

// Incident lists something that has happened and is over, for a while.
func (r *Registry) Incident(kind, what string, cause error, details ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.raise(kind, what+": "+cause.Error(), time.Now().Add(incidentLife), details...)
}

func (r *Registry) raise(kind, text string, expires time.Time, details ...any) {
	w := r.kinds[kind]
	if w == nil {
		w = &warning{}
		r.kinds[kind] = w
	}
	w.text, w.expires = text, expires
	w.unlogged++
	if time.Since(w.logged) >= logPause {
		r.log.Warn(text, append(details, "times", w.unlogged)...)
		w.logged, w.unlogged = time.Now(), 0
	}
}

// Report adds the present warnings to a status, in a steady order, and returns their texts.
func (r *Registry) Report(d *status.Document) (texts []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, kind := range slices.Sorted(maps.Keys(r.kinds)) {
		if w := r.kinds[kind]; w.expires.IsZero() || time.Now().Before(w.expires) {
			code, _, _ := strings.Cut(kind, " ")
			d.Warn(code, w.text)
			texts = append(texts, w.text)
		}
	}
	return texts
}
