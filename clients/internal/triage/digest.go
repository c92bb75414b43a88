package triage

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
)

// A Digest identifies a file by its content, whatever its name. It is the start of the SHA-256.
type Digest [10]byte

func digestOf(data []byte) Digest {
	sum := sha256.Sum256(data)
	return Digest(sum[:])
}

func (d Digest) String() string { return hex.EncodeToString(d[:]) }

// MarshalText implements encoding.TextMarshaler.
func (d Digest) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Digest) UnmarshalText(text []byte) error {
	decoded, err := hex.DecodeString(string(text))
	if err != nil || len(decoded) != len(d) {
		return fmt.Errorf("%.40q is not a digest", text)
	}
	*d = Digest(decoded)
	return nil
}

func sortedDigests(set map[Digest]bool) []Digest {
	return slices.SortedFunc(maps.Keys(set), func(a, b Digest) int { return bytes.Compare(a[:], b[:]) })
}
