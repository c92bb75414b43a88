// Package shmproto is the wire protocol between the dsssched daemon and its
// clients: control messages on a packet socket, and seed records that travel
// through the shared memory of package ring. docs/internals/protocol.md is the
// specification. A fuzzer written in Go needs only package clients/dss.
package shmproto

import "errors"

// Version is the newest protocol version that this package speaks.
const Version = 1

// The limits of docs/internals/protocol.md. A later release may raise them.
const (
	MaxPacket  = 16 << 10 // bytes in a control packet
	MaxText    = 4096     // bytes in a name, path or text
	MaxInput   = 16 << 20 // bytes in an input
	MaxMapSize = 16 << 20 // every edge number is below it
	MaxTrace   = 1 << 20  // words in a trace
	MaxEntries = 4 << 20  // every entry number is below it
	MaxLeases  = 1024     // open leases of one client
	MaxWeights = 1 << 16  // edges that one build prefers

	MaxPartners = 16 // entries that a pick names as partners, and again as donors

	maxNesting = 8
	maxBuild   = 128
	maxRecord  = 24 << 20
)

// ErrMalformed is wrapped by every error about bytes that break the protocol.
var ErrMalformed = errors.New("protocol violation")

// ErrLimit is wrapped by every error about a value that is past a limit.
var ErrLimit = errors.New("past a limit")
