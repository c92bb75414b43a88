package triage

import (
	"path/filepath"
	"slices"

	"github.com/dsssched/dsssched/clients/target/crash"
	"github.com/dsssched/dsssched/clients/target/stack"
)

// compare finds the groups that the earlier bugs are today. A bug's own inputs are the best
// evidence. What is left in doubt is new. The caller holds the lock.
func (s *Session) compare(groups []*group) {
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
		// What only mutants had shown is new once a real input does.
		g.known = slices.ContainsFunc(g.earlier, func(e *earlierBug) bool { return e.known && (!e.nearby || g.isNearby()) })
		if g.best().crash.Kind == crash.Hang && slices.ContainsFunc(g.files(), s.Known.listsHang) {
			g.known = true
		}
	}
}

func (e *earlierBug) claim(g *group) {
	e.groups = append(e.groups, g)
	g.earlier = append(g.earlier, e)
}

// isOpenTo reports whether no other bug of e's report has claimed a group.
func (e *earlierBug) isOpenTo(g *group) bool {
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

func (g *group) sharesTopWith(other *group) bool {
	a, b := g.sites[0].route, other.sites[0].route
	return len(a) == 0 || len(b) == 0 || a[0].Line == 0 || b[0].Line == 0 || a[0] == b[0]
}

// route is what format 1 has of one too.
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
	switch {
	case at.key.family != e.Kind.Family():
		// A build may show a fault in another way, as by a trap in the place of a write to null.
		return !at.isLeak() && e.Kind != crash.Leak && len(then) > 0 && len(now) > 0 && then[0].isLine(now[0])
	case len(at.cycle) > 0:
		return len(then) == 0 || slices.ContainsFunc(at.cycle, e.passedThrough)
	case !e.Kind.IsQuick(): // we stopped it wherever it was
		return len(then) == 0 || len(now) == 0 || isAlong(then, now) || e.passedThrough(at.key.function) && !e.isEdited(at)
	}
	return isAlong(then, now) && !e.isOnAnotherLine(at)
}

func (e *earlierBug) passedThrough(function string) bool {
	return lastName(e.Function) == lastName(function) ||
		slices.ContainsFunc(e.Stack, func(f stack.Frame) bool { return lastName(f.Name()) == lastName(function) })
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

// isOnAnotherLine wants more than a line that differs, since an optimiser moves code too.
func (e *earlierBug) isOnAnotherLine(at *site) bool {
	c := at.best().crash
	otherAccess := e.Access != "" && c.Access != "" && e.Access != c.Access
	otherCheck := e.Detail != "" && c.Detail != "" && e.Detail != c.Detail
	for _, then := range e.Route {
		i := slices.IndexFunc(at.route, then.isFunction)
		if i >= 0 && then.isElsewhere(at.route[i]) && (otherAccess || otherCheck || e.isEdited(at) || isStop(c.Kind)) {
			return true
		}
	}
	return false
}

// isStop is true of a fault that the program itself decides on. No optimiser moves that to
// another line, though it may leave it with none.
func isStop(kind crash.Kind) bool {
	return slices.Contains([]crash.Kind{crash.Assertion, crash.Exception, crash.Panic}, kind)
}

// mayHaveMisplaced allows for what the release that wrote format 1 got wrong. It blamed signal
// handlers, rethrows, caught panics and libc's headers, and named some kinds otherwise.
func (e *earlierBug) mayHaveMisplaced(g *group) bool {
	at, c := g.sites[0], g.best().crash
	if !e.isFormat1() || e.Kind == "" || at.isLeak() != (e.Kind == crash.Leak) || c.Kind == crash.Hang {
		return false
	}
	inStack := slices.ContainsFunc(c.Frames, func(f stack.Frame) bool { return lastName(f.Name()) == lastName(e.Function) })
	if at.isLeak() {
		return inStack || e.File == ""
	}
	return inStack || e.passedThrough(at.key.function) || at.key.family != e.Kind.Family() || isStop(e.Kind)
}

// claimAcrossTailCall allows for a function that ends in a call, as of free or memcpy. Optimised, it
// leaves no frame, so one build blames it and the other the line that has called it.
func (e *earlierBug) claimAcrossTailCall(groups []*group) {
	isCallerIn := func(frames, other []stack.Frame) bool {
		return len(frames) > 0 && frames[0].Line > 0 && len(other) > 1 && slices.ContainsFunc(other[1:], func(f stack.Frame) bool {
			return lastName(f.Name()) == lastName(frames[0].Name()) && f.Line == frames[0].Line
		})
	}
	for _, g := range groups {
		c := g.best().crash
		isShown := func(content Digest) bool { return g.shows(e.on, content) }
		if len(e.groups) == 0 && e.isOpenTo(g) && c.Kind == e.Kind && c.Access == e.Access && !e.isEdited(g.sites[0]) &&
			slices.ContainsFunc(e.own, isShown) && (isCallerIn(e.Stack, c.Frames) || isCallerIn(c.Frames, e.Stack)) {
			e.claim(g)
		}
	}
}

// claimByPlace finds a bug of which a partial fix has disarmed the inputs, by its line. If not even
// that is known of it, and it could not be put to the test, its id is all that is left.
func (e *earlierBug) claimByPlace(groups []*group) {
	for _, g := range groups {
		if len(e.groups) > 0 || !e.isOpenTo(g) {
			continue
		}
		sameLines := g.stem() == stemOf(e.ID) && len(e.route()) > 0 && slices.EqualFunc(e.route(), g.sites[0].route, Step.isLine)
		sameRecursion := e.Kind == crash.StackOverflow && g.recursesThrough([]string{e.Function})
		if sameLines || sameRecursion || len(e.held()) == 0 && len(e.verdicts) == 0 && g.id == e.ID {
			e.claim(g)
		}
	}
}

// claimByCallers goes on where this build has split a bug by its callers, and the input of one of
// those is not at hand. It takes a caller that the report lists, if that has only one such group.
func (e *earlierBug) claimByCallers(groups []*group) {
	if len(e.groups) == 0 || len(e.route()) != 1 {
		return
	}
	byCaller := map[string][]*group{}
	for _, g := range groups {
		at, first := g.sites[0], e.groups[0].sites[0]
		if len(at.route) > 1 && len(first.route) > 1 && at.key.family == first.key.family && at.route[0] == first.route[0] {
			byCaller[at.route[1].Function] = append(byCaller[at.route[1].Function], g)
		}
	}
	for _, caller := range e.Callers {
		if called := byCaller[caller]; len(called) == 1 && e.isOpenTo(called[0]) {
			e.claim(called[0])
		}
	}
}
