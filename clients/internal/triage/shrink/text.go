package shrink

import (
	"bytes"
	"regexp"
	"slices"

	"github.com/dsssched/dsssched/clients/internal/mutate"
)

// A parser rejects most text from which a block of bytes is missing. These passes keep words whole
// and brackets in pairs, without knowing the language.

const (
	// longestRun is the most neighbouring phrases that one cut takes.
	longestRun = 8
	// longestHead is the most phrases that go with a pair of brackets, as "if", " " and "(x)" do.
	longestHead = 4
)

var (
	// An XML element opens with "<name", and closes with "</name>" or "/>".
	tokenPattern = regexp.MustCompile(`(?s)"(?:[^"\\\n]|\\.)*"|</\w+>|/>|[<-]?\w+|\s+|.`)
	wordPattern  = regexp.MustCompile(`\w+`)
)

// A phrase is a token, or a pair of brackets with all that stands between them.
type phrase struct {
	start, end int
	// The brackets lie outside of these two, which are both 0 for a token.
	innerStart, innerEnd int
	inner                []phrase
}

func (p phrase) isBracketed() bool { return p.innerStart > 0 }

// parse returns the outermost phrases. A bracket without a partner is a token like any other.
func parse(text []byte) []phrase {
	var phrases []phrase
	var open []int // the indexes in phrases of the tokens that may yet be closed
	for _, span := range tokenPattern.FindAllIndex(text, -1) {
		p := phrase{start: span[0], end: span[1]}
		token := text[p.start:p.end]
		// Only the last few openers are tried, or a file of stray brackets would take quadratic time.
		for depth := len(open) - 1; depth >= max(len(open)-longestRun, 0); depth-- {
			if opener := phrases[open[depth]]; closes(token, text[opener.start:opener.end]) {
				p = phrase{opener.start, p.end, opener.end, p.start, slices.Clone(phrases[open[depth]+1:])}
				phrases, open = phrases[:open[depth]], open[:depth]
				break
			}
		}
		if opens(token) {
			open = append(open, len(phrases))
		}
		phrases = append(phrases, p)
	}
	return phrases
}

func opens(token []byte) bool {
	isStartTag := token[0] == '<' && len(token) > 1 && token[1] != '/'
	return isStartTag || bytes.ContainsAny(token[:1], "([{")
}

func closes(token, opener []byte) bool {
	if opener[0] == '<' {
		return string(token) == "/>" || string(token) == "</"+string(opener[1:])+">"
	}
	return slices.Contains([]string{"()", "[]", "{}"}, string(opener)+string(token))
}

func (s *shrinker) isText() bool { return s.smallestCut() == 1 && mutate.IsText(s.data) }

// cutPhrases works from the end of the text, so that a cut leaves the offsets before it as they are.
func (s *shrinker) cutPhrases() {
	if s.isText() {
		s.cutAmong(parse(s.data))
	}
}

// cutAmong shrinks a list of neighbouring phrases.
func (s *shrinker) cutAmong(phrases []phrase) {
	for len(phrases) > 0 && s.ctx.Err() == nil {
		last := len(phrases) - 1
		first := max(len(phrases)-longestRun, 0)
		for first <= last && !s.try(s.without(phrases[first].start, phrases[last].end)) {
			first++
		}
		if first > last {
			first = last
			if phrases[last].isBracketed() {
				first -= s.cutBracketed(phrases[last], phrases[max(last-longestHead, 0):last])
			}
		}
		phrases = phrases[:first]
	}
}

// cutBracketed puts something shorter in the place of a phrase, or else shrinks what is inside it.
// It returns how many phrases of the head, which stands before it, have gone too.
func (s *shrinker) cutBracketed(p phrase, head []phrase) int {
	replace := func(start int, with []byte) bool {
		return s.try(slices.Concat(s.data[:start], with, s.data[p.end:]))
	}
	if replace(p.start, []byte("0")) {
		return 0
	}
	if len(p.inner) > 0 && s.try(s.without(p.innerStart, p.innerEnd)) {
		return 0
	}
	for _, inner := range p.inner {
		if (inner.isBracketed() || len(p.inner) <= longestRun) && replace(p.start, s.data[inner.start:inner.end]) {
			return 0
		}
	}
	for i, first := range append(slices.Clip(head), p) {
		if replace(first.start, s.data[p.innerStart:p.innerEnd]) {
			return len(head) - i
		}
	}
	s.cutAmong(p.inner)
	return 0
}

// shortenNames gives a word that occurs several times a name of one letter, in all places at once.
func (s *shrinker) shortenNames() {
	if !s.isText() {
		return
	}
	words := wordPattern.FindAll(s.data, -1)
	uses := map[string]int{}
	for _, word := range words {
		uses[string(word)]++
	}
	letter := 'a'
	for _, word := range words {
		for uses[string(letter)] > 0 {
			letter++
		}
		if letter > 'z' || s.ctx.Err() != nil {
			return
		}
		if len(word) == 1 || uses[string(word)] < 2 {
			continue
		}
		delete(uses, string(word))
		if s.try(regexp.MustCompile(`\b`+string(word)+`\b`).ReplaceAll(s.data, []byte{byte(letter)})) {
			letter++
		}
	}
}
