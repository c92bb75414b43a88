package corpus

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/dsssched/dsssched/shmproto"
)

// maxMapFile leaves room for the longest trace as text in UTF-16.
const maxMapFile = 32 << 20

var errLongTrace = fmt.Errorf("more than %d edges are hit, which is past the limit", shmproto.MaxTrace)

// A hit is edge<<8 | value, where value is 1 to 255 and means whatever the map's
// writer meant: see Values. It is as wide as a trace's word, to be converted in place.
type hit = uint32

// parseMap appends the hits in one of afl-showmap's files to hits, in the order
// of their edges and one for each edge. Edge 0 counts like any other: afl-showmap
// has already hidden the sign of life that a target leaves there.
func parseMap(hits []hit, data []byte) (_ []hit, isBinary bool, err error) {
	text := asText(data)
	if !looksBinary(text) {
		hits, err = parseText(hits, text)
		return hits, false, err
	}
	if len(data) > shmproto.MaxMapSize {
		return nil, true, fmt.Errorf("a binary map of %d entries is past the limit of %d", len(data),
			shmproto.MaxMapSize)
	}
	hits, err = appendHits(hits, data)
	return hits, true, err
}

// asText removes a byte-order mark, and with it the UTF-16 that Windows tools write.
func asText(data []byte) []byte {
	if len(data) == 0 || data[0] < 0xef { // no mark, and so no need for a copy
		return data
	}
	// The decoders replace what they cannot read.
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text
}

// looksBinary judges by the first line alone, so that damage further down a text
// file is an error and does not turn its digits into hit counts. A binary map
// shows itself by the commonest counts there are, 0 to 8.
func looksBinary(data []byte) bool {
	for _, c := range bytes.TrimLeft(data, " \t\r\n") {
		if c <= 8 {
			return true
		}
		if c == '\n' || c == '\r' || c == ':' {
			break
		}
	}
	return false
}

// appendHits appends the bytes of a coverage map that are not zero.
func appendHits(hits []hit, coverage []byte) ([]hit, error) {
	limit := len(hits) + shmproto.MaxTrace
	for edge := 0; edge < len(coverage); edge++ {
		for edge+8 < len(coverage) && binary.LittleEndian.Uint64(coverage[edge:]) == 0 {
			edge += 8
		}
		if value := coverage[edge]; value != 0 {
			if len(hits) == limit {
				return nil, errLongTrace
			}
			hits = append(hits, hit(edge)<<8|hit(value))
		}
	}
	return hits, nil
}

// parseText reads lines of EDGE:VALUE, in any order.
func parseText(hits []hit, text []byte) ([]hit, error) {
	start := len(hits)
	hits, err := scanLines(hits, text, nil)
	if err != nil {
		return nil, err
	}
	own := hits[start:]
	ascending := true
	for i := 1; i < len(own) && ascending; i++ {
		ascending = own[i-1]>>8 < own[i]>>8
	}
	if ascending {
		return hits, nil
	}
	slices.Sort(own)
	own = slices.Compact(own)
	for i := 1; i < len(own); i++ {
		if own[i-1]>>8 == own[i]>>8 {
			return nil, locateConflict(text, own[i]>>8)
		}
	}
	return hits[:start+len(own)], nil
}

// locateConflict names the line that gives an edge its second value.
func locateConflict(text []byte, edge uint32) error {
	var first hit
	_, err := scanLines(nil, text, func(h hit) error {
		if h>>8 == edge && first == 0 {
			first = h
		} else if h>>8 == edge && h != first {
			return fmt.Errorf("gives edge %d a second value, after %d; a trace file holds one run", edge, first&0xff)
		}
		return nil
	})
	return err
}

var (
	errSyntax = errors.New("is not EDGE:COUNT, as in 001234:5")
	errEdge   = fmt.Errorf("has an edge number past the limit of %d", shmproto.MaxMapSize-1)
	errValue  = errors.New("has a count over 255, which no AFL map holds")
)

// scanLines appends the hit of each line, after showing it to check if there is one.
func scanLines(hits []hit, text []byte, check func(hit) error) ([]hit, error) {
	limit := len(hits) + shmproto.MaxTrace
	for line, at := 1, 0; at < len(text); line++ {
		edge, value, end, err := scanLine(text, at)
		if err == nil && value != 0 {
			if len(hits) == limit {
				return nil, errLongTrace
			}
			hits = append(hits, edge<<8|value)
			if check != nil {
				err = check(edge<<8 | value)
			}
		}
		if err != nil {
			excerpt := text[at:min(len(text), at+40)]
			if n := bytes.IndexAny(excerpt, "\r\n"); n >= 0 {
				excerpt = excerpt[:n]
			}
			return nil, &lineError{line, fmt.Errorf("%q %w", excerpt, err)}
		}
		at = end
	}
	return hits, nil
}

type lineError struct {
	line int
	error
}

// scanLine reads the line at text[at:] and returns where the next begins. A blank
// line has the value 0.
func scanLine(text []byte, at int) (edge, value uint32, end int, err error) {
	at = skipBlanks(text, at)
	if at < len(text) && text[at] != '\n' && text[at] != '\r' {
		var edgeEnd, valueEnd int
		edge, edgeEnd = scanNumber(text, at)
		colon := skipBlanks(text, edgeEnd)
		if edgeEnd == at || colon == len(text) || text[colon] != ':' {
			return 0, 0, 0, errSyntax
		}
		at = skipBlanks(text, colon+1)
		value, valueEnd = scanNumber(text, at)
		switch {
		case valueEnd == at:
			return 0, 0, 0, errSyntax
		case edge >= shmproto.MaxMapSize:
			return 0, 0, 0, errEdge
		case value > 255:
			return 0, 0, 0, errValue
		}
		at = skipBlanks(text, valueEnd)
	}
	switch {
	case at == len(text):
		return edge, value, at, nil
	case text[at] == '\r' && at+1 < len(text) && text[at+1] == '\n':
		return edge, value, at + 2, nil
	case text[at] == '\n' || text[at] == '\r':
		return edge, value, at + 1, nil
	}
	return 0, 0, 0, errSyntax
}

// scanNumber reads decimal digits. A number past every limit stays past them.
func scanNumber(text []byte, at int) (n uint32, end int) {
	for ; at < len(text) && text[at]-'0' <= 9; at++ {
		n = min(n*10+uint32(text[at]-'0'), shmproto.MaxMapSize)
	}
	return n, at
}

func skipBlanks(text []byte, at int) int {
	for at < len(text) && (text[at] == ' ' || text[at] == '\t') {
		at++
	}
	return at
}
