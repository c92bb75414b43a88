package campaign

// Yield is what a round's finds have added to the campaign.
type Yield struct {
	NewEdges  int
	EdgeFinds int // the finds that brought them
	arrived   uint64
}

// An endedPick is one that is yet to be told to Config.OnPickEnd. Finds come through the ring and
// the end of their round through the socket, so they may be the later. The pick then waits for
// them until the fuzzer's next round ends, or it leaves.
type endedPick struct {
	Pick
	round Round
}

func (e *endedPick) awaitsFinds() bool { return e.arrived < e.round.Finds }

// creditFind counts a new entry for the round on its parent.
func (f *fuzzer) creditFind(parent uint32, newEdges int) {
	if f.ended != nil && f.ended.Entry == parent && f.ended.awaitsFinds() {
		f.ended.add(newEdges)
		return
	}
	for number, l := range f.leases {
		if l.Entry == parent {
			l.add(newEdges)
			f.leases[number] = l
			return
		}
	}
}

func (y *Yield) add(newEdges int) {
	y.arrived++
	y.NewEdges += newEdges
	y.EdgeFinds += min(newEdges, 1)
}

// noteEnd returns the picks whose yield is settled now that this one has ended, in order.
func (f *fuzzer) noteEnd(pick Pick, round Round) (settled []endedPick) {
	if f.campaign.registry.config.OnPickEnd == nil {
		return nil
	}
	settled = f.stopAwaitingFinds()
	ended := endedPick{pick, round}
	if ended.awaitsFinds() {
		f.ended = &ended
		return settled
	}
	return append(settled, ended)
}

func (f *fuzzer) stopAwaitingFinds() (settled []endedPick) {
	if f.ended != nil {
		settled, f.ended = []endedPick{*f.ended}, nil
	}
	return settled
}

// tell must be called with no lock held.
func (r *Registry) tell(settled []endedPick) {
	for _, ended := range settled {
		r.config.OnPickEnd(ended.Pick, ended.round)
	}
}
