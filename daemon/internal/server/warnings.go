package server

import (
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	// A kind of warning is logged at most once in warningPause,
	warningPause = time.Minute
	// and stays in the status for warningLife after it last came up.
	warningLife = 10 * time.Minute
)

// warnings holds one record for each kind, and kinds are constants of this package:
// no peer can make it grow, or flood the log.
type warnings struct {
	mu    sync.Mutex
	kinds map[string]*warning
	notes *rate.Limiter
}

type warning struct {
	cause        error
	seen, logged time.Time
	unlogged     int
}

func (s *Server) warn(kind string, cause error, details ...any) {
	s.warnings.mu.Lock()
	defer s.warnings.mu.Unlock()
	w := s.warnings.kinds[kind]
	if w == nil {
		if w = new(warning); s.warnings.kinds == nil {
			s.warnings.kinds = map[string]*warning{}
		}
		s.warnings.kinds[kind] = w
	}
	w.cause, w.seen = cause, time.Now()
	if w.unlogged++; w.seen.Sub(w.logged) >= warningPause {
		s.Log.Warn(kind, append(details, "error", cause, "times", w.unlogged)...)
		w.logged, w.unlogged = w.seen, 0
	}
}

// Warnings returns the latest of each kind of trouble that came up lately.
func (s *Server) Warnings() (texts []string) {
	s.warnings.mu.Lock()
	defer s.warnings.mu.Unlock()
	for _, kind := range slices.Sorted(maps.Keys(s.warnings.kinds)) {
		if w := s.warnings.kinds[kind]; time.Since(w.seen) < warningLife {
			texts = append(texts, kind+": "+w.cause.Error())
		}
	}
	return texts
}

// note logs a routine event. A whole machine of fuzzers may start at once, but a
// client that reconnects in a loop must not fill the disk.
func (s *Server) note(log *slog.Logger, event string) {
	s.warnings.mu.Lock()
	if s.warnings.notes == nil {
		s.warnings.notes = rate.NewLimiter(rate.Every(warningPause), MaxClients)
	}
	s.warnings.mu.Unlock()
	if s.warnings.notes.Allow() {
		log.Info(event)
	}
}
