package status

// Cluster is the daemon's exchange with other machines.
type Cluster struct{}

// lines describes the exchange for the text status.
func (c *Cluster) lines() []string { return nil }
