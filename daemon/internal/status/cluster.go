package status

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/dsssched/dsssched/daemon/internal/safetext"
)

// Cluster is the daemon's exchange with other machines. Its counts start at zero
// with the daemon. What goes wrong is among the document's warnings.
type Cluster struct {
	Server        safetext.Text     `json:"server"` // the URL without its credentials
	Connected     bool              `json:"connected"`
	Reconnects    uint64            `json:"reconnects"`
	SentBytes     uint64            `json:"sent_bytes"`
	ReceivedBytes uint64            `json:"received_bytes"`
	Campaigns     []ClusterCampaign `json:"campaigns"` // those that have a fuzzer here
}

// ClusterCampaign is the exchange of one campaign.
type ClusterCampaign struct {
	Build     string `json:"build"`
	Published uint64 `json:"published"` // inputs that this daemon added to the stream
	Imported  uint64 `json:"imported"`  // other machines' inputs, offered to the fuzzers here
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

// lines describes the exchange for the text status.
func (c *Cluster) lines() []string {
	state := "connected"
	if !c.Connected {
		state = "NOT CONNECTED"
	}
	lines := []string{fmt.Sprintf("nats    %s: %s; %s sent, %s received",
		shown(c.Server), state, humanize.IBytes(c.SentBytes), humanize.IBytes(c.ReceivedBytes))}
	for _, campaign := range c.Campaigns {
		lines = append(lines, fmt.Sprintf("        build %.12s: %d published, %d imported, %d skipped; lag %d in, %d out; %s claimed by %s",
			campaign.Build, campaign.Published, campaign.Imported, campaign.Skipped, campaign.Lag, campaign.Unsent,
			english.Plural(campaign.Claims, "seed", ""), peerNames(campaign.Peers)))
	}
	return lines
}

func peerNames(peers []Peer) string {
	const most = 5
	text := english.Plural(len(peers), "peer", "")
	var names []string
	for _, peer := range peers[:min(len(peers), most)] {
		names = append(names, shown(peer.Name))
	}
	if len(peers) > most {
		names = append(names, "others")
	}
	if len(names) > 0 {
		text += " (" + english.WordSeries(names, "and") + ")"
	}
	return text
}
