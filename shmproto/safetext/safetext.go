// Package safetext writes names that came from outside, which may hold any bytes,
// for terminals, shells and JSON.
package safetext

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Terminal returns name as it is if every character of it prints, and otherwise
// as a quoted Go string. No two names look the same, and none can move the cursor.
func Terminal(name string) string {
	if name == "" || name[0] == '"' || !utf8.ValidString(name) || strings.ContainsFunc(name, unprintable) {
		return strconv.Quote(name)
	}
	return name
}

// Message escapes what would not print in running text, and keeps its line breaks.
func Message(text string) string {
	var safe strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if r != '\n' && r != '\t' && (unprintable(r) || r == utf8.RuneError) {
			safe.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		} else {
			safe.WriteRune(r)
		}
		text = text[size:]
	}
	return safe.String()
}

func unprintable(r rune) bool { return !strconv.IsPrint(r) }

// Name is embedded in a JSON object to give it a "name". JSON strings cannot hold
// bytes that are not UTF-8, so such a name also comes exactly, as "name_base64".
type Name struct {
	Name  Text   `json:"name"`
	Exact []byte `json:"name_base64,omitempty"`
}

// JSON prepares a name for a JSON object.
func JSON(name string) Name {
	if utf8.ValidString(name) {
		return Name{Name: Text(name)}
	}
	return Name{Name: Text(name), Exact: []byte(name)}
}

// Text is a string whose JSON escapes everything that does not print.
// encoding/json lets DEL, the C1 controls and direction overrides through.
type Text string

// MarshalJSON implements json.Marshaler.
func (t Text) MarshalJSON() ([]byte, error) {
	quoted := append(make([]byte, 0, len(t)+2), '"')
	for _, r := range string(t) {
		if r == '"' || r == '\\' {
			quoted = append(quoted, '\\')
		}
		quoted = appendJSONRune(quoted, r)
	}
	return append(quoted, '"'), nil
}

func appendJSONRune(text []byte, r rune) []byte {
	if !unprintable(r) {
		return utf8.AppendRune(text, r)
	}
	for _, unit := range utf16.AppendRune(nil, r) {
		text = fmt.Appendf(text, `\u%04x`, unit)
	}
	return text
}
