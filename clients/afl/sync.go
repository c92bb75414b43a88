package afl

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

const syncedFolder = ".synced"

// Sync passes to try each input of at most limit bytes that the other fuzzers
// under the same root have queued since the last call, in this run or an earlier
// one. It stops at try's first error, and offers that input again next time. A file
// that is named by its hash has the id -1, and is offered once in each run.
func (o *Output) Sync(limit int, try func(peer string, id int, input []byte) error) error {
	peers, err := os.ReadDir(o.root)
	if err != nil {
		return fmt.Errorf("looking for other fuzzers: %w", err)
	}
	for _, peer := range peers {
		if name := peer.Name(); name != o.name && name[0] != '.' {
			if err := o.syncPeer(name, limit, try); err != nil {
				return err
			}
		}
	}
	return nil
}

func (o *Output) syncPeer(peer string, limit int, try func(string, int, []byte) error) (err error) {
	queue := filepath.Join(o.root, peer, string(Queue))
	files, _ := list(queue) // not every neighbour is a fuzzer, and a fuzzer may be restarting
	unnumbered := slices.DeleteFunc(slices.Clone(files), func(f File) bool { return f.ID >= 0 })
	tryUnnumbered := func(input []byte) error { return try(peer, -1, input) }
	if err := o.syncUnnumbered(queue, unnumbered, limit, tryUnnumbered); err != nil {
		return err
	}
	files = files[len(unnumbered):]
	saved := o.readCursor(peer)
	start := saved
	if len(files) > 0 && files[len(files)-1].ID+1 < start {
		start = 0 // the peer has begun a new queue
	}
	files = slices.DeleteFunc(files, func(f File) bool { return f.ID < start })
	next := start
	for i, file := range files {
		input, readErr := ReadInput(filepath.Join(queue, file.Name), limit)
		if len(input) == 0 && i == len(files)-1 {
			break // afl-fuzz creates a file before it fills it
		}
		if readErr == nil {
			if err = try(peer, file.ID, input); err != nil {
				break
			}
		}
		next = file.ID + 1
	}
	if next == saved {
		return err
	}
	return cmp.Or(o.writeCursor(peer, next), err)
}

// readCursor returns the id of the first entry in a peer's queue that has not been tried. It is kept
// where afl-fuzz keeps it, and in the same form.
func (o *Output) readCursor(peer string) int {
	if word, _ := os.ReadFile(o.Path(syncedFolder, peer)); len(word) == 4 {
		return int(binary.NativeEndian.Uint32(word))
	}
	return 0
}

func (o *Output) writeCursor(peer string, next int) error {
	if err := os.MkdirAll(o.Path(syncedFolder), 0o700); err != nil {
		return err
	}
	return o.write(filepath.Join(syncedFolder, peer), binary.NativeEndian.AppendUint32(nil, uint32(next)), false)
}

// SyncForeign is Sync for a folder in which any program keeps inputs under any names.
// The folder need not exist yet.
func (o *Output) SyncForeign(folder string, limit int, try func(input []byte) error) error {
	files, _ := list(folder)
	return o.syncUnnumbered(folder, files, limit, try)
}

// A stamp tells whether a file has changed, as one does that was read while it was being written.
type stamp struct{ size, modified int64 }

func (o *Output) syncUnnumbered(folder string, files []File, limit int, try func([]byte) error) error {
	for _, file := range files {
		path := filepath.Join(folder, file.Name)
		info, err := os.Stat(path)
		if err != nil {
			continue // its owner has removed it
		}
		now := stamp{info.Size(), info.ModTime().UnixNano()}
		if o.seen[path] == now {
			continue
		}
		if input, err := ReadInput(path, limit); err == nil {
			if err := try(input); err != nil {
				return err
			}
		}
		o.seen[path] = now
	}
	return nil
}
