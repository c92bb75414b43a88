package store

import (
	"reflect"
	"testing"
	"time"

	"github.com/vmihailenco/msgpack/v5"
)

// Every number is set, so a field that is added to Seed and not to the decoder fails here.
func TestSeedDecoderReadsEveryFieldAndSkipsOthers(t *testing.T) {
	type later struct {
		Unknown []string `msgpack:"unknown"`
		Seed    `msgpack:",inline"`
	}
	want := Seed{Digests: []Digest{{1}, {2}}, Name: "id:1", Added: time.Unix(3, 4)}
	want.LastPicked = time.Unix(1<<35, 0)
	for i, field := range reflect.VisibleFields(reflect.TypeFor[Seed]()) {
		switch value := reflect.ValueOf(&want).Elem().FieldByIndex(field.Index); {
		case value.CanUint():
			value.SetUint(1<<i + 1)
		case value.CanInt():
			value.SetInt(-1 << i)
		case value.IsZero():
			t.Fatalf("this test does not set %s", field.Name)
		}
	}
	encoded, err := msgpack.Marshal(later{[]string{"x"}, want})
	if err != nil {
		t.Fatal(err)
	}
	var got Seed
	if err := newSeedDecoder().decode(encoded, &got); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("decoded %+v (%v), want %+v", got, err, want)
	}
	for size := range encoded {
		if newSeedDecoder().decode(encoded[:size], new(Seed)) == nil {
			t.Errorf("%d of its %d bytes pass for a seed", size, len(encoded))
		}
	}
}
