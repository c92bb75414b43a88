package mutate

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"
)

// container has a table of each section's offset and length, and then the sections.
func container(order binary.AppendByteOrder, sections ...string) []byte {
	file, body := []byte("\x89\x89\x89\x89"), []byte{}
	for _, section := range sections {
		file = order.AppendUint32(file, uint32(4+8*len(sections)+len(body)))
		file = order.AppendUint32(file, uint32(len(section)))
		body = append(body, section...)
	}
	return append(file, body...)
}

func TestFramingsKeepAContainerWhole(t *testing.T) {
	for _, order := range []binary.AppendByteOrder{binary.LittleEndian, binary.BigEndian} {
		input := container(order, "first", "second", "third")
		at := bytes.Index(input, []byte("cond"))
		for _, c := range []struct {
			framing, removed int
			piece, want      string
		}{
			{repaired, 0, "XYZ", "seXYZcond"},
			{repaired, 3, "", "sed"},
			{repaired, 1, "XY", "seXYond"},
			{inPlace, 0, "XYZ", "seXYZd"},
			{inPlace, 3, "", "se\x00\x00\x00d"},
		} {
			m := newMutator(100)
			aim(m, input)
			m.data, m.framing = append(m.data[:0], input...), c.framing
			m.replace(at, c.removed, []byte(c.piece))
			m.replace(0, 0, []byte{0x89}) // a later insertion moves nothing
			if want := container(order, "first", c.want, "third"); !slices.Equal(m.data, want) {
				t.Errorf("%v, %+v: got %q, want %q", order, c, m.data, want)
			}
		}
	}
}
