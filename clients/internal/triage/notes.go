package triage

import (
	"slices"
	"sync"
)

// Notes gathers remarks for a report. Each is a line that is safe to print.
type Notes struct {
	// Print, which may be nil, receives each remark once.
	Print func(text string)

	mu   sync.Mutex
	said []string
}

// Add may be called concurrently.
func (n *Notes) Add(text string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if slices.Contains(n.said, text) {
		return
	}
	n.said = append(n.said, text)
	if n.Print != nil {
		n.Print(text)
	}
}

func (n *Notes) list() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return append([]string{}, n.said...)
}
