package mutate

// A change that made one input a find often makes another one, where the same bytes come before it.
const (
	lessonContext = 2
	longestLesson = 28
	mostLessons   = 1024
)

// A lesson is what turned an input into a find: after context, some bytes took the place of others.
type lesson struct {
	context       [lessonContext]byte
	removed, size uint8
	bytes         [longestLesson]byte
}

// learnLesson keeps the difference between the input and the latest mutant, if it is short.
// The two begin with head equal bytes.
func (m *Mutator) learnLesson(head int) {
	before, after := m.input.Bytes[head:], m.data[head:]
	for len(before) > 0 && len(after) > 0 && before[len(before)-1] == after[len(after)-1] {
		before, after = before[:len(before)-1], after[:len(after)-1]
	}
	if len(after) == 0 || len(after) > longestLesson {
		return
	}
	l := lesson{removed: uint8(min(len(before), 255)), size: uint8(len(after))}
	context := min(head, lessonContext)
	copy(l.context[lessonContext-context:], m.data[head-context:])
	copy(l.bytes[:], after)
	m.keepLesson(&m.lessons, l)
}

// keepLesson gives a lesson a random place in a full list, so old ones fade.
func (m *Mutator) keepLesson(list *[]lesson, l lesson) {
	if len(*list) < mostLessons {
		*list = append(*list, l)
	} else {
		(*list)[m.below(mostLessons)] = l
	}
}

func (m *Mutator) applyLesson() {
	list := m.lessons
	if m.below(len(m.lessons)+len(m.borrowed)) >= len(m.lessons) {
		list = m.borrowed
	}
	if len(list) == 0 {
		m.replaceByte()
		return
	}
	l := &list[m.below(len(list))]
	context := l.context[lessonContext-1-m.below(lessonContext):]
	at, found := 0, false
	if !m.oneIn(4) {
		at, found = m.findAfter(m.data, context)
	}
	if !found {
		at = m.place(len(m.data) + 1)
	}
	var removed uint8
	switch {
	case m.oneIn(2):
		removed = l.removed
	case !m.text: // text grows at no cost, while a binary format's fields should stay where they are
		removed = l.size
	}
	m.replace(at, min(int(removed), len(m.data)-at), l.bytes[:l.size])
}
