/* Turns a packet from the daemon into a checked message. Part of dsssched.c. */

enum { DSS_MAX_NESTING = 8 };

/* Points into the packet, and does not end in a zero byte. */
struct dss_text {
  const char *data;
  size_t size;
};

struct dss_message {
  struct dss_text op, text;
  uint64_t id, version, entry, micros, count;
};

static bool dss_text_is(struct dss_text text, const char *word) {
  return text.size == strlen(word) && memcmp(text.data, word, text.size) == 0;
}

struct dss_reader {
  const uint8_t *at, *end;
};

/* A msgpack value, less the elements of an array or a map. */
struct dss_token {
  enum { DSS_NIL, DSS_NUMBER, DSS_STRING, DSS_ARRAY, DSS_MAP, DSS_OTHER } kind;
  uint64_t value; /* a number that is not negative, a length or a count */
  const uint8_t *body;
};

static bool dss_advance(struct dss_reader *reader, uint64_t size) {
  if (size > (uint64_t)(reader->end - reader->at)) return false;
  reader->at += size;
  return true;
}

static bool dss_get_number(struct dss_reader *reader, unsigned width, uint64_t *value) {
  const uint8_t *first = reader->at;
  if (!dss_advance(reader, width)) return false;
  for (*value = 0; first < reader->at; first++) *value = *value << 8 | *first;
  return true;
}

static bool dss_get_token(struct dss_reader *reader, struct dss_token *token) {
  uint64_t tag;
  if (!dss_get_number(reader, 1, &tag) || tag == 0xc1) return false;

  unsigned width = 0, extra = 0; /* bytes of the value that follows the tag; of a fixed body */
  bool sized = false;            /* the value is the length of a body */
  *token = (struct dss_token){.kind = DSS_OTHER};
  if (tag <= 0x7f) token->kind = DSS_NUMBER, token->value = tag;
  else if (tag <= 0x8f) token->kind = DSS_MAP, token->value = tag & 15;
  else if (tag <= 0x9f) token->kind = DSS_ARRAY, token->value = tag & 15;
  else if (tag <= 0xbf) token->kind = DSS_STRING, token->value = tag & 31, sized = true;
  else if (tag == 0xc0) token->kind = DSS_NIL;
  else if (tag <= 0xc3) width = 0;                                           /* boolean */
  else if (tag <= 0xc6) width = 1u << (tag - 0xc4), sized = true;            /* binary */
  else if (tag <= 0xc9) width = 1u << (tag - 0xc7), sized = true, extra = 1; /* extension */
  else if (tag <= 0xcb) extra = 4u << (tag - 0xca);                          /* float */
  else if (tag <= 0xd3) token->kind = DSS_NUMBER, width = 1u << (tag & 3);
  else if (tag <= 0xd8) extra = 1 + (1u << (tag - 0xd4)); /* fixed extension */
  else if (tag <= 0xdb) token->kind = DSS_STRING, width = 1u << (tag - 0xd9), sized = true;
  else if (tag <= 0xdd) token->kind = DSS_ARRAY, width = 2u << (tag - 0xdc);
  else if (tag <= 0xdf) token->kind = DSS_MAP, width = 2u << (tag - 0xde);

  if (width && !dss_get_number(reader, width, &token->value)) return false;
  bool is_signed = tag >= 0xd0 && tag <= 0xd3;
  if (is_signed && token->value >> (8 * width - 1)) token->kind = DSS_OTHER;
  token->body = reader->at;
  return dss_advance(reader, extra + (sized ? token->value : 0));
}

/* Skips the elements of a token that lies inside `depth` containers. Each takes
 * at least a byte, so a false count soon runs into the end of the packet. */
static bool dss_skip_elements(struct dss_reader *reader, const struct dss_token *token, int depth) {
  if (token->kind != DSS_ARRAY && token->kind != DSS_MAP) return true;
  if (depth >= DSS_MAX_NESTING) return false;
  for (uint64_t left = token->kind == DSS_MAP ? 2 * token->value : token->value; left; left--) {
    struct dss_token element;
    if (!dss_get_token(reader, &element) || !dss_skip_elements(reader, &element, depth + 1)) return false;
  }
  return true;
}

static bool dss_as_text(const struct dss_token *token, struct dss_text *text) {
  *text = (struct dss_text){(const char *)token->body, (size_t)token->value};
  return token->kind == DSS_STRING || token->kind == DSS_NIL;
}

static bool dss_as_number(const struct dss_token *token, uint64_t *number) {
  *number = token->value;
  return token->kind == DSS_NUMBER || token->kind == DSS_NIL;
}

static bool dss_decode(const uint8_t *bytes, size_t size, struct dss_message *message) {
  struct dss_reader reader = {bytes, bytes + size};
  struct dss_token map;
  *message = (struct dss_message){.op.data = "", .text.data = ""};
  if (size > DSS_MAX_PACKET || !dss_get_token(&reader, &map) || map.kind != DSS_MAP) return false;

  for (uint64_t left = map.value; left; left--) {
    struct dss_token name, value;
    struct dss_text key;
    if (!dss_get_token(&reader, &name) || !dss_as_text(&name, &key) || !dss_get_token(&reader, &value)) return false;
    bool valid = dss_text_is(key, "op")        ? dss_as_text(&value, &message->op)
                 : dss_text_is(key, "text")    ? dss_as_text(&value, &message->text)
                 : dss_text_is(key, "id")      ? dss_as_number(&value, &message->id)
                 : dss_text_is(key, "version") ? dss_as_number(&value, &message->version)
                 : dss_text_is(key, "entry")   ? dss_as_number(&value, &message->entry)
                 : dss_text_is(key, "micros")  ? dss_as_number(&value, &message->micros)
                 : dss_text_is(key, "count")   ? dss_as_number(&value, &message->count)
                                               : dss_skip_elements(&reader, &value, 1);
    if (!valid) return false;
  }
  return reader.at == reader.end;
}
