/* A change that made one input a find often makes another one, where the same bytes come
 * before it. */
#include "mutator.h"

/* Once the list is full a new lesson takes a random place, so old ones fade. */
void dss_keep_lesson(struct dss_mutator *m, struct dss_lessons *lessons, struct dss_lesson lesson) {
  lessons->list[lessons->count < DSS_MOST_LESSONS ? lessons->count++ : dss_below(m, DSS_MOST_LESSONS)] = lesson;
}

void dss_learn_lesson(struct dss_mutator *m, size_t head) {
  const struct dss_bytes input = m->input;
  size_t shorter = dss_smaller(input.size, m->size);
  size_t tail = 0;
  while (head + tail < shorter && input.data[input.size - 1 - tail] == m->mutant[m->size - 1 - tail]) tail++;
  size_t size = m->size - head - tail;
  if (!size || size > DSS_LONGEST_LESSON) return;

  size_t removed = dss_smaller(input.size - head - tail, UINT8_MAX);
  struct dss_lesson lesson = {.removed = (uint8_t)removed, .size = (uint8_t)size};
  size_t context = dss_smaller(head, DSS_LESSON_CONTEXT);
  memcpy(lesson.context + DSS_LESSON_CONTEXT - context, m->mutant + head - context, context);
  memcpy(lesson.bytes, m->mutant + head, size);
  dss_keep_lesson(m, &m->lessons, lesson);
}

void dss_apply_lesson(struct dss_mutator *m) {
  bool own = dss_below(m, m->lessons.count + m->borrowed.count) < m->lessons.count;
  struct dss_lessons *lessons = own ? &m->lessons : &m->borrowed;
  if (!lessons->count) {
    dss_replace_byte(m);
    return;
  }
  struct dss_lesson *lesson = &lessons->list[dss_below(m, lessons->count)];
  size_t context = 1 + dss_below(m, DSS_LESSON_CONTEXT);
  struct dss_bytes needle = {lesson->context + DSS_LESSON_CONTEXT - context, context};
  size_t at = dss_one_in(m, 4) ? 0 : dss_find_after(m, dss_mutant(m), needle);
  if (!at) at = dss_place(m, m->size + 1);

  /* Text grows at no cost, while a binary format's fields should stay where they are. */
  size_t removed = m->is_text ? 0 : lesson->size;
  if (dss_one_in(m, 2)) removed = lesson->removed;
  dss_replace(m, at, dss_smaller(removed, m->size - at), (struct dss_bytes){lesson->bytes, lesson->size});
}
