// Package wake lets one goroutine tell another that there may be work, without waiting.
package wake

// Bell has a value after it has been rung, however often. A nil Bell is never heard.
type Bell chan struct{}

// New returns a bell that has not been rung.
func New() Bell { return make(Bell, 1) }

// Ring never blocks.
func (b Bell) Ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}
