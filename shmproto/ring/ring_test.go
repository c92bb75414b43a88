package ring

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

func pair(t testing.TB, capacity int) (*Reader, *Writer, *os.File) {
	t.Helper()
	reader, file, err := Create(capacity)
	if err != nil {
		t.Fatal(err)
	}
	writer, err := Open(file)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := errors.Join(reader.Close(), writer.Close(), file.Close()); err != nil {
			t.Error(err)
		}
	})
	return reader, writer, file
}

func TestStreamArrivesWholeThroughManyWraps(t *testing.T) {
	reader, writer, _ := pair(t, 256)
	sent := make([]byte, 200_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	go func() {
		sizes := rand.New(rand.NewPCG(1, 1))
		for at := 0; at < len(sent); runtime.Gosched() {
			piece := sent[at:min(at+sizes.IntN(400), len(sent))]
			rest, err := writer.Write(piece)
			if err != nil {
				t.Error(err)
				return
			}
			at += len(piece) - len(rest)
		}
	}()
	var got []byte
	for ; len(got) < len(sent) && !t.Failed(); runtime.Gosched() {
		var err error
		if got, err = reader.Read(got); err != nil {
			t.Fatal(err)
		}
	}
	if !bytes.Equal(got, sent) {
		t.Error("the stream changed on its way")
	}
}

func TestFullRingReturnsTheRest(t *testing.T) {
	_, writer, _ := pair(t, 8)
	if rest, err := writer.Write([]byte("0123456789")); err != nil || string(rest) != "89" {
		t.Errorf("rest %q, %v", rest, err)
	}
}

func TestMovedCursorsAreCaught(t *testing.T) {
	reader, writer, _ := pair(t, 8)
	writer.shared.counter(writtenAt).Store(9)
	if _, err := reader.Read(nil); !errors.Is(err, ErrCorrupt) {
		t.Errorf("reader: %v", err)
	}
	reader.shared.counter(readAt).Store(1)
	if _, err := writer.Write([]byte("x")); !errors.Is(err, ErrCorrupt) {
		t.Errorf("writer: %v", err)
	}
}

func TestOnlySealedRingsAreMapped(t *testing.T) {
	reader, _, file := pair(t, 8)
	if file.Truncate(0) == nil || file.Truncate(1<<20) == nil {
		t.Error("the ring could be resized")
	}
	path := filepath.Join(t.TempDir(), "copy")
	if err := os.WriteFile(path, reader.shared, 0o600); err != nil {
		t.Fatal(err)
	}
	plain, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer plain.Close()
	if _, err := Open(plain); !errors.Is(err, ErrCorrupt) {
		t.Errorf("an unsealed file: %v", err)
	}
	reader.shared[0]++
	if _, err := Open(file); !errors.Is(err, ErrCorrupt) {
		t.Errorf("a wrong magic: %v", err)
	}
}
