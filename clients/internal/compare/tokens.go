package compare

import "bytes"

const (
	maxTokens = 4096
	// A site that shows more values than these is comparing with a variable. Strings get
	// more, because a loop over a table of keywords is one site.
	integersPerSite = 4
	wordsPerSite    = 128
)

// tokens chooses the operands that are worth a place in the dictionary.
type tokens struct {
	learn  func(token []byte)
	known  map[string]bool
	bySite map[int]int
}

func newTokens(learn func(token []byte)) tokens {
	return tokens{learn: learn, known: map[string]bool{}, bySite: map[int]int{}}
}

// integer takes a constant as the input would hold it. Mutation finds small numbers by itself.
func (t *tokens) integer(site int, encoded []byte) {
	if len(encoded)-bytes.Count(encoded, []byte{0})-bytes.Count(encoded, []byte{0xff}) >= 2 {
		t.add(site, encoded, integersPerSite)
	}
}

func (t *tokens) word(site int, word []byte) {
	if len(word) >= 2 {
		t.add(site, word, wordsPerSite)
	}
}

func (t *tokens) add(site int, token []byte, siteLimit int) {
	if t.known[string(token)] || t.bySite[site] >= siteLimit || len(t.known) == maxTokens {
		return
	}
	t.known[string(token)] = true
	t.bySite[site]++
	t.learn(bytes.Clone(token))
}
