package safetext

import (
	"encoding/json"
	"testing"
)

func TestOddNames(t *testing.T) {
	for _, c := range []struct{ name, terminal, message, json string }{
		{"id:000001,orig:a b*é", "id:000001,orig:a b*é", "id:000001,orig:a b*é", `{"name":"id:000001,orig:a b*é"}`},
		{"a\nb", `"a\nb"`, "a\nb", `{"name":"a\u000ab"}`},
		{`"q"\`, `"\"q\"\\"`, `"q"\`, `{"name":"\"q\"\\"}`},
		{"\x1b[2J\u009b\x7f", `"\x1b[2J\u009b\x7f"`, `\x1b[2J\u009b\x7f`, `{"name":"\u001b[2J\u009b\u007f"}`},
		{"\U000e0001", `"\U000e0001"`, `\U000e0001`, `{"name":"\udb40\udc01"}`},
		{"a\xff", `"a\xff"`, `a\xff`, "{\"name\":\"a\ufffd\",\"name_base64\":\"Yf8=\"}"},
	} {
		encoded, err := json.Marshal(JSON(c.name))
		if Terminal(c.name) != c.terminal || Message(c.name) != c.message || err != nil || string(encoded) != c.json {
			t.Errorf("%q: terminal %s, message %s, JSON %s, %v",
				c.name, Terminal(c.name), Message(c.name), encoded, err)
		}
	}
}
