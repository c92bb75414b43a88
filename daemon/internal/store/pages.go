package store

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"unsafe"

	bolt "go.etcd.io/bbolt"
)

// pageCheck proves that the file's pages form search trees and that the rest are free,
// before bbolt follows them. Tx.Check cannot serve: bbolt trusts every count and
// pointer, so one flipped bit can make it fault or allocate without end, which no
// recover stops.
type pageCheck struct {
	file     []byte
	pageSize int
	used     []bool
}

// keyRange is the keys that the branches above a page lead to it. A nil end is open.
type keyRange struct{ from, below []byte }

func (r keyRange) has(key []byte) bool {
	return bytes.Compare(key, r.from) >= 0 && (r.below == nil || bytes.Compare(key, r.below) < 0)
}

// The parts of bbolt's layout, version 2, that say where pages and values lie.
const (
	pageHeaderSize = 16 // id 8, kind 2, count 2, overflow 4
	elementSize    = 16 // branch: offset 4, key size 4, child 8; leaf: flags 4, offset 4, key size 4, value size 4
	bucketSize     = 16 // root 8, sequence 8; a bucket with root 0 is followed by its one page

	branchPage, leafPage, freelistPage = 0x01, 0x02, 0x10
	bucketElement                      = 0x01
	metaRootAt, metaFreelistAt         = 32, 48
	longFreelist                       = 0xffff // as a count: the real one is the list's first word

	// maxDepth is above four nested buckets' trees of any size.
	maxDepth = 64
)

var native = binary.NativeEndian

// checkPages relies only on the meta page, which bbolt has checked against its checksum.
func checkPages(tx *bolt.Tx) error {
	info := tx.DB().Info()
	// bbolt's own mapping: a second would double the page faults, which are most of the cost.
	start := *(**byte)(unsafe.Pointer(&info.Data))
	c := pageCheck{file: unsafe.Slice(start, tx.Size()), pageSize: info.PageSize, used: make([]bool, tx.Size()/int64(info.PageSize))}
	if err := c.claim(0, 2); err != nil {
		return err
	}
	meta := c.file[tx.ID()%2*c.pageSize:]
	if err := c.tree(native.Uint64(meta[metaRootAt:]), keyRange{}, 0); err != nil {
		return err
	}
	if err := c.freelist(native.Uint64(meta[metaFreelistAt:])); err != nil {
		return err
	}
	if id := slices.Index(c.used, false); id >= 0 {
		return fmt.Errorf("page %d is neither used nor free", id)
	}
	return nil
}

// claim marks pages as accounted for, which each must be exactly once.
func (c *pageCheck) claim(first, count uint64) error {
	for i := range count {
		if first >= uint64(len(c.used))-i || c.used[first+i] {
			return fmt.Errorf("page %d is used twice, or is past the end", first+i)
		}
		c.used[first+i] = true
	}
	return nil
}

// read claims and returns a page, with those that it overflows into.
func (c *pageCheck) read(id uint64) ([]byte, error) {
	if err := c.claim(id, 1); err != nil {
		return nil, err
	}
	page := c.file[int(id)*c.pageSize:]
	if native.Uint64(page) != id {
		return nil, fmt.Errorf("page %d bears another number", id)
	}
	overflow := native.Uint32(page[12:])
	if err := c.claim(id+1, uint64(overflow)); err != nil {
		return nil, err
	}
	return page[:(1+int(overflow))*c.pageSize], nil
}

func kindAndCount(page []byte) (kind uint16, count int) {
	return native.Uint16(page[8:]), int(native.Uint16(page[10:]))
}

func (c *pageCheck) tree(id uint64, keys keyRange, depth int) error {
	page, err := c.read(id)
	if err != nil {
		return err
	}
	kind, count := kindAndCount(page)
	if kind == leafPage {
		return c.leaf(id, page, keys, depth)
	} else if kind != branchPage || count == 0 || pageHeaderSize+count*elementSize > len(page) || depth > maxDepth {
		return fmt.Errorf("page %d is not the branch or leaf that it should be", id)
	}
	for i := count - 1; i >= 0 && err == nil; i-- {
		element := page[pageHeaderSize+i*elementSize:]
		start := uint64(native.Uint32(element))
		end := start + uint64(native.Uint32(element[4:]))
		if end > uint64(len(element)) || !keys.has(element[start:end]) {
			return fmt.Errorf("a key of page %d is out of place", id)
		}
		err = c.tree(native.Uint64(element[8:]), keyRange{element[start:end], keys.below}, depth+1)
		keys.below = element[start:end]
	}
	return err
}

// leaf checks page id, or a small bucket's page that lies inside it.
func (c *pageCheck) leaf(id uint64, page []byte, keys keyRange, depth int) (err error) {
	malformed := func() error { return fmt.Errorf("a leaf in page %d is malformed", id) }
	if len(page) < pageHeaderSize || depth > maxDepth {
		return malformed()
	}
	kind, count := kindAndCount(page)
	if kind != leafPage || pageHeaderSize+count*elementSize > len(page) {
		return malformed()
	}
	for i := count - 1; i >= 0 && err == nil; i-- {
		element := page[pageHeaderSize+i*elementSize:]
		key := uint64(native.Uint32(element[4:]))
		start := key + uint64(native.Uint32(element[8:]))
		end := start + uint64(native.Uint32(element[12:]))
		switch {
		case end > uint64(len(element)) || !keys.has(element[key:start]):
			return malformed()
		case native.Uint32(element)&bucketElement == 0:
		case end-start < bucketSize:
			return malformed()
		case native.Uint64(element[start:]) == 0:
			err = c.leaf(id, element[start+bucketSize:end], keyRange{}, depth+1)
		default:
			err = c.tree(native.Uint64(element[start:]), keyRange{}, depth+1)
		}
		keys.below = element[key:start]
	}
	return err
}

func (c *pageCheck) freelist(id uint64) error {
	page, err := c.read(id)
	if err != nil {
		return err
	}
	kind, short := kindAndCount(page)
	count, ids := uint64(short), page[pageHeaderSize:]
	if count == longFreelist {
		count, ids = native.Uint64(ids), ids[8:]
	}
	if kind != freelistPage || count > uint64(len(ids)/8) {
		return fmt.Errorf("page %d is not the list of free pages that it should be", id)
	}
	for i := uint64(0); i < count && err == nil; i++ {
		err = c.claim(native.Uint64(ids[8*i:]), 1)
	}
	return err
}
