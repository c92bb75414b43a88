package safetext

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
)

var spaceEscapes = strings.NewReplacer("\n", `\n`, "\t", `\t`)

// Line escapes what would not print, and also line breaks and tabs.
func Line(text string) string { return spaceEscapes.Replace(Message(text)) }

// WriteJSON writes indented JSON in which every string is escaped as a Text is.
func WriteJSON(w io.Writer, value any) error {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(value); err != nil {
		return err
	}
	safe := make([]byte, 0, encoded.Len())
	for _, r := range encoded.String() {
		if r == '\n' { // within a string it is escaped already
			safe = append(safe, '\n')
		} else {
			safe = appendJSONRune(safe, r)
		}
	}
	_, err := w.Write(safe)
	return err
}
