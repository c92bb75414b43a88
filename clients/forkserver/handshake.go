package forkserver

import (
	"errors"
	"fmt"
	"time"
)

// features is what a fork server announces about its target.
type features struct {
	mapSize     int // of the edges alone
	extraBytes  int // that follow the edges in the map, and are not coverage
	scratchHead int // bytes at the start of the map that are not coverage
	sharedInput bool
	takesTurns  bool // see turns
	dictionary  [][]byte

	initialisesEachChild bool // see libfuzzer.InitialiseEachChild
}

const (
	classicMapSize = 1 << 16
	maxDictionary  = 1 << 24

	// AFL++ up to 4.10 packs everything into its first word.
	packedOptions     = 0x80000001
	packedMapSize     = 0x40000000
	packedMapSizeBits = 0x00fffffe
	packedDictionary  = 0x10000000
	packedSharedInput = 0x01000000
	packedOldQuirk    = 0x0f000000 // all set by some 3.x targets, which mean none of them
	packedError       = 0xf800008f

	// AFL++ 4.20 and later sends "AFL" and a version, and then a word at a time.
	versionedHello       = 0x41464c00
	versionedError       = 0xeffe0000
	versionedMapSize     = 0x001
	versionedSharedInput = 0x002
	versionedTurns       = 0x004
	versionedDictionary  = 0x800
	knownVersion         = 1

	// These options put numbers that are not hit counts into the map.
	versionedBugMap = 0x00000010 // at its end
	versionedIJON   = 0x04000000 // maxima, at its end but ahead of the bug map
	versionedC11    = 0x20000000 // a 32-bit word after byte 0
	bugMapBytes     = 1 << 16
	ijonBytes       = 1 << 12
)

// handshake takes the map to have silentMap bytes unless the target says otherwise.
func handshake(p *pipes, silentMap int, deadline time.Time) (features, error) {
	hello, err := p.receive(wait{deadline: deadline})
	if err != nil {
		return features{}, err
	}
	c := conversation{pipes: p, wait: wait{deadline: deadline}, features: features{mapSize: silentMap, scratchHead: 1}}
	switch {
	case hello&0xffff0000 == versionedError:
		c.err = startupFailure(hello & 0xffff)
	case hello&packedError == packedError:
		c.err = startupFailure(hello >> 8 & 0xffff)
	case hello&^0xff == versionedHello:
		c.versioned(hello)
	case hello&packedOptions == packedOptions:
		c.packed(hello)
	}
	if c.err == nil && (c.mapSize < 1 || c.mapSize+c.extraBytes > maxMapSize) {
		c.err = fmt.Errorf("it announces a map of %d edges, and 1 to %d are supported; "+
			"instrument less of it (AFL_LLVM_ALLOWLIST)", c.mapSize, maxMapSize-c.extraBytes)
	}
	return c.features, c.err
}

// A conversation does nothing more after its first error.
type conversation struct {
	features
	pipes *pipes
	wait  wait
	err   error
}

func (c *conversation) hear() (word uint32) {
	if c.err == nil {
		word, c.err = c.pipes.receive(c.wait)
	}
	return word
}

func (c *conversation) say(word uint32) {
	if c.err == nil {
		c.err = c.pipes.send(word)
	}
}

func (c *conversation) packed(hello uint32) {
	if hello&packedOldQuirk == packedOldQuirk {
		hello &^= packedOldQuirk
	}
	if hello&packedMapSize != 0 {
		c.mapSize = int(hello&packedMapSizeBits>>1) + 1
	}
	c.sharedInput = hello&packedSharedInput != 0
	// Every offer is accepted: the target would take a refusal for a request to run.
	if offers := hello & (packedSharedInput | packedDictionary); offers != 0 {
		c.say(packedOptions | offers)
	}
	if hello&packedDictionary != 0 {
		c.hearDictionary()
	}
}

func (c *conversation) versioned(hello uint32) {
	if version := hello & 0xff; version != knownVersion {
		c.err = fmt.Errorf("it speaks version %d of AFL++'s fork-server protocol, and only version %d is known; "+
			"build it with another AFL++", version, knownVersion)
		return
	}
	c.say(^hello)
	options := c.hear()
	if options&versionedMapSize != 0 {
		c.mapSize = int(c.hear())
	}
	if options&versionedBugMap != 0 {
		c.extraBytes += bugMapBytes
	}
	if options&versionedIJON != 0 {
		c.extraBytes += ijonBytes
	}
	c.mapSize -= c.extraBytes
	if options&versionedC11 != 0 {
		c.scratchHead += wordSize
	}
	c.sharedInput = options&versionedSharedInput != 0
	c.takesTurns = options&versionedTurns != 0
	if options&versionedDictionary != 0 {
		c.hearDictionary()
	}
	if last := c.hear(); c.err == nil && last != hello {
		c.err = fmt.Errorf("its handshake, with options %#x, ends in %#x and not in %#x; "+
			"build it with another AFL++", options, last, hello)
	}
}

// hearDictionary reads a length, then tokens that each follow a length byte.
func (c *conversation) hearDictionary() {
	size := c.hear()
	if c.err != nil {
		return
	}
	if size > maxDictionary {
		c.err = fmt.Errorf("it announces a dictionary of %d bytes, and the limit is %d", size, maxDictionary)
		return
	}
	data := make([]byte, size)
	c.err = c.pipes.receiveBytes(data, c.wait)
	for len(data) > 0 && int(data[0]) < len(data) {
		end := 1 + int(data[0])
		if end > 1 {
			c.dictionary = append(c.dictionary, data[1:end:end])
		}
		data = data[end:]
	}
}

// startupFailure translates the code with which AFL++'s runtime gives up.
func startupFailure(code uint32) error {
	switch code {
	case 1:
		return fmt.Errorf("its map has more than the %d edges that are supported; "+
			"instrument less of it (AFL_LLVM_ALLOWLIST)", maxMapSize)
	case 2:
		return errors.New("its fixed map address is taken; rebuild it without AFL_LLVM_MAP_ADDR")
	case 4, 8, 16:
		return errors.New("it could not attach the shared memory; " +
			"it must run as this user, in this IPC namespace, and come from an AFL++ built without USEMMAP")
	}
	return fmt.Errorf("its AFL++ runtime gave up with error %d; run it with AFL_DEBUG=1 to see why", code)
}
