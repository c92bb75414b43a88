package status

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/dsssched/dsssched/shmproto/safetext"
)

// Cluster is the daemon's exchange with other machines. Its counts start at zero
// with the daemon. What goes wrong is among the document's warnings.
type Cluster struct {
	Server        safetext.Text     `json:"server"` // the URL without its credentials
	Connected     bool              `json:"connected"`
	Problem       safetext.Text     `json:"problem,omitempty"` // why not, once an attempt has failed
	Reconnects    uint64            `json:"reconnects"`
	SentBytes     uint64            `json:"sent_bytes"`
	ReceivedBytes uint64            `json:"received_bytes"`
	Campaigns     []ClusterCampaign `json:"campaigns"` // those that have had a fuzzer here
}

// ClusterCampaign is the exchange of one campaign.
type ClusterCampaign struct {
	Build     string `json:"build"`
	Stream    string `json:"stream"`    // its inputs' stream on the server
	Published uint64 `json:"published"` // inputs that this daemon added to the stream
	Imported  uint64 `json:"imported"`  // inputs that were new here, offered to the fuzzers
	Skipped   uint64 `json:"skipped"`   // corrupt or foreign messages
	Unsent    uint64 `json:"unsent"`    // seeds not yet known to be in the stream
	Lag       uint64 `json:"lag"`       // messages in the stream not yet read, when last connected
	Claims    int    `json:"claims"`    // seeds that other machines are fuzzing now
	Peers     []Peer `json:"peers"`     // the other daemons, by name
}

// Peer is another daemon of a campaign, as it last described itself.
type Peer struct {
	ID       safetext.Text `json:"id"`   // new at each start
	Name     safetext.Text `json:"name"` // its host name
	Fuzzers  int           `json:"fuzzers"`
	Seeds    int           `json:"seeds"`
	LastSeen time.Time     `json:"last_seen"` // by this machine's clock
}

func (s *sheet) cluster(c *Cluster) {
	state := "connected"
	if !c.Connected {
		state = "NOT CONNECTED"
	}
	s.fact("nats", "%s: %s; %s sent, %s received",
		shown(c.Server), state, humanize.IBytes(c.SentBytes), humanize.IBytes(c.ReceivedBytes))
	for _, campaign := range c.Campaigns {
		s.fact("", "build %.12s: %s, fuzzing %s",
			campaign.Build, peerNames(campaign.Peers), english.Plural(campaign.Claims, "seed", ""))
		s.fact("", "  %s; lag %d to read, %d to send", campaign.inputs(), campaign.Lag, campaign.Unsent)
	}
}

// Summary describes a campaign's exchange in a few words, or returns "" if it has none.
func (c *Cluster) Summary(build string) string {
	for i := 0; c != nil && i < len(c.Campaigns); i++ {
		if c.Campaigns[i].Build == build {
			return c.Campaigns[i].inputs()
		}
	}
	return ""
}

func (c *ClusterCampaign) inputs() string {
	text := fmt.Sprintf("%s published, %d imported", english.Plural(int(c.Published), "input", ""), c.Imported)
	if c.Skipped > 0 {
		text += fmt.Sprintf(", %s skipped", english.Plural(int(c.Skipped), "corrupt message", ""))
	}
	return text
}

func peerNames(peers []Peer) string {
	if len(peers) == 0 {
		return "0 peers"
	}
	var names []string
	for _, peer := range peers {
		names = append(names, shown(peer.Name))
	}
	return fmt.Sprintf("%s (%s)", english.Plural(len(peers), "peer", ""), someOf(names))
}
