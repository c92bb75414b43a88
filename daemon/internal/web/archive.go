package web

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"time"
)

const (
	historyFile = "charts.json"
	journalFile = "charts.journal"
	// maxJournalLines is five minutes of one campaign.
	maxJournalLines = 150
)

// archive keeps the charts' history in the state folder. Each new sample is appended to a
// journal, so a killed daemon loses only seconds; now and then the whole history is
// written and the journal removed. It is only for the charts, so a file that cannot be
// read or written costs a line in the log and no more.
type archive struct {
	folder string // "" keeps nothing
	log    *slog.Logger

	kept    map[string]series // what the two files hold together
	lines   int               // in the journal
	failing bool
}

type journalLine struct {
	Build   string    `json:"build"`
	Created time.Time `json:"created"`
	sample
}

func (a *archive) path(name string) string { return filepath.Join(a.folder, name) }

func (a *archive) load() (byBuild map[string]series) {
	if a.folder == "" {
		return nil
	}
	text, err := os.ReadFile(a.path(historyFile))
	if err == nil {
		err = json.Unmarshal(text, &byBuild)
	}
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			a.log.Warn("the page's charts start afresh", "file", a.path(historyFile), "error", err)
		}
		return nil
	}
	journal, _ := os.ReadFile(a.path(journalFile))
	for text := range bytes.Lines(journal) {
		a.lines = maxJournalLines // its end may be torn, so nothing is appended to it
		var line journalLine
		if json.Unmarshal(text, &line) != nil {
			break
		}
		// A daemon killed before it removed the journal leaves samples that are in both files.
		s, known := byBuild[line.Build]
		if known && s.Created.Equal(line.Created) && line.Time > s.last().Time {
			s.add(line.sample)
			byBuild[line.Build] = s
		}
	}
	a.kept = byBuild
	return maps.Clone(byBuild)
}

// keep stores what is new in the history.
func (a *archive) keep(byBuild map[string]series) {
	if a.folder == "" || len(byBuild) == 0 && len(a.kept) == 0 {
		return
	}
	sameCampaigns := maps.EqualFunc(byBuild, a.kept, func(s, old series) bool { return s.Created.Equal(old.Created) })
	_, err := os.Stat(a.path(historyFile))
	if err != nil || !sameCampaigns || a.failing || a.lines >= maxJournalLines {
		err = a.rewrite(byBuild)
	} else {
		err = a.appendNews(byBuild)
	}
	if err != nil && !a.failing {
		a.log.Warn("the page's charts are not being saved", "error", err)
	}
	a.kept = byBuild
	a.failing = err != nil
}

// close leaves the whole history in one file.
func (a *archive) close(byBuild map[string]series) {
	a.lines = maxJournalLines
	a.keep(byBuild)
}

func (a *archive) appendNews(byBuild map[string]series) error {
	var text bytes.Buffer
	for build, s := range byBuild {
		if s.last() == a.kept[build].last() {
			continue
		}
		if err := json.NewEncoder(&text).Encode(journalLine{build, s.Created, s.last()}); err != nil {
			return err
		}
		a.lines++
	}
	if text.Len() == 0 {
		return nil
	}
	journal, err := os.OpenFile(a.path(journalFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = text.WriteTo(journal)
	return errors.Join(err, journal.Close())
}

func (a *archive) rewrite(byBuild map[string]series) error {
	text, err := json.Marshal(byBuild)
	if err != nil {
		return err
	}
	draft := a.path(historyFile + ".new")
	if err := os.WriteFile(draft, text, 0o600); err != nil {
		return err
	}
	if err := os.Rename(draft, a.path(historyFile)); err != nil {
		return err
	}
	a.lines = 0
	return os.RemoveAll(a.path(journalFile))
}
