/* Turns a packet from the daemon into a checked message. */
#include "dss_private.h"

enum { DSS_MAX_NESTING = 8 };

bool dss_text_is(struct dss_text text, const char *word) {
  return text.size == strlen(word) && memcmp(text.data, word, text.size) == 0;
}

struct dss_reader {
  const uint8_t *at, *end;
};

enum dss_kind { DSS_NIL, DSS_BOOLEAN, DSS_NUMBER, DSS_STRING, DSS_BINARY, DSS_ARRAY, DSS_MAP, DSS_OTHER };

/* A msgpack value, less the elements of an array or a map. */
struct dss_token {
  enum dss_kind kind;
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

/* What a value's first byte says about it. */
struct dss_format {
  enum dss_kind kind;
  unsigned value; /* if the byte itself holds it */
  unsigned width; /* of the value, if that follows the byte */
  unsigned fixed; /* bytes of the body that the value does not count */
  bool sized;     /* the value is the length of a body */
};

static struct dss_format dss_format_of(unsigned tag) {
  typedef struct dss_format format;
  if (tag <= 0x7f) return (format){.kind = DSS_NUMBER, .value = tag};
  if (tag <= 0x8f) return (format){.kind = DSS_MAP, .value = tag & 15};
  if (tag <= 0x9f) return (format){.kind = DSS_ARRAY, .value = tag & 15};
  if (tag <= 0xbf) return (format){.kind = DSS_STRING, .value = tag & 31, .sized = true};
  if (tag == 0xc0) return (format){.kind = DSS_NIL};
  if (tag <= 0xc3) return (format){.kind = DSS_BOOLEAN, .value = tag & 1};
  if (tag <= 0xc6) return (format){.kind = DSS_BINARY, .width = 1u << (tag - 0xc4), .sized = true};
  if (tag <= 0xc9) return (format){.kind = DSS_OTHER, .width = 1u << (tag - 0xc7), .fixed = 1, .sized = true}; /* extension */
  if (tag <= 0xcb) return (format){.kind = DSS_OTHER, .fixed = 4u << (tag - 0xca)};                            /* float */
  if (tag <= 0xd3) return (format){.kind = DSS_NUMBER, .width = 1u << (tag & 3)};
  if (tag <= 0xd8) return (format){.kind = DSS_OTHER, .fixed = 1 + (1u << (tag - 0xd4))}; /* fixed extension */
  if (tag <= 0xdb) return (format){.kind = DSS_STRING, .width = 1u << (tag - 0xd9), .sized = true};
  if (tag <= 0xdd) return (format){.kind = DSS_ARRAY, .width = 2u << (tag - 0xdc)};
  if (tag <= 0xdf) return (format){.kind = DSS_MAP, .width = 2u << (tag - 0xde)};
  return (format){.kind = DSS_OTHER}; /* a negative number */
}

static bool dss_get_token(struct dss_reader *reader, struct dss_token *token) {
  uint64_t tag;
  if (!dss_get_number(reader, 1, &tag) || tag == 0xc1) return false;
  struct dss_format format = dss_format_of((unsigned)tag);
  *token = (struct dss_token){.kind = format.kind, .value = format.value};
  if (format.width && !dss_get_number(reader, format.width, &token->value)) return false;
  bool is_signed = tag >= 0xd0 && tag <= 0xd3;
  if (is_signed && token->value >> (8 * format.width - 1)) token->kind = DSS_OTHER;
  token->body = reader->at;
  return dss_advance(reader, format.fixed + (format.sized ? token->value : 0));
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

static bool dss_as_flag(const struct dss_token *token, bool *flag) {
  *flag = token->value;
  return token->kind == DSS_BOOLEAN || token->kind == DSS_NIL;
}

static bool dss_as_partners(const struct dss_token *token, struct dss_partners *partners) {
  if (token->kind != DSS_BINARY) return token->kind == DSS_NIL;
  partners->count = dss_smaller(token->value / 4, DSS_MAX_PARTNERS);
  for (size_t i = 0; i < partners->count; i++) partners->entries[i] = dss_load_le32(token->body + 4 * i);
  return token->value % 4 == 0;
}

static bool dss_get_field(struct dss_reader *reader, struct dss_message *message) {
  struct dss_token name, value;
  struct dss_text key;
  if (!dss_get_token(reader, &name) || !dss_as_text(&name, &key) || !dss_get_token(reader, &value)) return false;
  if (dss_text_is(key, "op")) return dss_as_text(&value, &message->op);
  if (dss_text_is(key, "text")) return dss_as_text(&value, &message->text);
  if (dss_text_is(key, "id")) return dss_as_number(&value, &message->id);
  if (dss_text_is(key, "version")) return dss_as_number(&value, &message->version);
  if (dss_text_is(key, "entry")) return dss_as_number(&value, &message->entry);
  if (dss_text_is(key, "micros")) return dss_as_number(&value, &message->micros);
  if (dss_text_is(key, "count")) return dss_as_number(&value, &message->count);
  if (dss_text_is(key, "partners")) return dss_as_partners(&value, &message->partners);
  if (dss_text_is(key, "donors")) return dss_as_partners(&value, &message->donors);
  if (dss_text_is(key, "explore")) return dss_as_flag(&value, &message->explore);
  return dss_skip_elements(reader, &value, 1);
}

bool dss_decode(const uint8_t *bytes, size_t size, struct dss_message *message) {
  struct dss_reader reader = {bytes, bytes + size};
  struct dss_token map;
  *message = (struct dss_message){.op.data = "", .text.data = ""};
  if (size > DSS_MAX_PACKET || !dss_get_token(&reader, &map) || map.kind != DSS_MAP) return false;

  for (uint64_t left = map.value; left; left--)
    if (!dss_get_field(&reader, message)) return false;
  return reader.at == reader.end;
}
