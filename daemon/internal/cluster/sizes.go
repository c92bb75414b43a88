package cluster

import (
	"cmp"
	"context"
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/nats-io/nats.go/jetstream"
)

// sizing says what limit a new stream is given. The server reserves a limit in full, so a
// stream gets one only if it needs one, and a smaller one if there is no room.
type sizing struct {
	most    int64
	limited bool  // it always has a limit; the others only where the account demands it
	part    int64 // it takes at most this fraction of the account's storage
}

var (
	turnsSize  = sizing{most: 16 << 20, limited: true, part: 16}
	peersSize  = sizing{most: 16 << 20, part: 16}
	inputsSize = sizing{most: 1 << 30, part: 4}
)

// leastStream holds a few of the longest messages.
const leastStream = 4 * maxMessage

// create calls attempt with ever smaller limits, until the server has room. 0 is no limit.
func (s sizing) create(ctx context.Context, js jetstream.JetStream, attempt func(maxBytes int64) error) error {
	account, err := js.AccountInfo(ctx)
	if err != nil {
		return err
	}
	limits := account.Limits
	if tier, tiered := account.Tiers["R1"]; tiered {
		limits = tier.Limits
	}
	if !s.limited && !limits.MaxBytesRequired {
		return attempt(0)
	}
	size := s.most
	if limits.MaxStore > 0 {
		size = min(size, limits.MaxStore/s.part)
	}
	size = min(max(size, leastStream), cmp.Or(max(limits.StoreMaxStreamBytes, 0), s.most))
	for {
		if err = attempt(size); !isRefusal(err, errCodeNoStorage) {
			return err
		}
		if size <= leastStream {
			return fmt.Errorf("a stream needs at least %s: %w", humanize.IBytes(leastStream), err)
		}
		size = max(size/4, leastStream)
	}
}

// errCodeNoStorage answers a request for more storage than the server or the account has left.
const errCodeNoStorage jetstream.ErrorCode = 10047
