package sourceview

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"io"
)

// Script defines the class SourceView. It is no module, because a page from a file cannot load one.
//
//go:embed assets/source.js
var Script string

// Style takes its colours from the page's variables.
//
//go:embed assets/source.css
var Style string

//go:embed assets/alone.js
var aloneScript string

//go:embed assets/alone.css
var aloneStyle string

const page = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; script-src %s; style-src %s; require-trusted-types-for 'script'">
<title>Coverage of %[3]s</title>
<style>%s</style>
<h1>Coverage of %[3]s</h1>
<noscript>This page needs JavaScript. <code>dsssched coverage</code> gives the same figures as text.</noscript>
<main></main>
<script type="application/json" id="data">%[5]s</script>
<script>%s</script>
`

// WriteHTML writes the view as one page that needs no server and loads nothing.
func (v *View) WriteHTML(w io.Writer) error {
	whole := *v
	whole.Places = nil
	data, err := json.Marshal(whole) // which escapes "<", so that no text can end the element
	if err != nil {
		return err
	}
	script, style := Script+aloneScript, aloneStyle+Style
	title := html.EscapeString(v.Program)
	_, err = fmt.Fprintf(w, page, hashSource(script), hashSource(style), title, style, data, script)
	return err
}

func hashSource(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
