package triage

import (
	"path/filepath"
	"slices"

	"github.com/dsssched/dsssched/clients/target/crash"
	"github.com/dsssched/dsssched/clients/target/stack"
)

// matchEarlier finds the groups that the earlier bugs are today. A bug's own inputs are the best
// evidence, so those claims come first. A group that no bug claims is new. The caller holds the lock.
func (s *Session) matchEarlier(groups []*group) {
	for _, e := range s.earlier {
		e.groups = nil
		e.claimByInputs(groups)
	}
	for _, e := range s.earlier {
		e.claimAcrossTailCall(groups)
		e.claimByPlace(groups)
		e.claimByCallers(groups)
	}
	for _, e := range s.earlier {
		for _, g := range e.groups {
			if !slices.Contains(e.whole.groups, g) {
				e.whole.claim(g)
			}
		}
	}
	for _, g := range groups {
		// A bug that only mutants had shown is new once a real input shows it.
		makesKnown := func(e *earlierBug) bool { return e.known && (!e.nearby || g.isNearby()) }
		isListedHang := g.best().crash.Kind == crash.Hang && slices.ContainsFunc(g.files(), s.Known.listsHang)
		g.known = isListedHang || slices.ContainsFunc(g.earlier, makesKnown)
	}
}

func (e *earlierBug) claim(g *group) {
	e.groups = append(e.groups, g)
	g.earlier = append(g.earlier, e)
}

// mayClaim reports whether no other bug of e's report has claimed a group.
func (e *earlierBug) mayClaim(g *group) bool {
	return !slices.ContainsFunc(g.earlier, func(other *earlierBug) bool {
		return other.known == e.known && !other.nearby && other.whole != e.whole
	})
}

// claimByInputs takes the groups in which the bug's inputs crash as they did. There are several if
// this build tells a helper's callers apart, and the earlier one did not.
func (e *earlierBug) claimByInputs(groups []*group) {
	for _, content := range e.own {
		for _, g := range groups {
			if !g.shows(e.on, content) || slices.Contains(e.groups, g) {
				continue
			}
			isAlike := slices.ContainsFunc(g.sites, e.resembles) || e.mayHaveMisplaced(g)
			if isAlike && (len(e.groups) == 0 || e.isFormat1() || e.groups[0].sharesTopWith(g)) {
				e.claim(g)
			}
		}
	}
}

// sharesTopWith reports whether two groups fail on one line, or may do so.
func (g *group) sharesTopWith(other *group) bool {
	a, b := g.sites[0].route, other.sites[0].route
	return len(a) == 0 || len(b) == 0 || a[0].Line == 0 || b[0].Line == 0 || a[0] == b[0]
}

// route returns the bug's Route. Format 1 has none, so there it is made of the function and its caller.
func (e *earlierBug) route() []Step {
	if len(e.Route) > 0 || e.Function == "" {
		return e.Route
	}
	route := []Step{{Function: e.Function, File: filepath.Base(e.File), Line: e.Line}}
	if call := e.CalledAt; call != nil {
		route = append(route, Step{Function: call.Name(), File: filepath.Base(call.File), Line: call.Line})
	}
	return route
}

// resembles reports whether a crash of one of the bug's inputs is still that bug, and not one that
// a fix has uncovered.
func (e *earlierBug) resembles(at *site) bool {
	then, now := e.route(), at.route
	hasRoutes := len(then) > 0 && len(now) > 0
	switch {
	case at.key.family != e.Kind.Family():
		// A build may show a fault in another way, as by a trap in the place of a write to null.
		return !at.isLeak() && e.Kind != crash.Leak && hasRoutes && then[0].isLine(now[0])
	case len(at.cycle) > 0:
		return len(then) == 0 || slices.ContainsFunc(at.cycle, e.passedThrough)
	case !e.Kind.IsQuick():
		// A run that hangs or fills the memory is stopped wherever it happens to be.
		return !hasRoutes || isAlong(then, now) || (e.passedThrough(at.key.function) && !e.isEdited(at))
	}
	return isAlong(then, now) && !e.isOnAnotherLine(at)
}

// passedThrough reports whether a function was on the bug's stack.
func (e *earlierBug) passedThrough(function string) bool {
	return isSameFunction(e.Function, function) || hasFunction(e.Stack, function)
}

func hasFunction(frames []stack.Frame, function string) bool {
	return slices.ContainsFunc(frames, func(f stack.Frame) bool { return isSameFunction(f.Name(), function) })
}

// isEdited reports whether the file in which the bug lay is known to have changed.
func (e *earlierBug) isEdited(at *site) bool {
	for _, then := range e.Route {
		for _, now := range at.route {
			if then.File == now.File && then.Source != now.Source {
				return true
			}
		}
	}
	return false
}

// isOnAnotherLine reports whether a crash is another fault in the bug's function. An optimiser may
// move a fault to another line, so that takes a second sign.
func (e *earlierBug) isOnAnotherLine(at *site) bool {
	c := at.best().crash
	otherAccess := e.Access != "" && c.Access != "" && e.Access != c.Access
	otherCheck := e.Detail != "" && c.Detail != "" && e.Detail != c.Detail
	if !otherAccess && !otherCheck && !e.isEdited(at) && !isDeliberate(c.Kind) {
		return false
	}
	return slices.ContainsFunc(e.Route, func(then Step) bool {
		i := slices.IndexFunc(at.route, then.isFunction)
		return i >= 0 && then.isElsewhere(at.route[i])
	})
}

// isDeliberate is true of a fault that the program itself decides on. No optimiser moves that to
// another line, though it may leave it with none.
func isDeliberate(kind crash.Kind) bool {
	return slices.Contains([]crash.Kind{crash.Assertion, crash.Exception, crash.Panic}, kind)
}

// mayHaveMisplaced allows for what the release that wrote format 1 got wrong. It blamed signal
// handlers, rethrows, caught panics and libc's headers, and named some kinds otherwise.
func (e *earlierBug) mayHaveMisplaced(g *group) bool {
	at, c := g.sites[0], g.best().crash
	switch {
	case !e.isFormat1(), e.Kind == "", c.Kind == crash.Hang:
		return false
	case at.isLeak() != (e.Kind == crash.Leak):
		return false
	case hasFunction(c.Frames, e.Function):
		return true
	case at.isLeak():
		return e.File == ""
	}
	return e.passedThrough(at.key.function) || at.key.family != e.Kind.Family() || isDeliberate(e.Kind)
}

// claimAcrossTailCall allows for a function that ends in a call, as of free or memcpy. Optimised, it
// leaves no frame, so one build blames it and the other the line that has called it.
func (e *earlierBug) claimAcrossTailCall(groups []*group) {
	for _, g := range groups {
		if len(e.groups) > 0 {
			return
		}
		c := g.best().crash
		if !e.mayClaim(g) || c.Kind != e.Kind || c.Access != e.Access || e.isEdited(g.sites[0]) {
			continue
		}
		showsOwnInput := slices.ContainsFunc(e.own, func(content Digest) bool { return g.shows(e.on, content) })
		if showsOwnInput && (beginsAtCallerIn(e.Stack, c.Frames) || beginsAtCallerIn(c.Frames, e.Stack)) {
			e.claim(g)
		}
	}
}

// beginsAtCallerIn reports whether the innermost frame of one stack is among the callers in another.
func beginsAtCallerIn(short, long []stack.Frame) bool {
	if len(short) == 0 || short[0].Line == 0 || len(long) == 0 {
		return false
	}
	return slices.ContainsFunc(long[1:], func(f stack.Frame) bool {
		return isSameFunction(f.Name(), short[0].Name()) && f.Line == short[0].Line
	})
}

// claimByPlace finds a bug by its lines, for when a partial fix lets its own inputs pass. A bug that
// had no input to replay is found by its id.
func (e *earlierBug) claimByPlace(groups []*group) {
	route := e.route()
	hasOnlyID := len(e.held()) == 0 && len(e.verdicts) == 0
	for _, g := range groups {
		if len(e.groups) > 0 {
			return
		}
		if !e.mayClaim(g) {
			continue
		}
		sameLines := len(route) > 0 && slices.EqualFunc(route, g.sites[0].route, Step.isLine)
		sameRecursion := e.Kind == crash.StackOverflow && g.recursesThrough([]string{e.Function})
		if (sameLines && g.stem() == stemOf(e.ID)) || sameRecursion || (hasOnlyID && g.id == e.ID) {
			e.claim(g)
		}
	}
}

// claimByCallers serves a bug that this build splits by its callers, when the report has no input for
// one of them. The bug takes the group of each caller that the report lists, if that has only one.
func (e *earlierBug) claimByCallers(groups []*group) {
	if len(e.groups) == 0 || len(e.route()) != 1 {
		return
	}
	claimed := e.groups[0].sites[0]
	if len(claimed.route) < 2 {
		return
	}
	byCaller := map[string][]*group{}
	for _, g := range groups {
		at := g.sites[0]
		if len(at.route) > 1 && at.key.family == claimed.key.family && at.route[0] == claimed.route[0] {
			caller := at.route[1].Function
			byCaller[caller] = append(byCaller[caller], g)
		}
	}
	for _, caller := range e.Callers {
		if called := byCaller[caller]; len(called) == 1 && e.mayClaim(called[0]) {
			e.claim(called[0])
		}
	}
}
