package cluster

import (
	"math"
	"reflect"
	"strings"
	"testing"
)

// Servers keep these, and other releases read them.
func TestFormat1(t *testing.T) {
	const key = "ba7816bf8f01cfea414140de5dae2223" // half of the SHA-256 of "abc"
	want := names{
		inputsLabel: "dsssched format 1, build abc", turnsLabel: "dsssched format 1, build abc",
		inputs: "dsssched-" + key + "-inputs", inputPrefix: "dsssched." + key + ".input.",
		turns: "dsssched-" + key + "-turns", turnSubject: "dsssched." + key + ".turns",
		objectBucket: "dsssched-" + key + "-large", peersBucket: "dsssched-" + key + "-peers",
	}
	if got := namesOf("abc", ""); got != want || objectHeader != "Dsssched-Object" {
		t.Errorf("got %+v, want %+v", got, want)
	}

	zeros := strings.Repeat("00", 31)
	text := `{"name":"m1","fuzzers":2,"seeds":3,"claims":["ab` + zeros + `"],"turns":{"cd` + zeros + `":4}}`
	news := &announcement{Name: "m1", Fuzzers: 2, Seeds: 3, Claims: []hexDigest{{0xab}}, Turns: turns{{0xcd}: 4}}
	if got := string(news.encode()); got != text {
		t.Errorf("got %s, want %s", got, text)
	}
	if got, err := parseAnnouncement([]byte(`{"later":[1],` + text[1:])); err != nil || !reflect.DeepEqual(got, news) {
		t.Errorf("with an unknown key: %+v, %v", got, err)
	}
}

func TestTheLargestAnnouncementFits(t *testing.T) {
	all := news{}
	for i := range 2 * maxWork {
		all[hexDigest{byte(i), byte(i >> 8)}] = ownRounds{maxCycle, work{mostWork, mostWork, mostWork, mostWork}}
	}
	a := all.some(math.MinInt64)
	a.Name, a.Fuzzers, a.Seeds, a.Claims = strings.Repeat("\x01", 255), 1<<62, 1<<62, make([]hexDigest, maxClaims)
	if _, err := parseAnnouncement(a.encode()); err != nil || len(a.encode()) > maxMessage {
		t.Errorf("%d bytes: %v", len(a.encode()), err)
	}
}

func FuzzParseAnnouncement(f *testing.F) {
	name := nameOf("")
	for _, text := range []string{
		`null`, `{"seeds":-1}`, `{"claims":["` + name + `",null]}`, `{"claims":["` + name + `00"]}`,
		`{"turns":{"` + name + `":0}}`, `{"turns":{"` + name + `":1}}`,
	} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		news, err := parseAnnouncement(text)
		if err != nil {
			return
		}
		for _, cycle := range news.Turns {
			if cycle == 0 {
				t.Fatal("cycle 0 was accepted")
			}
		}
		again, err := parseAnnouncement(news.encode())
		if err != nil || string(again.encode()) != string(news.encode()) {
			t.Fatalf("%s does not survive a round trip: %v", text, err)
		}
	})
}
